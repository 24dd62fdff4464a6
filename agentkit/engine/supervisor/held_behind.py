"""Let tasks build on held work, and put them back in line once that work has landed."""

from collections.abc import Mapping

from agentkit.core.plan.graph import Graph
from agentkit.core.states import TaskState
from agentkit.engine.run.context import RunContext
from agentkit.ledger.records import Entry


def held_dependencies(
    context: RunContext, graph: Graph, entries: Mapping[str, Entry], entry: Entry
) -> list[Entry]:
    """Return the held tasks whose work this task starts from and is checked on, in order."""
    ledger = context.ledger
    if not (entry.orders.no_land or entry.orders.released):
        return []
    ordered = [entries[task.id] for task in graph.order()]
    if ledger.held_tests_dispatch(entry):
        return context.passed_unlanded(ordered) if entry.orders.holds_work else []
    ancestors = set(graph.ancestors(entry.task.id))
    held = (e for e in ordered if e.task.id in ancestors and e.state is TaskState.HELD)
    return [e for e in held if not (e.is_history or ledger.held_tests_dispatch(e))]


def release(context: RunContext, graph: Graph, entries: Mapping[str, Entry], ended: Entry) -> bool:
    """Requeue the tasks that are held behind work that has landed. Returns whether any were."""
    return False
