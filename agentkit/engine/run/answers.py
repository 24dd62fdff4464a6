"""Record the answers to a worker's questions, and decide which ones need not wait for the user."""

from agentkit.core.plan.approvals import asks_for_approval
from agentkit.core.states import TaskState
from agentkit.engine.run import brief
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Answer, Entry, Run

_ENOUGH_AUTOMATIC_ANSWERS = 3
"""Once a task has had this many, its further questions wait for the user."""


def record_answers(ledger: Ledger, entry: Entry, answers: tuple[Answer, ...]) -> Entry:
    """Close the answered questions, and add the answers to the worker's next prompt.

    Call this in the transaction that read `entry`, so that no question is answered twice.
    """
    assert entry.dispatch is not None
    parts = (ledger.dispatch(entry.dispatch).says, *map(brief.reply_to_question, answers))
    ledger.update_dispatch(entry.dispatch, says="\n\n".join(filter(None, parts)))
    answered = [answer.question for answer in answers]
    remaining = tuple(question for question in entry.questions if question not in answered)
    return ledger.update_entry(
        entry.run, entry.task.id, questions=remaining, answers=entry.answers + answers
    )


def automatic_answers(run: Run, entry: Entry) -> tuple[Answer, ...]:
    """Return the answers that `run.on_question` gives if the user does not answer in time.

    A worker never gives itself an approval. MCP's `dispatch` returns questions to its caller.
    """
    if run.settings.run.on_question != "recommended" or run.request.apart:
        return ()
    if entry.state is not TaskState.ASKING or entry.is_history or entry.orders.is_halted:
        return ()
    given = sum(answer.is_automatic for answer in entry.answers)
    if given >= _ENOUGH_AUTOMATIC_ANSWERS or asks_for_approval(entry.task.text):
        return ()
    return tuple(
        Answer(question=question, text=question.recommended, is_automatic=True)
        for question in entry.questions
        if question.recommended and not asks_for_approval(question.question)
    )


def goes_on_unattended(run: Run, entry: Entry) -> bool:
    """Whether a supervisor has work to do on a task, now or when its question's time is up."""
    return entry.state.pending or bool(automatic_answers(run, entry))
