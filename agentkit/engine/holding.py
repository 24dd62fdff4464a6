"""What becomes of work that has not landed: land it, or discard it."""

from collections.abc import Sequence

from msgspec import Struct

from agentkit.core import subjects
from agentkit.core.errors import AgentkitError
from agentkit.core.graph import Graph
from agentkit.core.states import TaskState
from agentkit.core.units import listed
from agentkit.engine import attaching, control, keeping, waking
from agentkit.engine.lookup import find, find_task, require_own
from agentkit.engine.outcomes import GIVEN_UP
from agentkit.engine.project import Project
from agentkit.hosts.pool import Pool
from agentkit.hosts.resident import Resident
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step


class Landing(Struct, frozen=True):
    run: str
    tasks: tuple[str, ...]


class Discarded(Struct, frozen=True):
    task: str
    commit: str | None
    restore: str | None
    """The command that brings the work back, until git collects its garbage."""


def held_runs(project: Project) -> list[str]:
    """The runs that have held tasks, oldest first."""
    return list(dict.fromkeys(e.run for e in project.ledger.entries_in(TaskState.HELD)))


def land(project: Project, name: str) -> Landing:
    """Have a held task, or all those of a run, checked again and landed after their ancestors.

    Returns once a supervisor has them. No worker is started: work that fails now has failed.
    """
    ledger = project.ledger
    subject = project.settings.commit.subject
    subjects.require_template(subject)
    found = find(ledger, name)
    run = found if isinstance(found, Run) else found.run
    if run.children:
        return Landing(run.id, tuple(t for c in run.children for t in land(project, c).tasks))
    if not isinstance(found, Run):
        attaching.close_for_landing(project, found.entry)
    with waking.steering(project) as steer:
        entries = ledger.entries(run.id)
        chosen = [entry for entry in entries if _is_held(entry)]
        if not isinstance(found, Run):
            task = ledger.entry(run.id, found.entry.task.id)
            require_own(task)
            if task.state.succeeded:
                return Landing(run.id, (task.task.id,))
            _require_held(task)
            wanted = {task.task.id, *_graph(run, entries).ancestors(task.task.id)}
            chosen = [entry for entry in chosen if entry.task.id in wanted]
        names = tuple(entry.task.id for entry in chosen)
        for entry in chosen:
            control.requeue(ledger, entry, land=True, retry=False, approved=True, subject=subject)
        if names:
            steer.wake_for(run.id, names)
    return Landing(run.id, names)


def discard(project: Project, name: str) -> Discarded:
    """Drop a task's work. The task stays open in the plan."""
    ledger = project.ledger
    run, entry, _ = find_task(ledger, name)
    with waking.steering(project) as steer:
        entry = ledger.entry(run.id, entry.task.id)
        require_own(entry)
        _require_discardable(ledger, run, entry)
        dispatches = [ledger.dispatch(name) for name in entry.dispatches]
        commit = next((d.snapshot for d in reversed(dispatches) if d.snapshot), None)
        for dispatch in dispatches:
            ledger.update_dispatch(dispatch.id, step=Step.ENDED)
        restore = commit and f"git branch restored {commit}"
        ledger.update_entry(
            run.id,
            entry.task.id,
            state=TaskState.CANCELLED,
            reason="discarded",
            message=f"its work was discarded; `{restore}` brings it back" if restore else None,
            branch=None,
            failure=None,
            questions=(),
            fresh=True,
        )
        if waking.is_live(project, ledger.run(run.id)):
            steer.wake(run.id)
    pool = Pool(project.repo, run.settings.worktree)
    for slot in pool.slots():
        if slot.record.holder in entry.dispatches:
            Resident(project.dispatch_folder(slot.record.holder)).end()
            slot.release()
    keeping.drop(project.repo, dispatches)
    keeping.withdraw_branches(project.repo, map(ledger.dispatch, entry.nested))
    return Discarded(entry.task.id, commit, restore)


def _is_held(entry: Entry) -> bool:
    return entry.state is TaskState.HELD and not entry.moved_to


def _graph(run: Run, entries: Sequence[Entry]) -> Graph:
    tasks = [entry.task for entry in entries if entry.state is not TaskState.DONE]
    return Graph(tasks, parallel=run.request.parallel)


def _require_held(entry: Entry) -> None:
    if not _is_held(entry):
        task = entry.task.id
        hint = f"only held work can be landed; `agentkit show {task}` says what to do"
        raise AgentkitError("not-held", f"{task} is {entry.state}", hint)


def _require_discardable(ledger: Ledger, run: Run, entry: Entry) -> None:
    task = entry.task.id
    if not run.mode.lands:
        hint = f"`agentkit diff {task}` shows what it changed, if anything"
        raise AgentkitError("no-work", f"{task} ran in {run.mode} mode, which holds no work", hint)
    if entry.state.succeeded and not entry.branch:
        raise AgentkitError(
            "already-landed", f"{task} is {entry.state}", f"`agentkit revert {task}` undoes it"
        )
    if entry.state.active or (entry.dispatch and ledger.dispatch(entry.dispatch).step is Step.WORK):
        raise AgentkitError(
            "still-running", f"{task} is {entry.state}", f"first `agentkit cancel {task}`"
        )
    if entry.moved_to or not entry.dispatches or entry.reason in GIVEN_UP:
        raise AgentkitError("no-work", f"{task} has no work to discard in {run.id}")
    if ledger.red_tests(entry):
        return  # later tasks are checked without its tests
    entries = ledger.entries(run.id)
    below = set(_graph(run, entries).dependents(task))
    built_on = [
        e.task.id for e in entries if e.task.id in below and (_is_held(e) or e.state.active)
    ]
    if built_on:
        raise AgentkitError(
            "has-dependents",
            f"{listed(built_on)} built on {task}, and would be left without it",
            f"discard {built_on[-1]} first",
        )
