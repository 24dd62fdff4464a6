"""Turn a run's records into what the scheduler needs: a graph, and how each task has ended."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.plan.edges import find_cycles, stated_edges
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome
from agentkit.core.plan.task import Task
from agentkit.core.states import GIVEN_UP, MANUAL, NO_LAND, PARENT_HELD, TESTS_CHANGED, TaskState
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run

_PARKED = (TaskState.HELD, TaskState.ASKING, TaskState.INTERRUPTED)


def graph_of(run: Run, entries: Sequence[Entry]) -> Graph:
    """Return the dependency graph of a run's tasks. Outdated dependencies cannot make this fail."""
    tasks = []
    for entry in entries:
        if entry.state is not TaskState.DONE:
            tasks.append(_task_to_schedule(entry))
    try:
        return Graph(tasks, parallel=run.request.parallel)
    except UsageError:  # a task that has left the plan keeps its old dependencies
        return Graph(_without_cycles(tasks), parallel=run.request.parallel)


def _task_to_schedule(entry: Entry) -> Task:
    task = entry.task
    if entry.is_history:
        return replace(task, depends_on=())
    if entry.conflict_paths:
        return replace(task, mentions=(*task.mentions, *entry.conflict_paths))
    return task


def outcome_of(ledger: Ledger, entry: Entry) -> Outcome | None:
    """Return how a resting task's dependents see it, or None if it is waiting and may start."""
    if entry.is_history and not entry.state.succeeded:
        current = ledger.current_of(entry)
        if current and (current.state.succeeded or ledger.held_tests_dispatch(current)):
            return Outcome.OK
        return Outcome.PARKED
    if entry.state.succeeded or can_be_built_on(entry) or ledger.held_tests_dispatch(entry):
        return Outcome.OK
    if entry.state is TaskState.BLOCKED and entry.reason == MANUAL:
        return Outcome.MANUAL
    if entry.state is TaskState.WAITING:
        if entry.orders.is_halted or entry.task.ambiguity:
            return Outcome.PARKED
        return None
    if entry.state in _PARKED:
        return Outcome.PARKED
    return Outcome.FAILED


def is_held_by_request(entry: Entry) -> bool:
    """Whether the task passed its checks and is held only because of `--no-land`."""
    return entry.state is TaskState.HELD and entry.reason == NO_LAND


def is_held_behind(entry: Entry) -> bool:
    """Whether the task is built on held work, and waits only for that to land."""
    return entry.state is TaskState.HELD and entry.reason == PARENT_HELD and not entry.is_history


def can_be_built_on(entry: Entry) -> bool:
    """Whether a held task has passed its checks, so that its dependents start from its work."""
    has_changed_tests = entry.state is TaskState.HELD and entry.reason == TESTS_CHANGED
    has_passed_behind = is_held_behind(entry) and not entry.orders.released  # `land` skips that
    return has_changed_tests or has_passed_behind or is_held_by_request(entry)


def is_stopped_unfinished(entry: Entry) -> bool:
    """Whether the task was stopped, and the user has not discarded or undone its work."""
    return entry.state.stopped and entry.reason not in GIVEN_UP


def is_blocked_by_dependency(entry: Entry) -> bool:
    """Whether the task was held or skipped only because a task that it needs had not landed."""
    if entry.state is TaskState.HELD:
        return entry.reason == PARENT_HELD
    return entry.state is TaskState.SKIPPED


def blocked_by_no_land(ledger: Ledger, graph: Graph, entries: Collection[Entry]) -> dict[str, str]:
    """Map each task that is meant to land to a task that it depends on and `--no-land` holds.

    Such a task waits. A task that is not meant to land either is built on the held work instead.
    """
    unfinished = [e for e in entries if not e.is_history and not e.state.succeeded]
    to_land = {e.task.id for e in unfinished if not (e.orders.no_land or e.orders.released)}
    if not to_land:
        return {}
    waiting: dict[str, str] = {}
    for entry in unfinished:
        name = entry.task.id
        if (
            entry.orders.holds_work
            and entry.reason not in GIVEN_UP
            and not ledger.held_tests_dispatch(entry)
        ):
            blocked = to_land.intersection(graph.dependents(name))
            waiting = dict.fromkeys(blocked, name) | waiting
    return waiting


def _without_cycles(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks without the dependencies that are part of a cycle."""
    needs = stated_edges(tasks)
    cycle_of = find_cycles(dict(enumerate(needs)))
    kept = []
    for node, task in enumerate(tasks):
        cycle = cycle_of.get(node)
        others = [other for other in needs[node] if cycle is None or cycle_of.get(other) != cycle]
        kept.append(replace(task, depends_on=tuple(tasks[other].id for other in others)))
    return kept
