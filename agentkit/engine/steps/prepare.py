"""Put the right files in the worker's place, and write the prompt for its next turn."""

from agentkit.core.states import FailureClass
from agentkit.engine.dispatch import commit_message, denied, envelope_files
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.modes.table import mode_of
from agentkit.engine.run import brief, task_documents
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.ledger import inbox
from agentkit.ledger.records import Dispatch, Entry, Step

_CUT_SHORT = (
    "Your last turn was interrupted. Your work is still in the worktree: continue the task."
)
_MAY_REPEAT = "You may have been told some of the following before."
_EARLIER_PHASE_TASKS = 10


def prepare(job: Job) -> None:
    records = job.records
    records.require_budget()
    place = mode_of(job).prepare(job)
    if records.dispatch.turn == 0:
        envelope_files.write_handoff(records, place)
    envelope_files.give_handoff(records, place)
    if records.documents.copied:
        with records.repo.lock_checkout():
            task_documents.copy_to_slot(records.repo.checkout, place.path, records.documents)
    if not _skip_turn_if_work_was_not_at_fault(records):
        _queue_turn(job, place)


def _skip_turn_if_work_was_not_at_fault(records: Records) -> bool:
    """Send the earlier attempt's work straight to its checks, if what failed it may be fixed.

    That is the sandbox's settings, or a red tip. Returns whether the turn is skipped.
    """
    dispatch = records.dispatch
    if dispatch.turn or not dispatch.earlier or dispatch.conflicts or not records.lands:
        return False
    earlier = records.ledger.dispatch(dispatch.earlier)
    is_fixed = denied.may_be_allowed_now(records, earlier) or _is_tip_fixed(records, earlier)
    if not is_fixed or records.inbox.queued():
        return False
    records.update(
        step=Step.LAND,
        summary=earlier.summary,
        subject=earlier.subject,
        unchanged=earlier.unchanged,
        expect_fail=earlier.expect_fail,
        sandbox=earlier.sandbox,
    )
    return True


def _is_tip_fixed(records: Records, earlier: Dispatch) -> bool:
    """Whether the tip was blamed for the earlier attempt's check, and is not red now."""
    if earlier.blame != "tip" or not earlier.failed_check:
        return False
    is_same_task = earlier.blamed_text_hash == records.task.text_hash
    return is_same_task and not records.context.check_cache.red_on_tip


def _queue_turn(job: Job, place: Place) -> None:
    """Write the next turn's prompt, and record that turn as the next step.

    A resumed session gets what is new, and the standing rules. A new session gets the whole brief
    and history.
    """
    records, dispatch = job.records, job.dispatch
    messages = records.inbox.messages()
    unread = [message for message in messages if message.number not in dispatch.told]
    history = dispatch.history
    may_repeat = any(message.delivered for message in unread)
    if dispatch.says and history[-1:] == (dispatch.says,):
        may_repeat = True
    elif dispatch.says:
        history = (*history, dispatch.says)
    has_news = bool(dispatch.says or unread)
    was_cut_short = dispatch.turn > 0 and (may_repeat or not has_news)

    note_on_files = mode_of(job).note_on_files(job)
    resumes = job.runner.can_resume(place)
    parts: list[str | None] = []
    if resumes:
        job.runner.before_resume(place)
        if was_cut_short:
            parts.append(f"{_CUT_SHORT} {_MAY_REPEAT}" if may_repeat else _CUT_SHORT)
        parts += [dispatch.says, _messages_text(unread), note_on_files]
        parts.append(brief.standing_rules(records.run, records.task))
    else:
        parts.append(_brief(job, (*history, _CUT_SHORT) if was_cut_short else history))
        parts += [_messages_text(messages), note_on_files]
    prompt = "\n\n".join(part for part in parts if part)
    Turn(records.folder, dispatch.turn + 1).write_prompt(prompt)

    records.inbox.mark_delivered([message.number for message in unread if not message.delivered])
    new_session = {} if resumes else {"session": None, "session_tokens": 0, "session_cost": None}
    records.update(
        step=Step.WORK,
        turn=dispatch.turn + 1,
        slot=place.name,
        history=history,
        blame=None,
        **new_session,
    )


def _messages_text(messages: list[inbox.Message]) -> str | None:
    return inbox.format_messages(messages) if messages else None


def _brief(job: Job, history: tuple[str, ...]) -> str:
    records, dispatch, failures = job.records, job.dispatch, job.entry.failures
    has_earlier_work = bool(dispatch.earlier and dispatch.snapshot)
    story = brief.BriefInputs(
        background=records.documents,
        dependencies=_dependencies(records),
        landed=job.context.history.relevant_to(job.task),
        landed_in_all=len(job.context.history.landed),
        answers=list(job.context.history.answers),
        failure=failures[-1] if failures and dispatch.earlier else None,
        carried=has_earlier_work and mode_of(job).continues_earlier_work,
        conflicts=dispatch.conflicts,
        history=history,
        held_tests=dispatch.given_tests,
        subject_request=commit_message.request_for_subject(records),
        red_check=_red_check(records),
    )
    text = brief.render(job.run, job.task, job.task_settings.checks, story)
    if len(text.encode(errors="replace")) > brief.MAX_BYTES:
        message = "the brief is over the limit of 2 MB"
        raise failed(FailureClass.SETUP, message, hint="split the task")
    return text


def _red_check(records: Records) -> str | None:
    """Return the check that fails before the worker's change. Held work has passed them all."""
    red = records.context.check_cache.red_on_tip
    return red[0] if red and records.lands and not records.held_dependencies else None


def _dependencies(records: Records) -> list[Entry]:
    """Return the tasks whose summaries the brief gives.

    Those are the ones that the task depends on, whichever run did them. If the plan orders the task
    only by its phase or position, the latest tasks that it builds on are added.
    """
    task = records.task
    found = (records.ledger.entry_with_summary(records.run.plan, name) for name in task.depends_on)
    stated = [entry for entry in found if entry]
    if task.own_order:
        return stated
    finished = (*records.context.history.landed, *records.held_dependencies)
    earlier = [entry for entry in finished if task.needs_earlier or entry.task.phase != task.phase]
    latest = earlier[-_EARLIER_PHASE_TASKS:]
    return stated + [entry for entry in latest if entry.task.id not in task.depends_on]
