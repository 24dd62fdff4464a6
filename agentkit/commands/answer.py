"""`answer`: answer a worker's questions, and let it continue."""

from msgspec import Struct

from agentkit.commands import current_settings, resume
from agentkit.commands.send import validate_text
from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.lifecycle import Order
from agentkit.core.report.report import Question
from agentkit.core.states import TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_task, require_top_level
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.engine.run.answers import record_answers
from agentkit.ledger import transitions
from agentkit.ledger.records import Answer, Entry


class Answered(Struct, frozen=True):
    """The result of `answer`, with the questions that are still open."""

    run: str
    task: str
    remaining: tuple[Question, ...]
    """The questions that are still open. The task continues once there are none."""
    paused: bool


def answer(project: Project, name: str, text: str, question: str | None = None) -> Answered:
    """Answer all of a task's open questions, or only the one whose id is `question`."""
    validate_text(text, "answer")
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    current = current_settings.read(project, run)
    with run_control.change_and_wake(project) as control:
        entry = ownership.require_owned(control, entry)
        require_top_level(entry)
        task = entry.task.id
        if entry.state is not TaskState.ASKING or entry.dispatch is None:
            hint = f'to send its worker a message: agentkit send {task} "…"'
            message = f"{task} has no open question: it is {entry.state}"
            raise AgentkitError("not-asking", message, hint)
        answered = _questions_named(entry, question)
        answers = tuple(Answer(question=asked, text=text) for asked in answered)
        remaining = record_answers(ledger, entry, answers).questions
        if remaining:
            control.wake_if_live(run.id)  # it may have stayed only to take a recommendation
        else:
            current.store(ledger)
            continued = current.give_order(ledger, entry, Order.CONTINUE)
            transitions.requeue(ledger, continued, retry=True)
            resume.continue_with_dependents(control, entry)
    return Answered(run.id, task, remaining, ledger.run(run.id).orders.paused)


def _questions_named(entry: Entry, question: str | None) -> tuple[Question, ...]:
    if question is None:
        return entry.questions
    named = tuple(asked for asked in entry.questions if asked.id.casefold() == question.casefold())
    if named:
        return named
    ids = [asked.id for asked in entry.questions]
    raise UsageError(
        "unknown-question",
        f"{entry.task.id} has no open question {question}",
        did_you_mean(question, ids) or f"the open questions are {', '.join(ids)}",
    )
