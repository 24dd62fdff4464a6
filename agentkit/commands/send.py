"""Talking to a worker: messages, and answers to its questions."""

from msgspec import Struct

from agentkit.commands import control, current_settings
from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.lifecycle import Order
from agentkit.core.report.report import Question
from agentkit.core.states import TaskState
from agentkit.engine.project import steering
from agentkit.engine.project.lookup import find_task, require_own
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Answer, Entry, Step

LIMIT = 64 * 1024

_RESUMED_BY_A_MESSAGE = (
    TaskState.BLOCKED,
    TaskState.CANCELLED,
    TaskState.FAILED,
    TaskState.HELD,
    TaskState.INTERRUPTED,
)


class Sent(Struct, frozen=True):
    run: str
    task: str
    message: int
    """Its number among the task's messages."""
    resumed: bool
    paused: bool
    """Whether the run is, so that no new turn starts before `resume`."""
    state: TaskState
    task_paused: bool
    """Whether the task was paused by name, and stays so until it is resumed."""


class Answered(Struct, frozen=True):
    run: str
    task: str
    remaining: tuple[Question, ...]
    """The task goes on once there are none."""
    paused: bool


def send(project: Project, name: str, text: str) -> Sent:
    """Queue a message. Nothing of the task lands before its worker has had it."""
    require_fit(text, "message")
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    # A message to a worker in mid-turn needs no settings, so a mistake in them does not stop it.
    is_at_work = entry.state.active and steering.is_live(project, run)
    now = None if is_at_work else current_settings.read(project, run)
    with steering.steering(project) as steer:
        entry = ownership.owned(steer, entry)
        if not entry.state.active:
            require_own(entry)
        _require_open(ledger, entry)
        is_resting = entry.state in _RESUMED_BY_A_MESSAGE
        is_orphan = entry.state.active and not steering.is_live(project, ledger.run(run.id))
        resumed = is_resting or is_orphan or (entry.orders.cancelled and not entry.origin)
        if resumed and now:
            now.record(ledger)
            entry = now.name_again(ledger, entry, Order.CONTINUE)
        elif resumed:  # it came to rest just now
            entry = transitions.give(ledger, entry, Order.CONTINUE)
        message = project.inbox(entry).put(text)
        if is_resting:
            reopen(ledger, entry)
        if resumed:
            control.carry_on(steer, entry)
        ledger.note(run.id, "message", task=entry.task.id, state="queued", dispatch=entry.dispatch)
        entry = ledger.entry(run.id, entry.task.id)
    paused = ledger.run(run.id).orders.paused
    return Sent(
        run.id, entry.task.id, message.number, resumed, paused, entry.state, entry.orders.paused
    )


def answer(project: Project, name: str, text: str, question: str | None = None) -> Answered:
    """Answer one question of a task, or with none named, all that are open."""
    require_fit(text, "answer")
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    now = current_settings.read(project, run)
    with steering.steering(project) as steer:
        entry = ownership.owned(steer, entry)
        task = entry.task.id
        if entry.state is not TaskState.ASKING or entry.dispatch is None:
            hint = f'to tell it something: agentkit send {task} "…"'
            raise AgentkitError("not-asking", f"{task} is {entry.state}; it has no question", hint)
        answered = _chosen(entry, question)
        remaining = tuple(asked for asked in entry.questions if asked not in answered)
        answers = tuple(Answer(question=asked, text=text) for asked in answered)
        said = [f"You asked: {a.question.question}\nThe user answers: {a.text}" for a in answers]
        says = "\n\n".join(filter(None, (ledger.dispatch(entry.dispatch).says, *said)))
        ledger.update_dispatch(entry.dispatch, says=says)
        ledger.update_entry(run.id, task, questions=remaining, answers=entry.answers + answers)
        if not remaining:
            now.record(ledger)
            transitions.requeue(ledger, now.name_again(ledger, entry, Order.CONTINUE), retry=True)
            control.carry_on(steer, entry)
    return Answered(run.id, task, remaining, ledger.run(run.id).orders.paused)


def require_fit(text: str, what: str) -> None:
    if not text.strip():
        raise UsageError("empty-message", f"the {what} is empty")
    if len(text.encode(errors="replace")) > LIMIT:
        raise UsageError(
            "message-too-large",
            f"the {what} is over its limit of 64 KB",
            "put the text in a file, and send its path",
        )


def _require_open(ledger: Ledger, entry: Entry) -> None:
    dispatch = ledger.last_dispatch(entry)
    if entry.state.succeeded or (dispatch and dispatch.move and dispatch.step is not Step.ENDED):
        raise AgentkitError(
            "already-landed",
            f"{entry.task.id} is done or is landing, so no worker would read this",
            'ask for the change in a new task: agentkit run --prompt "…"',
        )


def reopen(ledger: Ledger, entry: Entry) -> None:
    """Have the same dispatch, and so the same session, take another turn."""
    dispatch = None if entry.fresh else ledger.last_dispatch(entry)
    is_usable = dispatch and dispatch.run == entry.run and not (dispatch.commit or dispatch.stale)
    if dispatch and is_usable and dispatch.step is not Step.WORK:
        says = dispatch.says
        if failure := dispatch.failure:
            lost = f"Your work did not land ({failure.kind}): {failure.message}\n{failure.output}"
            says = f"{says}\n\n{lost}" if says else lost
        changes = {"failure": None, "ended": None, "repaired": False, "limited_since": None}
        ledger.update_dispatch(dispatch.id, step=Step.PREPARE, says=says, **changes)
    entry = ledger.update_entry(entry.run, entry.task.id, approved=False, questions=())
    control.put_back(ledger, entry, carried=False, spent=entry.spent)


def _chosen(entry: Entry, question: str | None) -> tuple[Question, ...]:
    if question is None:
        return entry.questions
    if named := tuple(q for q in entry.questions if q.id.casefold() == question.casefold()):
        return named
    ids = [asked.id for asked in entry.questions]
    raise UsageError(
        "unknown-question",
        f"{entry.task.id} has no open question {question}",
        did_you_mean(question, ids) or f"the open ones are {', '.join(ids)}",
    )
