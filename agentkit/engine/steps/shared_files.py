"""Keep other tasks from landing a change to a file while a task resolves a conflict in it.

The scheduler keeps tasks apart whose paths are known. A task that has not conflicted yet has no
such paths, so it could land first and make the retry conflict again.
"""

from agentkit.core.states import TaskState
from agentkit.core.units import listed
from agentkit.engine.dispatch.outcomes import Parked
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs
from agentkit.ledger.records import Entry


def wait_for_retries(records: Records) -> None:
    """Put the task back in line if its work changes a file in which an active task has conflicted.

    The file becomes one of the task's own paths, so the scheduler continues the task once the file
    is free. This happens at most once for each file, and it costs no attempt.
    """
    entry, dispatch = records.entry, records.dispatch
    if dispatch.move or dispatch.red or entry.orders.holds_work or records.held_dependencies:
        return
    for other in _other_active_tasks(records):
        conflicted = {path for attempt in other.failures for path in attempt.failure.paths}
        contested = conflicted.difference(entry.conflict_paths)
        if not contested:
            continue
        changes = diffs.changes(records.repo, *records.base_and_snapshot(), renames=False)
        shared = [change.path for change in changes if change.path in contested]
        if shared:
            records.update_entry(conflict_paths=(*entry.conflict_paths, *shared))
            message = f"waiting for {other.task.id}, which had a conflict in {listed(shared)}"
            raise Parked(TaskState.WAITING, "shared-file", message)


def _other_active_tasks(records: Records) -> list[Entry]:
    ledger = records.ledger
    with ledger.transaction():  # so that no task is missed as it goes from one state to the other
        running = ledger.entries_in_state(TaskState.RUNNING)
        checking = ledger.entries_in_state(TaskState.CHECKING)
    active = (entry for entry in running + checking if entry.run == records.run.id)
    return [entry for entry in active if entry.task.id != records.task.id]
