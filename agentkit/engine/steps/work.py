"""Run one turn of the worker, save its work, and record what comes next.

A turn with no recorded exit is taken again. So a worker that ends just as its watcher is killed
gets one more turn.
"""

import time
from contextlib import nullcontext, suppress

from agentkit.core.errors import AgentkitError
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import parse_duration
from agentkit.engine.dispatch import usage
from agentkit.engine.dispatch.outcomes import Failed, Parked, failed
from agentkit.engine.job import Job
from agentkit.engine.modes.table import mode_of
from agentkit.engine.runners import choose
from agentkit.engine.runners.runner import Runner, TurnEnd
from agentkit.engine.steps import account_trouble, read_report
from agentkit.engine.steps.idle_worker import IdleWorker
from agentkit.files import is_disk_full
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.ledger.records import Step
from agentkit.procs.records import DISK_FULL
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Transcript
from agentkit.providers.command import CommandProvider
from agentkit.providers.output.failures import with_last_lines

_LONGEST_WAIT = 30.0
_MOST_INTERRUPTIONS = 20


def work(job: Job) -> None:
    records = job.records
    runner = choose.for_turn(job.workspace, job.runner)
    turn, place = runner.current_turn(), job.workspace.place
    if place is None:  # the repository was moved or copied without the slot
        turn.watch.stop()
        records.update(step=Step.PREPARE)
        return
    was_moved, began = _was_moved(place), time.time()
    if not turn.watch.started:
        if was_moved or job.workspace.was_mirror:
            records.update(step=Step.PREPARE)
            return
        # After an answer or a message, the user has been back, and may have more work to back up.
        has_answered = any(not answer.is_automatic for answer in records.entry.answers)
        is_reply = has_answered or bool(records.inbox.messages())
        job.context.user_work.before_turn(again=is_reply)
        runner.start(place, turn)
    if was_moved and not isinstance(job.task_settings.provider, CommandProvider):
        turn.watch.stop()  # an agent and its guard would keep using the old paths

    with place.with_worker() if isinstance(place, Slot) else nullcontext():
        transcript = _follow(job, runner, place, turn)
    job.context.project.require_in_place()
    try:
        end = runner.after_turn(turn, transcript)
    finally:
        damage = mode_of(job).collect(job, place)  # always, so that no error can lose the work
    job.workspace.warn_if_provider_settings_changed()
    end = end._replace(damage=end.damage or damage)

    # One transaction records the turn's cost and the next step, so a crash cannot count it twice.
    outcome: Failed | Parked | None = None
    pause = None
    with records.ledger.transaction():
        usage.record_turn(records, turn, transcript, end.ending)
        if transcript.usage.tokens and records.dispatch.turn <= _MOST_INTERRUPTIONS:
            job.context.availability.forget_refusal(job.task_settings.account)
        if transcript.warning:
            job.context.warn(job.context.clean(transcript.warning))
        try:
            pause = _record_next_step(job, runner, place, turn, end, began)
        except Failed as error:
            records.update(failure=error.failure)
            outcome = error
        except Parked as error:
            outcome = error
    if outcome:
        raise outcome
    if pause:
        _sit_out(job, pause)


def _follow(job: Job, runner: Runner, place: Place, turn: Turn) -> Transcript:
    """Read the turn's output until it ends. Meanwhile, record progress and take snapshots."""
    limits = job.run.settings.run
    snapshot_every, silence = parse_duration(limits.snapshot_every), parse_duration(limits.silence)
    longest_wait = min(snapshot_every, silence / 2, _LONGEST_WAIT)
    transcript = runner.transcript(turn)
    progress = usage.Progress(job.records, turn, None if runner.is_attended else silence)
    next_snapshot = time.monotonic() + snapshot_every
    idle = IdleWorker(job.records, place, turn, transcript)

    def next_wait() -> float:
        return min(longest_wait, idle.end_if_due() or longest_wait)

    with job.stop.on_stop(turn.watch.stop):
        for _ in turn.follow(transcript, job.context.masker, next_wait):
            progress.update(transcript)
            overrun = job.records.budget_overrun(transcript.usage.tokens)
            may_stop = not (idle.has_result or runner.is_attended)  # never under the user's hands
            if transcript.fatal or (overrun and may_stop):
                turn.watch.stop()
            if time.monotonic() >= next_snapshot:
                _try_snapshot(job, place)
                next_snapshot = time.monotonic() + snapshot_every
    return transcript


def _try_snapshot(job: Job, place: Place) -> None:
    """Take a snapshot in mid-turn. It may fail, since files come and go under a working agent."""
    try:
        mode_of(job).snapshot(job, place)
    except (AgentkitError, OSError) as error:
        with suppress(AgentkitError):  # on a full disk, the worker must still be followed
            message = f"a snapshot failed, and will be tried again: {error}"
            job.records.record_event("turn", "unsaved", message)


def _record_next_step(
    job: Job, runner: Runner, place: Place, turn: Turn, end: TurnEnd, began: float
) -> account_trouble.Pause | None:
    """Record the step that follows the turn, and return any pause that comes before it.

    Raises the reason why no step follows.
    """
    records, ending = job.records, end.ending
    if end.damage:
        raise Failed(end.damage)
    if ending is None or _is_machines_fault(place, turn, ending.failure):
        if not runner.is_attended:  # no limit has stopped a window
            records.require_budget()
        _repeat_turn(job)  # if the disk is still full, the next step pauses the run
        return None
    if ending.failure and ending.failure.kind is FailureClass.BUDGET and job.run.budget_usd:
        # The worker has spent its share. The next turn gets another, if any money is left.
        records.require_budget()
        records.update(step=Step.PREPARE)
        return None
    if ending.failure:
        return account_trouble.pause_after(records, _masked(job, ending.failure), began)

    job.context.availability.record_success(job.task_settings.account)
    messages = records.inbox.messages()
    delivered = tuple(message.number for message in messages if message.delivered)
    records.update(limited_since=None, was_rebased=False, lone_outages=0, says=None, told=delivered)
    if len(delivered) < len(messages):
        records.update(step=Step.PREPARE)
    elif runner.is_attended:  # the user ended the turn, so no report decides anything
        read_report.keep_summary(records, place)
        records.update(step=Step.LAND)
        if end.hold:
            records.update(resting=end.hold.as_resting_state())
            raise end.hold
    else:
        read_report.act_on_report(job, place, ending.text)
    return None


def _is_machines_fault(place: Place, turn: Turn, failure: Failure | None) -> bool:
    """Whether the worker failed on a full disk, or after its repository was moved."""
    if failure is None or failure.kind not in (FailureClass.CRASH, FailureClass.UNKNOWN):
        return False
    end = turn.watch.exit()
    if is_disk_full(place.path) or (end is not None and end.error == DISK_FULL):
        return True
    return _was_moved(place)


def _was_moved(place: Place) -> bool:
    return isinstance(place, Slot) and place.worktree.was_moved()


def _repeat_turn(job: Job) -> None:
    """Have a turn that was cut short taken again, unless that has happened too often."""
    count = job.dispatch.interruptions
    if not job.stop.is_set():  # a stop that the user asked for does not count
        count += 1
    if count > _MOST_INTERRUPTIONS:
        raise failed(FailureClass.CRASH, f"the worker was interrupted {count} times")
    job.records.update(step=Step.PREPARE, interruptions=count)


def _masked(job: Job, failure: Failure) -> Failure:
    """Mask a turn's failure. An ACP agent's crash is then described by its last lines."""
    failure = job.context.clean_failure(failure)
    if failure.kind is FailureClass.CRASH and isinstance(job.task_settings.provider, AcpProvider):
        return with_last_lines(failure)
    return failure


def _sit_out(job: Job, pause: account_trouble.Pause) -> None:
    job.records.record_event("turn", "retrying", pause.why)
    job.records.update_entry(action=f"waiting to try again: {pause.why}"[:200])
    job.stop.sleep(pause.seconds)
    job.records.update_entry(action=None)
