"""Let tasks build on held work, and put them back in line once that work has landed."""

from collections.abc import Mapping

from agentkit.core.plan.graph import Graph
from agentkit.core.states import TaskState
from agentkit.engine.run import schedule
from agentkit.engine.run.context import RunContext
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry


def held_dependencies(
    context: RunContext, graph: Graph, entries: Mapping[str, Entry], entry: Entry
) -> list[Entry]:
    """Return the held tasks whose work this task starts from and is checked on, in order."""
    ledger = context.ledger
    if not any(other.state is TaskState.HELD for other in entries.values()):
        return []
    ordered = [entries[task.id] for task in graph.order()]
    if entry.orders.holds_work and ledger.held_tests_dispatch(entry):
        return context.passed_unlanded(ordered)
    ancestors = set(graph.ancestors(entry.task.id))
    held = (e for e in ordered if e.task.id in ancestors and e.state is TaskState.HELD)
    return [e for e in held if not (e.is_history or ledger.held_tests_dispatch(e))]


def release(context: RunContext, graph: Graph, entries: Mapping[str, Entry], ended: Entry) -> bool:
    """Requeue the tasks that are held behind work that has landed. Returns whether any were."""
    if not (ended.state.succeeded or schedule.is_held_behind(ended)):
        return False
    ledger = context.ledger
    has_released = False
    for known in filter(schedule.is_held_behind, entries.values()):
        ancestors = (entries[name] for name in graph.ancestors(known.task.id))
        unlanded = (e for e in ancestors if e.state.pending or e.state is TaskState.HELD)
        if not all(map(ledger.held_tests_dispatch, unlanded)):
            continue
        with ledger.transaction():
            entry = ledger.entry(known.run, known.task.id)
            if schedule.is_held_behind(entry) and not entry.orders.is_halted:
                transitions.requeue(ledger, entry)
                has_released = True
    return has_released
