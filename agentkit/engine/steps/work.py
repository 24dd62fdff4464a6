"""The second step: one turn of the worker, a snapshot, and what follows from how it ended."""

import time
from contextlib import nullcontext, suppress

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.core.units import duration, seconds
from agentkit.engine.dispatch import isolation, last_snapshot, snapshots, usage
from agentkit.engine.dispatch.outcomes import Failed, Parked, failed
from agentkit.engine.job import Job
from agentkit.engine.modes import direct
from agentkit.engine.runners import choose
from agentkit.engine.runners.runner import Runner
from agentkit.engine.steps import report
from agentkit.files import is_disk_full
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.ledger.records import Step
from agentkit.procs.records import DISK_FULL
from agentkit.providers.base import Ending, Transcript
from agentkit.providers.command import Command

_LONGEST_WAIT = 30.0
_MOST_INTERRUPTIONS = 20


def work(job: Job) -> None:
    runner = choose.for_turn(job.workspace, job.runner)
    turn = runner.current_turn()
    place = job.workspace.place
    if place is None:
        # The repository was moved or copied without the slot. The last snapshot is what there is.
        turn.watch.stop()
        job.records.update(step=Step.PREPARE)
        return
    was_moved = _was_moved(place)
    if not turn.watch.started and (job.workspace.was_mirror or was_moved):
        job.records.update(step=Step.PREPARE)
        return
    if not turn.watch.started:
        is_reply = bool(job.entry.answers or job.records.inbox.messages())
        job.context.user_work.before_turn(again=is_reply)
        runner.start(place, turn)
    if was_moved and not isinstance(job.terms.provider, Command):
        turn.watch.stop()  # an agent and its guard would keep using the old paths
    with place.with_worker() if isinstance(place, Slot) else nullcontext():
        transcript = _follow(job, runner, place, turn)
    job.context.project.require_in_place()
    try:
        end = runner.after_turn(turn, transcript)
    finally:
        damage = _collect(job, place)  # so that no failure can lose the work
    ending, damage = end.ending, end.damage or damage
    # What the turn cost and what comes next are one fact: a crash must not count it twice.
    outcome: Exception | None = None
    with job.context.ledger.transaction():
        usage.record_turn(job.records, turn, transcript, ending)
        if transcript.warning:
            job.context.warn(job.context.clean(transcript.warning))
        try:
            _conclude(job, runner, place, turn, ending, damage, end.hold)
        except Failed as error:
            job.records.update(failure=error.failure)
            outcome = error
        except Parked as error:
            outcome = error
    if outcome:
        raise outcome


def _collect(job: Job, place: Place) -> Failure | None:
    if not isinstance(place, Slot):
        return direct.collect(job)
    unfit = last_snapshot.collect(job.records, place)
    return isolation.inspect_turn(job.records, place) or unfit


def _follow(job: Job, runner: Runner, place: Place, turn: Turn) -> Transcript:
    transcript = runner.transcript(turn)
    limits = job.run.settings.run
    every, silence = seconds(limits.snapshot_every), seconds(limits.silence)
    snapshot_at = time.monotonic() + every
    progress = usage.Progress(job.records, turn, None if runner.is_attended else silence)
    with job.stop.calls(turn.watch.stop):
        for _ in turn.follow(
            transcript, job.context.masker, min(every, silence / 2, _LONGEST_WAIT)
        ):
            progress.update(transcript)
            if transcript.fatal or job.records.budget_overrun(transcript.usage.tokens):
                turn.watch.stop()
            if time.monotonic() >= snapshot_at:
                _snapshot_if_possible(job, place)
                snapshot_at = time.monotonic() + every
    return transcript


def _snapshot_if_possible(job: Job, place: Place) -> None:
    """Files come and go under a working agent, so one of these may fail. The last may not."""
    try:
        if not isinstance(place, Slot):
            direct.snapshot(job)
        elif place.worktree.git_dir():
            snapshots.take_snapshot(job.records, place)
    except (AgentkitError, OSError) as error:
        with suppress(AgentkitError):  # on a full disk, the worker must still be followed
            job.records.note(
                "turn", "unsaved", f"a snapshot failed, and will be tried again: {error}"
            )


def _conclude(
    job: Job,
    runner: Runner,
    place: Place,
    turn: Turn,
    ending: Ending | None,
    damage: Failure | None,
    hold: Parked | None,
) -> None:
    """Record the next step, or raise the reason why there is none."""
    if damage:
        raise Failed(damage)
    if ending is None:
        _interrupted(job)
    elif ending.failure and _is_no_fault_of_the_worker(place, turn, ending.failure):
        _interrupted(job)  # if the disk is still full, the next step pauses the run
    elif ending.failure and ending.failure.kind is FailureClass.RATE_LIMIT:
        _wait_for_limit(job, ending.failure)
    elif ending.failure:
        raise Failed(ending.failure)
    else:
        job.context.availability.served(job.terms.account)
        messages = job.records.inbox.messages()
        job.records.update(
            limited_since=None, says=None, told=tuple(m.number for m in messages if m.delivered)
        )
        if not all(message.delivered for message in messages):
            job.records.update(step=Step.PREPARE)
        elif runner.is_attended:
            _end_window_turn(job, place, hold)
        else:
            report.act_on_report(job, place, ending.text)


def _is_no_fault_of_the_worker(place: Place, turn: Turn, failure: Failure) -> bool:
    """Whether the worker failed on a full disk, or after its repository was moved."""
    if failure.kind not in (FailureClass.CRASH, FailureClass.UNKNOWN):
        return False
    end = turn.watch.exit()
    if is_disk_full(place.path) or (end is not None and end.error == DISK_FULL):
        return True
    return _was_moved(place)


def _was_moved(place: Place) -> bool:
    return isinstance(place, Slot) and place.worktree.was_moved()


def _interrupted(job: Job) -> None:
    if overrun := job.records.budget_overrun():
        raise Failed(overrun)
    count = job.dispatch.interruptions + (not job.stop.is_set())
    if count > _MOST_INTERRUPTIONS:
        raise failed(FailureClass.CRASH, f"the worker was cut short {count} times")
    job.records.update(step=Step.PREPARE, interruptions=count)


def _wait_for_limit(job: Job, failure: Failure) -> None:
    until = job.context.availability.cool_down(job.terms.account, failure.retry_at)
    since = job.dispatch.limited_since or time.time()
    most = seconds(job.run.settings.run.max_wait)
    if until - since > most:
        message = f"the limit lasts past [run] max_wait ({duration(most)}): {failure.message}"
        raise Failed(replace(failure, message=message))
    job.records.update(step=Step.PREPARE, limited_since=since)
    raise Parked(TaskState.WAITING, "rate-limit", failure.message)


def _end_window_turn(job: Job, place: Place, parked: Parked | None) -> None:
    """The user has ended the turn, so a report decides nothing. Its summary is kept."""
    report.keep_summary(job, place)
    job.records.update(step=Step.LAND)
    if parked:
        job.records.update(resting=parked.as_rest())
        raise parked
