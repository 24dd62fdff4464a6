"""Turn a run's records into what the scheduler needs: a graph, and how each task has ended."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.plan.edges import knots, stated_edges
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome
from agentkit.core.plan.task import Task
from agentkit.core.states import GIVEN_UP, MANUAL, NO_LAND, TaskState
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run

_PARKED = (TaskState.HELD, TaskState.ASKING, TaskState.INTERRUPTED)


def graph_of(run: Run, entries: Sequence[Entry]) -> Graph:
    """The order among a run's tasks. Dependencies that the plan no longer has cannot break it."""
    tasks = [
        replace(entry.task, depends_on=()) if entry.is_history else entry.task
        for entry in entries
        if entry.state is not TaskState.DONE
    ]
    try:
        return Graph(tasks, parallel=run.request.parallel)
    except UsageError:  # a task that has left the plan keeps its old dependencies
        return Graph(_without_cycles(tasks), parallel=run.request.parallel)


def outcome_of(ledger: Ledger, entry: Entry) -> Outcome | None:
    """How a resting task's dependents see it. None if it is in line and free to start."""
    if entry.is_history and not entry.state.succeeded:
        current = ledger.current_of(entry)
        is_ok = current and (current.state.succeeded or ledger.red_tests(current))
        return Outcome.OK if is_ok else Outcome.PARKED
    if entry.state.succeeded or is_held_by_request(entry) or ledger.red_tests(entry):
        return Outcome.OK
    if entry.state is TaskState.BLOCKED and entry.reason == MANUAL:
        return Outcome.MANUAL
    if entry.state is TaskState.WAITING:
        return Outcome.PARKED if entry.orders.is_halted or entry.task.ambiguity else None
    return Outcome.PARKED if entry.state in _PARKED else Outcome.FAILED


def is_held_by_request(entry: Entry) -> bool:
    return entry.state is TaskState.HELD and entry.reason == NO_LAND


def is_stopped_unfinished(entry: Entry) -> bool:
    """Whether the task was stopped, and the user has not discarded or undone its work."""
    return entry.state.stopped and entry.reason not in GIVEN_UP


def rests_behind_others(entry: Entry) -> bool:
    """Whether the task left the line only because a task that it depends on had not landed."""
    if entry.state is TaskState.HELD:
        return entry.reason == "parent-held"
    return entry.state is TaskState.SKIPPED


def behind_no_land(ledger: Ledger, graph: Graph, entries: Collection[Entry]) -> dict[str, str]:
    """The tasks that are meant to land but depend on one that is not, each with that one's id.

    They wait. A task that is not to land either is built on the held work instead.
    """
    unfinished = [e for e in entries if not e.is_history and not e.state.succeeded]
    to_land = {e.task.id for e in unfinished if not (e.orders.no_land or e.orders.released)}
    waiting: dict[str, str] = {}
    for entry in unfinished if to_land else ():
        name = entry.task.id
        if entry.orders.holds_work and entry.reason not in GIVEN_UP and not ledger.red_tests(entry):
            waiting = dict.fromkeys(to_land.intersection(graph.dependents(name)), name) | waiting
    return waiting


def _without_cycles(tasks: Sequence[Task]) -> list[Task]:
    before = stated_edges(tasks)
    knot_of = knots(dict(enumerate(before)))
    kept = []
    for node, task in enumerate(tasks):
        knot = knot_of.get(node)
        others = [other for other in before[node] if knot is None or knot_of.get(other) != knot]
        kept.append(replace(task, depends_on=tuple(tasks[other].id for other in others)))
    return kept
