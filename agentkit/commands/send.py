"""`send`: queue a message for a task's worker, and resume the task if it has stopped."""

from msgspec import Struct

from agentkit.commands import current_settings, resume
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.lifecycle import Order
from agentkit.core.states import TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_task, require_top_level
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.engine.run.race import races
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Step

_MAX_BYTES = 64 * 1024

_RESUMED_BY_A_MESSAGE = (
    TaskState.BLOCKED,
    TaskState.CANCELLED,
    TaskState.FAILED,
    TaskState.HELD,
    TaskState.INTERRUPTED,
)


class Sent(Struct, frozen=True):
    """The result of `send`: the queued message, and whether it resumed the task."""

    run: str
    task: str
    message: int
    """The message's number among the task's messages."""
    resumed: bool
    paused: bool
    """Whether the run is paused, so that no new turn starts before `resume`."""
    state: TaskState
    task_paused: bool
    """Whether the task was paused by name, and stays so until it is resumed."""


def send(project: Project, name: str, text: str) -> Sent:
    """Send a message to a task's worker. The task does not land until the worker has read it."""
    validate_text(text, "message")
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    # A message to a worker in mid-turn needs no settings, so a mistake in them does not stop it.
    is_working = entry.state.active and run_control.is_live(project, run)
    current = None if is_working else current_settings.read(project, run)
    with run_control.change_and_wake(project) as control:
        entry = ownership.require_owned(control, entry)
        if entry.entrant or not entry.state.active:
            require_top_level(entry)
        _require_not_landed(ledger, entry)
        is_stopped = entry.state in _RESUMED_BY_A_MESSAGE
        is_orphan = entry.state.active and not run_control.is_live(project, ledger.run(run.id))
        resumed = is_stopped or is_orphan or (entry.orders.cancelled and not entry.origin)
        if resumed and current:
            current.store(ledger)
            entry = current.give_order(ledger, entry, Order.CONTINUE)
        elif resumed:  # it was working a moment ago, so the settings were not read
            entry = transitions.order_task(ledger, entry, Order.CONTINUE)
        message = project.inbox(entry).put(text)
        races.share_messages(project, entry)
        if is_stopped:
            resume.reopen_dispatch(ledger, entry)
        if resumed:
            resume.continue_with_dependents(control, entry)
        ledger.record_event(
            run.id, "message", task=entry.task.id, state="queued", dispatch=entry.dispatch
        )
        entry = ledger.entry(run.id, entry.task.id)
    paused = ledger.run(run.id).orders.paused
    return Sent(
        run.id, entry.task.id, message.number, resumed, paused, entry.state, entry.orders.paused
    )


def validate_text(text: str, what: str) -> None:
    """Refuse a text that is empty or too large. `what` names it in the error."""
    if not text.strip():
        raise UsageError("empty-message", f"the {what} is empty")
    if len(text.encode(errors="replace")) > _MAX_BYTES:
        raise UsageError(
            "message-too-large",
            f"the {what} is over the limit of 64 KB",
            "put the text in a file, and send its path",
        )


def _require_not_landed(ledger: Ledger, entry: Entry) -> None:
    dispatch = ledger.last_dispatch(entry)
    if entry.state.succeeded or (dispatch and dispatch.move and dispatch.step is not Step.ENDED):
        command = "plan --revise" if entry.planned else "run --prompt"
        raise AgentkitError(
            "already-landed",
            f"{entry.task.id} is done or is landing, so no worker would read the message",
            f'ask for the change in a new task: agentkit {command} "…"',
        )
