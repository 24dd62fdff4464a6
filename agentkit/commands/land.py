"""`land`: ask a supervisor to check held or failed work again, and to land it."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import attach, current_settings, land_entrant
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import TESTS_CHANGED, FailureClass, TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find, find_task, require_top_level
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.engine.run.schedule import can_be_built_on, graph_of, is_held_behind
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step

_NEVER_LANDS = (FailureClass.ISOLATION, FailureClass.WORKTREE)
"""After these failures the snapshot may lack some of the work, or the worker left its slot."""


class Landing(Struct, frozen=True):
    """The tasks of a run that are meant to land. One with a damaged record never does."""

    run: str
    tasks: tuple[str, ...]


class _TurnId(NamedTuple):
    dispatch: str
    number: int


class _TaskId(NamedTuple):
    run: str
    task: str


class HeldWork:
    """The tasks for `land --all`: those held now, except any cancelled or paused by name.

    An unfinished task with a damaged record is included, because it may be held.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        ledger = self._ledger = project.ledger
        held = (entry for entry in ledger.unfinished() if is_held(ledger, entry))
        self._entries = [entry for entry in held if not entry.orders.is_halted]
        self._turns = {_last_turn(ledger, entry) for entry in self._entries}
        self._damaged = _damaged_tasks(project)

    def runs(self) -> list[str]:
        """Return the ids of the tasks' runs, oldest first. Damaged runs come last."""
        runs = dict.fromkeys([e.run for e in self._entries] + [each.run for each in self._damaged])
        return sorted(runs, key=lambda name: self._ledger.run_if_known(name) is None)

    def land(self, run_id: str) -> Landing:
        """Land one run's tasks. A task that has had another turn meanwhile stays held."""
        return _with_damaged(_land(self._project, run_id, self._turns), self._damaged)

    def unlanded(self) -> list[str]:
        """Return the tasks that have still not succeeded, as `RUN:TASK`."""
        entries = (self._ledger.current_of(entry) or entry for entry in self._entries)
        tasks = [_TaskId(e.run, e.task.id) for e in entries if not e.state.succeeded]
        return [f"{run}:{task}" for run, task in dict.fromkeys((*tasks, *self._damaged))]


def held_runs(project: Project) -> list[str]:
    """Return the ids of the runs that have held tasks, oldest first."""
    return HeldWork(project).runs()


def land(project: Project, name: str, *, entrant: int | None = None) -> Landing:
    """Check a held task, or a run's held tasks, again, and land the work in dependency order.

    Returns once the run's process has the tasks. No worker is started to fix work that fails.
    A task that has failed, or was cancelled or paused by name, lands only if it is the one named.
    With `entrant`, the work of that entrant of the task's race lands in place of the winner's.
    """
    if entrant is not None:
        run, entry, _ = find_task(project, name)
        return _land(project, f"{run.id}:{entry.task.id}", turns=None, entrant=entrant)
    is_run = isinstance(find(project, name), Run)
    damaged = _damaged_tasks(project) if is_run else []  # first: a woken run rewrites such records
    return _with_damaged(_land(project, name, turns=None), damaged)


def _damaged_tasks(project: Project) -> list[_TaskId]:
    """Return the unfinished tasks whose current record cannot be read."""
    return [_TaskId(run, task) for run, task in project.ledger.damaged_unfinished()]


def _with_damaged(landing: Landing, damaged: Collection[_TaskId]) -> Landing:
    """Add the run's damaged tasks to a landing, so that the caller sees that they did not land."""
    own = [task for run, task in damaged if run == landing.run]
    return replace(landing, tasks=tuple(dict.fromkeys((*landing.tasks, *own))))


def _land(
    project: Project,
    name: str,
    turns: Collection[_TurnId | None] | None,
    entrant: int | None = None,
) -> Landing:
    """Do the work of `land`. With `turns`, land only tasks whose last turn is among them."""
    ledger = project.ledger
    found = find(project, name)
    run = found if isinstance(found, Run) else found.run
    if run.children:
        landings = [land(project, child) for child in run.children]
        return Landing(run.id, tuple(task for landing in landings for task in landing.tasks))
    current = current_settings.read(project, run)
    if not isinstance(found, Run):
        attach.close_for_landing(project, found.entry)
    with run_control.change_and_wake(project) as control:
        names: list[str] = []
        if isinstance(found, Run):
            entries = ledger.entries(run.id)
        else:
            task = ownership.require_owned(control, found.entry)
            require_top_level(task)
            if entrant is not None:
                task = land_entrant.switch_to(project, task, entrant)
            if task.state.succeeded:
                return Landing(run.id, (task.task.id,))
            if task.state is TaskState.FAILED:
                _require_work_to_check(ledger, run, task)
            else:
                _require_held(ledger, task)
            task = current.give_order(ledger, task, Order.LAND)
            if task.state is TaskState.FAILED:
                _reopen_for_checks(ledger, task)
                names.append(task.task.id)
            else:
                _approve_reported_markers(ledger, task)
            entries = ledger.entries(run.id)
            wanted = {task.task.id, *graph_of(run, entries).ancestors(task.task.id)}
            entries = [entry for entry in entries if entry.task.id in wanted]
        chosen = [e for e in entries if is_held(ledger, e) and not e.orders.is_halted]
        if turns is not None:
            chosen = [entry for entry in chosen if _last_turn(ledger, entry) in turns]
        for entry in filter(ledger.last_dispatch, chosen):  # with a damaged dispatch, it stays held
            transitions.order_task(ledger, entry, Order.LAND)
            _accept_changed_tests(ledger, entry)
            if not entry.state.active:
                transitions.requeue(ledger, entry, retry=False, approved=True)
        names = [*(entry.task.id for entry in chosen), *names]
        if names:
            names += _requeue_held_behind(ledger, run, names)
            current.store(ledger)
            control.wake_for(run.id, names)
    return Landing(run.id, tuple(names))


def _accept_changed_tests(ledger: Ledger, entry: Entry) -> None:
    """Accept the edits to the tests that this task was held for."""
    dispatch = ledger.last_dispatch(entry)
    if entry.reason == TESTS_CHANGED and dispatch and dispatch.old_judge:
        changed = replace(dispatch.old_judge.changed, accepted_by="user")
        ledger.update_dispatch(dispatch.id, old_judge=replace(dispatch.old_judge, changed=changed))


def _requeue_held_behind(ledger: Ledger, run: Run, landing: Collection[str]) -> list[str]:
    """Requeue the tasks that wait for nothing but those in `landing`, and return their ids."""
    entries = {entry.task.id: entry for entry in ledger.entries(run.id)}
    graph = graph_of(run, list(entries.values()))
    held = {name for name, e in entries.items() if can_be_built_on(e) or is_held_behind(e)}
    requeued = []
    for task in graph.order():
        entry = entries[task.id]
        if not is_held_behind(entry) or entry.orders.is_halted:
            continue
        ancestors = set(graph.ancestors(task.id))
        if ancestors.intersection(landing) and ancestors.isdisjoint(held):
            transitions.requeue(ledger, entry, retry=False)
            held.remove(task.id)
            requeued.append(task.id)
    return requeued


def _require_work_to_check(ledger: Ledger, run: Run, entry: Entry) -> None:
    """Refuse a failed task unless a snapshot has all that its worker did."""
    task, dispatch = entry.task.id, ledger.last_dispatch(entry)
    hint = f"run `agentkit show {task}` to see what to do next"
    has_had_worker = dispatch and (dispatch.turn or dispatch.checks) and not dispatch.stale
    if not (run.mode.lands and has_had_worker and entry.branch and not entry.fresh):
        raise AgentkitError("not-held", f"{task} has failed, and left no work to land", hint)
    if entry.failure and entry.failure.kind in _NEVER_LANDS:
        message = (
            f"{task} cannot land, because checks cannot detect its failure: {entry.failure.message}"
        )
        raise AgentkitError("not-held", message, hint)


def _reopen_for_checks(ledger: Ledger, entry: Entry) -> None:
    """Queue a failed task's work for landing. Whatever would hold it still does."""
    assert entry.dispatch is not None
    ledger.update_dispatch(
        entry.dispatch, run=entry.run, step=Step.LAND, failure=None, resting=None, ended=None
    )
    transitions.requeue(ledger, entry, retry=False)


def _approve_reported_markers(ledger: Ledger, entry: Entry) -> None:
    """Allow the secrets that this task was held for. Landing a whole run never does that."""
    dispatch = ledger.last_dispatch(entry)
    if dispatch and dispatch.reported_markers:
        ledger.update_dispatch(dispatch.id, approved_markers=dispatch.reported_markers)


def _last_turn(ledger: Ledger, entry: Entry) -> _TurnId | None:
    dispatch = ledger.last_dispatch(entry)
    return _TurnId(dispatch.id, dispatch.turn) if dispatch else None


def is_held(ledger: Ledger, entry: Entry) -> bool:
    """Whether the task is held, or was approved and has not finished landing."""
    if entry.is_history:
        return False
    if entry.state is TaskState.HELD:
        return True
    dispatch = ledger.last_dispatch(entry) if entry.approved else None
    return dispatch is not None and dispatch.step is Step.LAND and not entry.state.succeeded


def _require_held(ledger: Ledger, entry: Entry) -> None:
    if not is_held(ledger, entry):
        task = entry.task.id
        message = f"{task} is {entry.state}; only a held or failed task can be landed"
        hint = f"run `agentkit show {task}` to see what to do next"
        raise AgentkitError("not-held", message, hint)
