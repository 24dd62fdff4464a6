"""What becomes of work that has not landed: land it, or discard it."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from agentkit.commands import attach, current_settings
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import GIVEN_UP, TaskState
from agentkit.core.units import listed
from agentkit.engine.dispatch import snapshots
from agentkit.engine.project import steering
from agentkit.engine.project.lookup import find, find_task, require_own
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.engine.run.schedule import graph_of
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger import transitions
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


class _Turn(NamedTuple):
    dispatch: str
    number: int


class HeldWork:
    """What `land --all` is for: the tasks that are held now, and were not halted by name."""

    def __init__(self, project: Project) -> None:
        self._project = project
        ledger = self._ledger = project.ledger
        held = (entry for entry in ledger.unfinished() if _is_held(ledger, entry))
        self._entries = [entry for entry in held if not entry.orders.is_halted]
        self._turns = {_last_turn(ledger, entry) for entry in self._entries}

    def runs(self) -> list[str]:
        """Oldest first. Those with a damaged record come last."""
        runs = dict.fromkeys(entry.run for entry in self._entries)
        return sorted(runs, key=lambda name: self._ledger.run_if_known(name) is None)

    def land(self, run_id: str) -> Landing:
        """As `land` of a run, except that work from a turn since then stays held."""
        return _land(self._project, run_id, self._turns)

    def unlanded(self) -> list[str]:
        """Those of the tasks that have still not succeeded, as `RUN:TASK`."""
        now = (self._ledger.current_of(entry) or entry for entry in self._entries)
        return [f"{entry.run}:{entry.task.id}" for entry in now if not entry.state.succeeded]


def held_runs(project: Project) -> list[str]:
    """The runs that have held tasks, oldest first."""
    return HeldWork(project).runs()


def land(project: Project, name: str) -> Landing:
    """Have a held task, or all those of a run, checked again and landed after their ancestors.

    Returns once a supervisor has them. No worker is started: work that fails now has failed.
    A task that was cancelled or paused by name lands only if it is the one named.
    """
    return _land(project, name, turns=None)


def _land(project: Project, name: str, turns: Collection[_Turn | None] | None) -> Landing:
    """With `turns`, only the tasks whose last turn is among them."""
    ledger = project.ledger
    found = find(project, name)
    run = found if isinstance(found, Run) else found.run
    if run.children:
        return Landing(run.id, tuple(t for c in run.children for t in land(project, c).tasks))
    now = current_settings.read(project, run)
    if not isinstance(found, Run):
        attach.close_for_landing(project, found.entry)
    with steering.steering(project) as steer:
        if isinstance(found, Run):
            entries = ledger.entries(run.id)
        else:
            task = ownership.owned(steer, found.entry)
            require_own(task)
            if task.state.succeeded:
                return Landing(run.id, (task.task.id,))
            _require_held(ledger, task)
            now.name_again(ledger, task, Order.LAND)
            _approve_reported_markers(ledger, task)
            entries = ledger.entries(run.id)
            wanted = {task.task.id, *graph_of(run, entries).ancestors(task.task.id)}
            entries = [entry for entry in entries if entry.task.id in wanted]
        chosen = [e for e in entries if _is_held(ledger, e) and not e.orders.is_halted]
        if turns is not None:
            chosen = [entry for entry in chosen if _last_turn(ledger, entry) in turns]
        for entry in filter(ledger.last_dispatch, chosen):  # a damaged one stays held
            transitions.give(ledger, entry, Order.LAND)
            if not entry.state.active:
                transitions.requeue(ledger, entry, retry=False, approved=True)
        names = tuple(entry.task.id for entry in chosen)
        if names:
            now.record(ledger)
            steer.wake_for(run.id, names)
    return Landing(run.id, names)


def discard(project: Project, name: str) -> Discarded:
    """Drop a task's work. The task stays open in the plan."""
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    with steering.steering(project) as steer:
        entry = ledger.entry(run.id, entry.task.id)
        if not entry.has_own_work:
            entry = ownership.owned(steer, entry)
        require_own(entry)
        _require_discardable(ledger, run, entry)
        dispatches = list(filter(None, map(ledger.dispatch_if_known, entry.dispatches)))
        commit = next((d.snapshot for d in reversed(dispatches) if d.snapshot), None)
        for dispatch in dispatches:
            ledger.update_dispatch(dispatch.id, step=Step.ENDED)
        restore = commit and f"git branch restored {commit}"
        message = f"its work was discarded; `{restore}` brings it back" if restore else None
        transitions.discard(ledger, entry, message)
        steer.wake_if_live(run.id)
    pool = Pool(project.repo, run.settings.worktree)
    for slot in pool.slots():
        if slot.record.holder in entry.dispatches:
            Resident(project.dispatch_folder(slot.record.holder)).end()
            slot.release()
    snapshots.drop(project.repo, dispatches)
    snapshots.withdraw_branches(project.repo, map(ledger.dispatch, entry.nested))
    return Discarded(entry.task.id, commit, restore)


def _approve_reported_markers(ledger: Ledger, entry: Entry) -> None:
    """Allow the secrets that this task was held for. Landing a whole run never does that."""
    dispatch = ledger.last_dispatch(entry)
    if dispatch and dispatch.reported_markers:
        ledger.update_dispatch(dispatch.id, approved_markers=dispatch.reported_markers)


def _last_turn(ledger: Ledger, entry: Entry) -> _Turn | None:
    dispatch = ledger.last_dispatch(entry)
    return _Turn(dispatch.id, dispatch.turn) if dispatch else None


def _is_held(ledger: Ledger, entry: Entry) -> bool:
    """Also true of held work whose landing was asked for, and was stopped or has not begun."""
    if entry.is_history:
        return False
    if entry.state is TaskState.HELD:
        return True
    dispatch = ledger.last_dispatch(entry) if entry.approved else None
    return dispatch is not None and dispatch.step is Step.LAND and not entry.state.succeeded


def _require_held(ledger: Ledger, entry: Entry) -> None:
    if not _is_held(ledger, entry):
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
    dispatch = ledger.last_dispatch(entry)
    if dispatch and dispatch.move and dispatch.step is Step.LAND and not entry.is_history:
        hint = f"first `agentkit resume {task}`, which finds out whether it has landed"
        raise AgentkitError("still-running", f"{task} was in the middle of landing", hint)
    if entry.state.active or (dispatch and dispatch.step is Step.WORK and not entry.is_history):
        raise AgentkitError(
            "still-running", f"{task} is {entry.state}", f"first `agentkit cancel {task}`"
        )
    if not entry.has_own_work or entry.reason in GIVEN_UP:
        raise AgentkitError("no-work", f"{task} has no work to discard in {run.id}")
    if entry.state.succeeded or entry.is_history or ledger.red_tests(entry):
        return  # no task was built on this work
    entries = ledger.entries(run.id)
    below = set(graph_of(run, entries).dependents(task))
    with_work = (e for e in entries if _is_held(ledger, e) or e.state.active)
    built_on = [e.task.id for e in with_work if e.task.id in below]
    if built_on:
        raise AgentkitError(
            "has-dependents",
            f"{listed(built_on)} built on {task}, and would be left without it",
            f"discard {built_on[-1]} first",
        )
