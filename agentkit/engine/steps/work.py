"""The second step: one turn of the worker, a snapshot, and what follows from how it ended."""

import time
from contextlib import nullcontext, suppress

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.states import WINDOW_CLOSED, Failure, FailureClass, TaskState
from agentkit.core.units import duration, seconds
from agentkit.engine.dispatch import isolation, last_snapshot, snapshots, usage
from agentkit.engine.dispatch.outcomes import Failed, Parked, failed, held
from agentkit.engine.job import Job
from agentkit.engine.modes import direct
from agentkit.engine.runners import acp, local, window
from agentkit.engine.steps import report
from agentkit.files import is_disk_full
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.hosts.window.turn import WindowTurn
from agentkit.ledger.records import Step
from agentkit.procs.records import DISK_FULL
from agentkit.providers.base import Ending, Transcript, Usage
from agentkit.providers.command import Command

_LONGEST_WAIT = 30.0
_MOST_INTERRUPTIONS = 20


def work(job: Job) -> None:
    turn = window.turn_in(job.records.folder, job.run, job.dispatch)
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
        local.launch(job, place, turn)
    if was_moved and not isinstance(job.terms.provider, Command):
        turn.watch.stop()  # an agent and its guard would keep using the old paths
    with place.with_worker() if isinstance(place, Slot) else nullcontext():
        transcript = _follow(job, place, turn)
    job.context.project.require_in_place()
    was_read = acp.after_turn(job, turn, transcript)
    damage = _collect(job, place)  # first, so that no failure can lose the work
    ending = turn.ending(transcript, window.time_limit(job, turn)) if was_read else None
    damage = (job.remote and job.remote.after_turn(turn)) or damage
    # What the turn cost and what comes next are one fact: a crash must not count it twice.
    outcome: Exception | None = None
    with job.context.ledger.transaction():
        usage.record_turn(job.records, turn, transcript, ending)
        if transcript.warning:
            job.context.warn(job.context.clean(transcript.warning))
        if isinstance(turn, WindowTurn):
            window.forget_lost_session(job, transcript, ending)
        elif ending and not ending.failure:
            local.notice_skipped_hook(job, turn)
        try:
            _conclude(job, place, turn, ending, damage)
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


def _follow(job: Job, place: Place, turn: Turn) -> Transcript:
    dispatch = job.dispatch
    transcript = job.terms.provider.transcript(
        Usage(dispatch.session_tokens, dispatch.session_cost), str(turn.folder)
    )
    if isinstance(turn, WindowTurn):
        transcript = window.transcript(job, turn)
    limits = job.run.settings.run
    every, silence = seconds(limits.snapshot_every), seconds(limits.silence)
    snapshot_at = time.monotonic() + every
    progress = usage.Progress(job.records, turn, None if isinstance(turn, WindowTurn) else silence)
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
    job: Job, place: Place, turn: Turn, ending: Ending | None, damage: Failure | None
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
        elif isinstance(turn, WindowTurn):
            _end_window_turn(job, place, turn)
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


def _end_window_turn(job: Job, place: Place, turn: WindowTurn) -> None:
    """The user has ended the turn, so a report decides nothing. Its summary is kept."""
    report.keep_summary(job, place)
    job.records.update(step=Step.LAND)
    if turn.was_closed:
        parked = held(WINDOW_CLOSED, "its window was closed, to check the work and land it")
        job.records.update(resting=parked.as_rest())
        raise parked
