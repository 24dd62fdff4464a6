"""Talking to a worker: messages, and answers to its questions."""

from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.report import Question
from agentkit.core.states import TaskState
from agentkit.engine import control, waking
from agentkit.engine.lookup import find_task, require_own
from agentkit.engine.project import Project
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
    run, entry, _ = find_task(ledger, name)
    with waking.steering(project) as steer:
        entry = ledger.entry(run.id, entry.task.id)
        if not entry.state.active:
            require_own(entry)
        _require_open(ledger, entry)
        message = project.inbox(entry).put(text)
        resumed = entry.state in _RESUMED_BY_A_MESSAGE
        if resumed:
            reopen(ledger, entry)
        if resumed or (entry.state.active and not waking.is_live(project, ledger.run(run.id))):
            control.carry_on(steer, run.id)
            resumed = True
        ledger.note(run.id, "message", task=entry.task.id, state="queued", dispatch=entry.dispatch)
        state = ledger.entry(run.id, entry.task.id).state
    return Sent(run.id, entry.task.id, message.number, resumed, ledger.run(run.id).paused, state)


def answer(project: Project, name: str, text: str, question: str | None = None) -> Answered:
    """Answer one question of a task, or with none named, all that are open."""
    require_fit(text, "answer")
    ledger = project.ledger
    run, entry, _ = find_task(ledger, name)
    with waking.steering(project) as steer:
        entry = ledger.entry(run.id, entry.task.id)
        task = entry.task.id
        if entry.state is not TaskState.ASKING or entry.moved_to or entry.dispatch is None:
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
            control.requeue(ledger, entry)
            control.carry_on(steer, run.id)
    return Answered(run.id, task, remaining, ledger.run(run.id).paused)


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
    is_landing = entry.dispatch and ledger.dispatch(entry.dispatch).move
    if entry.state.succeeded or is_landing:
        raise AgentkitError(
            "already-landed",
            f"{entry.task.id} is done or is landing, so no worker would read this",
            'ask for the change anew: agentkit run --prompt "…"',
        )


def reopen(ledger: Ledger, entry: Entry) -> None:
    """Have the same dispatch, and so the same session, take another turn."""
    dispatch = ledger.dispatch(entry.dispatch) if entry.dispatch and not entry.fresh else None
    if dispatch and dispatch.step is not Step.WORK:
        says = dispatch.says
        if failure := dispatch.failure:
            lost = f"Your work did not land ({failure.kind}): {failure.message}\n{failure.output}"
            says = f"{says}\n\n{lost}" if says else lost
        changes = {"failure": None, "ended": None, "repaired": False, "limited_since": None}
        ledger.update_dispatch(dispatch.id, step=Step.PREPARE, says=says, **changes)
    control.requeue(ledger, entry, approved=False, carried=False, questions=())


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
