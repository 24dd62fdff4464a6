"""`review`: the user's verdicts on finished work, which are accept, redo and revert."""

from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import current_settings, discard, land, resume, revert, send
from agentkit.commands.verdicts import Verdict, awaits_verdict, verdicts_for
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import GIVEN_UP, Failure, FailureClass, TaskState
from agentkit.engine.project import renamed_targets, run_control
from agentkit.engine.project.dropped_commits import without_result
from agentkit.engine.project.lookup import find_run, find_task
from agentkit.engine.project.project import Project
from agentkit.engine.project.run_tasks import entries_with_child_runs
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry, FailedAttempt, Run

_SENT_BACK = Failure(
    FailureClass.REVIEW, "the task landed, and the user sent it back with a message"
)


class Decided(Struct, frozen=True, kw_only=True):
    """The result of `accept`, `redo` or `take_back`."""

    run: str
    task: str
    verdict: Verdict
    landing: tuple[str, ...] = ()
    """Held tasks that are now checked again and landed: this one, and its held ancestors."""
    commit: str | None = None
    """The commit that reverted the landed work."""
    branch: str | None = None
    """The branch that has that commit."""
    dependents: tuple[str, ...] = ()
    """Landed tasks that were built on what was undone."""
    done: bool = False
    """Whether a reverted task is still done, as when it has landed more than once."""
    restore: str | None = None
    """The command that brings discarded work back."""
    paused: bool = False
    """Whether the run is paused, so that a redo waits for `resume`."""


def to_review(project: Project, name: str | None = None, *, again: bool = False) -> list[str]:
    """Return the ids of a run's tasks that are left to review. `again` includes accepted ones."""
    entries = entries_with_child_runs(project.ledger, find_run(project, name))
    run_of = cache(project.ledger.run)
    is_wanted = verdicts_for if again else awaits_verdict
    return [entry.task.id for entry in entries if is_wanted(run_of(entry.run), entry)]


def possible_verdicts(project: Project, name: str) -> tuple[Verdict, ...]:
    """Return what the user can do with a task in a review: accept, redo or revert."""
    run, entry, _ = find_task(project, name)
    verdicts = verdicts_for(run, entry)
    if _has_left_its_target(project, run, entry):
        return tuple(verdict for verdict in verdicts if verdict != "redo")
    return verdicts


def accept(project: Project, name: str) -> Decided:
    """Accept a task's work. Held work is checked again and landed, as by `land`."""
    run, entry = _find_for_verdict(project, name, "accept")
    landing: tuple[str, ...] = ()
    if entry.state is TaskState.HELD:
        landing = land.land(project, _full_name(entry)).tasks
    _record_verdict(project, entry, "accept")
    return Decided(run=run.id, task=entry.task.id, verdict="accept", landing=landing)


def accept_landed(project: Project, name: str | None = None) -> list[str]:
    """Accept all work that has landed, or that of the named run. Return the tasks as `RUN:TASK`."""
    refuse_worker(project, "accept, redo or revert a task")
    with project.ledger.transaction():
        entries = project.ledger.unaccepted()
        if name is not None:
            run = find_run(project, name)
            entries = [entry for entry in entries if entry.run in (run.id, *run.children)]
        for entry in entries:
            _record_verdict(project, entry, "accept")
    return list(map(_full_name, entries))


def redo(project: Project, name: str, note: str, *, check: bool = True) -> Decided:
    """Have a worker continue the task's work, with a note. Landed work is reverted first."""
    send.validate_text(note, "note")
    run, entry = _find_for_verdict(project, name, "redo")
    current_settings.read(project, run)  # wrong settings are refused before anything is undone
    _require_unmerged(project, run, entry)
    undone = _revert_if_landed(project, run, entry, check)
    if undone:
        _queue_new_attempt(project, run, entry, note)
    else:
        send.send(project, _full_name(entry), note)
    _record_verdict(project, entry, "redo")
    decided = Decided(
        run=run.id,
        task=entry.task.id,
        verdict="redo",
        paused=project.ledger.run(run.id).orders.paused,
    )
    if undone:
        return _with_revert(decided, undone)
    return decided


def take_back(project: Project, name: str, *, check: bool = True) -> Decided:
    """Revert the task's work if it has landed, and otherwise discard it."""
    run, entry = _find_for_verdict(project, name, "revert")
    decided = Decided(run=run.id, task=entry.task.id, verdict="revert")
    undone = _revert_if_landed(project, run, entry, check)
    if undone:
        decided = replace(_with_revert(decided, undone), done=undone.done)
    else:
        decided = replace(decided, restore=discard.discard(project, _full_name(entry)).restore)
    _record_verdict(project, entry, "revert")
    return decided


def _revert_if_landed(
    project: Project, run: Run, entry: Entry, check: bool
) -> revert.Reverted | None:
    if entry.state is not TaskState.LANDED:
        return None
    branch = _branch_with_work(project, run, entry)
    return revert.revert(project, entry.dispatches[-1], check=check, branch=branch)


def _with_revert(decided: Decided, undone: revert.Reverted) -> Decided:
    dependents = tuple(undone.dependents)
    return replace(decided, commit=undone.commit, branch=undone.target, dependents=dependents)


def _branch_with_work(project: Project, run: Run, entry: Entry) -> str | None:
    """Return a landed task's target, or after `--onto` and a merge, the branch that merged it.

    A review covers all branches, so the current one does not count. None if both were deleted.
    """
    repo = project.repo
    tip = repo.tip(run.branch) if run.branch else None
    if tip and not without_result(repo, tip, [entry]):
        return run.branch
    return renamed_targets.current_name(repo, run.target)


def _has_left_its_target(project: Project, run: Run, entry: Entry) -> bool:
    return entry.state is TaskState.LANDED and _branch_with_work(project, run, entry) != run.target


def _require_unmerged(project: Project, run: Run, entry: Entry) -> None:
    """Refuse to redo work that would be reverted on one branch, and land again on another."""
    if not _has_left_its_target(project, run, entry):
        return
    task = entry.task.id
    raise AgentkitError(
        "target-changed",
        f"{task} landed on {run.target}, which has since been merged, renamed or deleted",
        f"run `agentkit review --revert {_full_name(entry)}`, and then run the task again",
    )


def _full_name(entry: Entry) -> str:
    return f"{entry.run}:{entry.task.id}"


def _find_for_verdict(project: Project, name: str, verdict: Verdict) -> tuple[Run, Entry]:
    """Find the named task. Raises if it cannot take this verdict."""
    refuse_worker(project, "accept, redo or revert a task")
    run, entry, _ = find_task(project, name)
    possible = verdicts_for(run, entry)
    if verdict not in possible:
        state = entry.reason if entry.reason in GIVEN_UP else entry.state
        raise AgentkitError(
            "nothing-to-review",
            f"{entry.task.id} is {state}, and has no work to {verdict} in {run.id}",
            f"you can {' or '.join(possible)} it" if possible else "see `agentkit status`",
        )
    return run, entry


def _record_verdict(project: Project, entry: Entry, verdict: Verdict) -> None:
    about = {"task": entry.task.id, "dispatch": entry.dispatch, "state": verdict}
    with project.ledger.transaction():
        project.ledger.record_event(entry.run, "verdict", **about)
        if verdict == "accept":
            project.ledger.update_entry(entry.run, entry.task.id, accepted=True)


def _queue_new_attempt(project: Project, run: Run, entry: Entry, note: str) -> None:
    """Requeue a reverted task. The attempt starts from the reverted work, if git still has it."""
    ledger = project.ledger
    last = ledger.dispatch(entry.dispatches[-1])
    is_kept = bool(last.snapshot and project.repo.commit(last.snapshot))
    sent_back = FailedAttempt(dispatch=last.id, number=last.attempt, failure=_SENT_BACK)
    current = current_settings.read(project, run)
    with run_control.change_and_wake(project) as control:
        entry = ledger.entry(entry.run, entry.task.id)
        if entry.is_history or entry.dispatch != last.id or entry.state.pending:
            task = entry.task.id
            raise AgentkitError(
                "taken-over",
                f"{task} was reverted, but another command has already started it again",
                f'send your note to its worker: agentkit send {task} "…"',
            )
        if entry.state.succeeded:  # through an earlier landing, which the new work builds on
            entry = transitions.revert(
                ledger, entry, "reverted", "the task was reverted to be done again"
            )
        current.store(ledger)
        entry = current.give_order(ledger, entry, Order.CONTINUE)
        project.inbox(entry).put(note)
        resume.requeue_task(ledger, entry, fresh=not is_kept, failures=(*entry.failures, sent_back))
        resume.continue_with_dependents(control, entry)
