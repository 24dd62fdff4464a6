"""`pause`: keep a run's tasks from starting, or one task from starting and landing."""

from agentkit.commands.run_or_task import entry_for_order, last_active_run, owned_entries, resolve
from agentkit.core.lifecycle import Order, RunOrders
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import require_top_level
from agentkit.engine.project.project import Project
from agentkit.engine.run.answers import goes_on_unattended
from agentkit.engine.run.status import RunStatus, status
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry


def pause(project: Project, name: str | None = None) -> RunStatus:
    """Pause a run or a task.

    A paused run starts no more tasks. A paused task may finish its turn, but does not land.
    """
    ledger = project.ledger
    run, entry = resolve(project, name, default=last_active_run)
    for child in run.children:
        pause(project, child)
    with run_control.change_and_wake(project) as control:
        if entry:
            _pause_task(control, entry_for_order(control, entry))
        else:
            ledger.record_event(run.id, "order", state="pause")
            entries = owned_entries(ledger, run.id)
            if any(goes_on_unattended(run, entry) for entry in entries):
                transitions.order_run(ledger, run.id, RunOrders.pause)
                control.wake(run.id)
    return status(project, run.id)


def _pause_task(control: run_control.RunControl, entry: Entry) -> None:
    ledger = control.project.ledger
    if entry.entrant:
        require_top_level(entry)
    if not (entry.state.succeeded or entry.origin):
        transitions.order_task(ledger, entry, Order.PAUSE)
        ledger.record_event(entry.run, "order", task=entry.task.id, state="pause")
        control.wake_if_live(entry.run)
