"""Stop a dispatch because of something that the user has done since it started.

Each function raises `Parked` if the dispatch must not continue, and otherwise returns.
"""

from agentkit.core.lifecycle import may_start
from agentkit.core.states import TICKED_BEFORE_LANDING, TaskState
from agentkit.engine.dispatch.outcomes import Parked, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.plan.plan_reading import is_ticked


def require_not_paused_or_ticked(records: Records) -> None:
    """Stop before a turn if the task was paused or ticked. Admission sees only the first turn."""
    entry = records.entry_of_task()
    if entry.orders.paused:
        raise Parked(TaskState.WAITING, None, "the task was paused before the worker's next turn")
    if not entry.origin and is_ticked(records.run, entry, records.context.plan.read()):
        raise Parked(TaskState.WAITING, None, "the task was ticked in the plan")


def require_no_unread_messages(records: Records) -> None:
    """Put the task back in line if a message waits. The worker must read it before work lands."""
    if records.inbox.queued():
        raise Parked(TaskState.WAITING, "message", None)


def require_landing_allowed(records: Records) -> None:
    """Put the task back in line if the user has since stopped, paused or held it."""
    if not records.stored_entry().orders.allow_landing:
        raise Parked(TaskState.WAITING, None, "the work is saved, but has not landed")


def require_run_not_paused(records: Records) -> None:
    """Put work that `land` has queued back in line if the run was paused before its turn came."""
    run_orders = records.ledger.run(records.run.id).orders
    if not may_start(run_orders, records.entry.orders, records.task.id):
        raise Parked(TaskState.WAITING, None, "the run was paused before the task could land")


def require_task_unchanged(records: Records) -> None:
    """Hold the work if the plan has ticked the task, or asks for something else now.

    The user's `land` overrides a change of the text.
    """
    reading = records.context.plan.read()
    if reading is None:
        return
    if is_ticked(records.run, records.stored_entry(), reading):
        raise held("task-changed", TICKED_BEFORE_LANDING)
    if records.entry.approved:
        return
    task = records.task
    written = reading.written.get(task.key)
    lineage = next((now.lineage for now in reading.runnable if now.key == task.key), task.lineage)
    if written is None or written.text != task.text or lineage != task.lineage:
        raise held("task-changed", "the task was edited or removed in the plan while it ran")
    if written.optional and not task.optional:
        raise held("task-changed", "the task was cancelled or deferred in the plan while it ran")
