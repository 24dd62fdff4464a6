"""Let tasks build on held work, and put them back in line once that work has landed."""

from collections.abc import Mapping

from agentkit.core.plan.graph import Graph
from agentkit.core.states import PARENT_HELD, TaskState
from agentkit.engine.dispatch.held_dependencies import waits_for
from agentkit.engine.run import schedule
from agentkit.engine.run.context import RunContext
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Step


def held_dependencies(
    context: RunContext, graph: Graph, entries: Mapping[str, Entry], entry: Entry
) -> list[Entry]:
    """Return the held tasks whose work this task starts from and is checked on, in order."""
    ledger = context.ledger
    has_held = any(other.state is TaskState.HELD for other in entries.values())
    if not (has_held or context.awaiting.tasks):
        return []
    ordered = [entries[task.id] for task in graph.order()]
    if entry.orders.holds_work and ledger.held_tests_dispatch(entry):
        return context.passed_unlanded(ordered)
    ancestors = set(graph.ancestors(entry.task.id))
    return [e for e in ordered if e.task.id in ancestors and _must_land_first(ledger, e)]


def release(context: RunContext, graph: Graph, entries: Mapping[str, Entry], ended: Entry) -> bool:
    """Requeue the tasks that are held behind work that has landed. Returns whether any were."""
    if not (ended.state.succeeded or schedule.is_held_behind(ended)):
        return False
    ledger = context.ledger
    has_released = False
    for known in filter(schedule.is_held_behind, entries.values()):
        ancestors = (entries[name] for name in graph.ancestors(known.task.id))
        parent = next((e for e in ancestors if _must_land_first(ledger, e)), None)
        with ledger.transaction():
            entry = ledger.entry(known.run, known.task.id)
            if not schedule.is_held_behind(entry) or entry.orders.is_halted:
                continue
            if parent is None:
                transitions.requeue(ledger, entry)
                has_released = True
            elif entry.message != waits_for(parent):
                transitions.stall(ledger, entry, TaskState.HELD, PARENT_HELD, waits_for(parent))
    return has_released


def _must_land_first(ledger: Ledger, ancestor: Entry) -> bool:
    """Whether an ancestor's work is held, or is in line to land.

    The scheduler alone does not wait for the latter if held tests lie between the two tasks.
    """
    if ancestor.is_history or ledger.held_tests_dispatch(ancestor):
        return False
    if not ancestor.state.pending:
        return ancestor.state is TaskState.HELD
    dispatch = ledger.last_dispatch(ancestor)
    return dispatch is not None and dispatch.step is Step.LAND and not dispatch.expect_fail
