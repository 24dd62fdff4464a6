"""The one step of a dispatch that stands for a race: wait for the entrants, and choose one.

The supervisor starts the entrants, since they count against `jobs` like any task. The step is safe
to repeat: entrants that have finished keep their results, and the others continue.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core.race.ranking import Standing
from agentkit.core.race.records import Choice
from agentkit.core.report.report import Question
from agentkit.core.states import TaskState
from agentkit.engine.dispatch.outcomes import Parked
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.run.answers import record_answers
from agentkit.engine.run.race import races
from agentkit.engine.steps import children, orders
from agentkit.engine.steps.race import deciding, opening
from agentkit.hosts import shell
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry, RestingState, Step

_READS_LATE_MESSAGES = (TaskState.HELD, TaskState.BLOCKED, TaskState.ASKING)


def run_race(job: Job, drive: children.Drive) -> None:
    """End the dispatch with an entrant's dispatch in its place, or raise `Parked`."""
    records = job.records
    if not records.entry.is_racing:
        job.stop.check()
        orders.require_not_paused_or_ticked(records)
        opening.open_race(records)
    for entrant in records.ledger.latest_entrants(records.entry):
        if entrant.state is TaskState.HELD:  # a crash may have left its cross-tests running
            _free_slot(job, entrant)
    races.frozen_repository(job.context.project, job.dispatch.id).create_if_missing(job.repo)
    _requeue_interrupted(records)
    _pass_on_answers(records)
    _await_entrants(job)
    while records.entry.is_racing:
        _try_to_decide(job, drive)


def _try_to_decide(job: Job, drive: children.Drive) -> None:
    """Choose an entrant. The race stays open if the user cancels that entrant meanwhile."""
    records = job.records
    frozen = races.frozen_repository(job.context.project, job.dispatch.id)
    entrants = records.ledger.latest_entrants(records.entry)
    _require_decidable(records, entrants)
    records.entry = transitions.check(records.ledger, records.entry)
    job.context.wake()
    for entrant in entrants:
        _free_slot(job, entrant)
    if all(deciding.result_of(entrant).standing is Standing.UNFINISHED for entrant in entrants):
        frozen.delete()
        records.entry = races.close(records.ledger, records.entry)
        records.reload_dispatch()
        raise Parked(TaskState.CANCELLED, None, "every entrant was cancelled")
    choice = deciding.decide(job, drive, entrants)
    children.cancel_children(records, drive)  # a crash may have left a judge running
    frozen.delete()  # only now: after a stop or a crash, a message gives the entrants another turn
    with records.ledger.transaction():
        if not races.is_cancelled(records.ledger, records.entry, choice.number):
            _record_choice(records, entrants, choice)


def _await_entrants(job: Job) -> None:
    """Have the supervisor run the entrants until each has finished, and has read all messages."""
    _pass_on_messages(job.records)
    while True:
        rest = job.context.races.await_entrants(job.task.id)
        job.stop.check()
        if rest:
            raise Parked.from_resting_state(rest)
        if not _pass_on_messages(job.records):
            return


def _requeue_interrupted(records: Records) -> None:
    for entrant in races.contenders(records.ledger, records.entry):
        if entrant.state is TaskState.INTERRUPTED:
            transitions.requeue(records.ledger, entrant)


def _pass_on_answers(records: Records) -> None:
    """Give each entrant the answers to its own questions, and let it continue."""
    if not records.dispatch.says:
        return
    ledger = records.ledger
    with ledger.transaction():
        given = {answer.question.question: answer for answer in records.stored_entry().answers}
        for entrant in races.contenders(ledger, records.entry):
            answered = [asked for asked in entrant.questions if asked.question in given]
            if entrant.state is TaskState.ASKING and answered:
                answers = (replace(given[asked.question], question=asked) for asked in answered)
                entrant = record_answers(ledger, entrant, tuple(answers))
                if not entrant.questions:
                    transitions.requeue(ledger, entrant)
        records.update(says=None)


def _pass_on_messages(records: Records) -> bool:
    """Give another turn to each entrant that stopped before a message came. Returns if any did."""
    project, ledger = records.context.project, records.ledger
    races.share_messages(project, records.entry)
    contenders = races.contenders(ledger, records.entry)
    finished = (entrant for entrant in contenders if entrant.state in _READS_LATE_MESSAGES)
    behind = [entrant for entrant in finished if project.inbox(entrant).queued()]
    for entrant in behind:
        with ledger.transaction():
            ledger.update_dispatch(entrant.dispatches[-1], step=Step.PREPARE)
            transitions.requeue(ledger, entrant, reason="message", questions=())
    return bool(behind)


def _require_decidable(records: Records, entrants: Sequence[Entry]) -> None:
    """Stop the task if the user or the machine is in the way, or if it needs an answer."""
    orders.require_not_paused_or_ticked(records)
    for entrant in entrants:
        if entrant.state is TaskState.INTERRUPTED:
            raise Parked(TaskState.INTERRUPTED, entrant.reason, entrant.message)
    if min(deciding.result_of(entrant).standing for entrant in entrants) is Standing.ASKING:
        questions = _merged_questions(races.contenders(records.ledger, records.entry))
        records.update_entry(questions=questions, notified=False)
        raise Parked(TaskState.ASKING, "question", questions[0].question)


def _merged_questions(entrants: Sequence[Entry]) -> tuple[Question, ...]:
    """Return the open questions, each once. They are numbered again if two have the same id."""
    asking = (entrant for entrant in entrants if entrant.state is TaskState.ASKING)
    questions = list({q.question: q for entrant in asking for q in entrant.questions}.values())
    if len({question.id.casefold() for question in questions}) == len(questions):
        return tuple(questions)
    return tuple(replace(question, id=f"q{n}") for n, question in enumerate(questions, 1))


def _free_slot(race: Job, entrant: Entry) -> None:
    """End the processes of an entrant that has asked or was cut off, and release its slot."""
    slot = race.context.pool.held_by(entrant.dispatch) if entrant.dispatch else None
    if slot:
        job = deciding.job_of(race, entrant)
        job.workspace.slot = slot
        shell.stop_leftovers(job.records.folder)
        job.workspace.stop_resident_agent()
        job.workspace.release_slot()
        job.workspace.close()


def _record_choice(records: Records, entrants: Sequence[Entry], choice: Choice) -> None:
    """Call this in a transaction."""
    ledger = records.ledger
    for entrant in entrants:
        if not entrant.orders.cancelled:
            _warn_if_left_out(records, entrant)
    records.entry = races.choose(ledger, records.entry, choice)
    chosen = races.chosen_entrant(ledger, records.entry)
    assert chosen is not None
    dispatch = ledger.dispatch(chosen.dispatches[-1])
    if chosen.state is TaskState.BLOCKED:
        blocked = RestingState(state=chosen.state, reason=chosen.reason, message=chosen.message)
        ledger.update_dispatch(dispatch.id, step=Step.PREPARE, resting=blocked)
    records.reload_dispatch()
    if choice.by:
        records.record_event("check", "chosen", f"entrant {choice.number} won: {choice.reason}")
    read = records.context.project.inbox(chosen).messages()
    records.inbox.mark_delivered(message.number for message in read if message.delivered)


def _warn_if_left_out(records: Records, entrant: Entry) -> None:
    assert entrant.entrant is not None
    without = f"the race was decided without entrant {entrant.entrant.number}"
    if entrant.state is TaskState.ASKING:
        records.warn(f"{without}, which asked: {entrant.message}")
    elif entrant.state is TaskState.WAITING:
        records.warn(f"{without}: {entrant.message}")
