"""A dispatch from its recorded step to its end. A first run and a recovery are the same code."""

import time
from collections.abc import Callable
from typing import TypeVar

from agentkit.core.errors import AgentkitError
from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.engine.dispatch import snapshots
from agentkit.engine.dispatch.outcomes import Failed, Parked, failed, held
from agentkit.engine.job import Job
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.run.terms import candidates
from agentkit.engine.steps import (
    children,
    finish,
    land,
    late_checks,
    prepare,
    reviewer,
    spawn_server,
    tests_first,
    work,
)
from agentkit.files import is_disk_full
from agentkit.git.checkout.target import InTheWay
from agentkit.hosts import shell
from agentkit.hosts.stopping import Stopped
from agentkit.ledger import transitions
from agentkit.ledger.records import SNAPSHOTS, Attempt, Step

_CONFLICT_RETRIES = 3
_TROUBLE = (AgentkitError, OSError)
_MAY_PASS = ("git-killed", "git-failed", "watcher-killed", "watcher-not-detached", "host-lost")
_PAUSES = (0.05, 0.5)
"""Before each further try of something that a process of agentkit's own has cut short."""

T = TypeVar("T")


def drive(job: Job) -> None:
    try:
        try:
            _advance(job)
        except Failed as outcome:
            job.context.project.require_in_place()  # after a move, no outcome can be trusted
            _fail(job, outcome.failure)
        except Parked as outcome:
            job.context.project.require_in_place()
            _park(job, outcome)
    finally:
        job.workspace.close()


def _advance(job: Job) -> None:
    """Take step after step. Whatever ends that early comes out as `Failed` or `Parked`."""
    try:
        with tests_first.held_while_red(job):
            _recover(job)
            while job.dispatch.step is not Step.ENDED:
                _persistently(job, _take_step)
    except Failed:
        if job.dispatch.failure or not _is_disk_full(job):
            raise
        raise _out_of_space(job) from None  # a check or a hook could hardly have passed
    except Stopped:
        # Its orders decide its state. If they were lifted meanwhile, it goes back in line.
        state = TaskState.INTERRUPTED if job.entry.origin else TaskState.WAITING
        raise Parked(state, None, "it was stopped, and its work is kept") from None
    except InTheWay as obstacle:
        raise _obstructed(job, obstacle.reason, obstacle.message) from None
    except _TROUBLE as error:
        raise _troubled(job, error) from error


def _take_step(job: Job) -> None:
    step = job.dispatch.step
    if step is Step.LAND:
        job.runner.close()
    # A live turn and a half-done landing are seen to their end first.
    if step is not Step.WORK and not job.dispatch.move:
        job.stop.check()
        if _is_disk_full(job):
            raise _out_of_space(job)
        late_checks.detect(job.records)
    if step is Step.PREPARE:
        _require_turn_wanted(job)
        prepare.prepare(job)
    elif step is Step.WORK:
        with spawn_server.serving(job, drive):
            work.work(job)
    elif job.run.mode.lands and not job.entry.origin:
        land.take_in_amendments(job)
        tests_first.require_tests_kept(job)
        reviewer.require(job, drive)
        land.land(job)
    else:
        finish.conclude(job)


def _require_turn_wanted(job: Job) -> None:
    """A message or a repair takes another turn with no new admission, so orders are read here."""
    entry = job.records.stored_entry()
    if entry.orders.paused:
        raise Parked(TaskState.WAITING, None, "it was paused before its next turn")
    if not entry.origin and is_ticked(job.run, entry, job.context.plan.read()):
        raise Parked(TaskState.WAITING, None, "it was ticked in the plan")


def _persistently(job: Job, action: Callable[[Job], T]) -> T:
    """Whatever can be done twice after a crash can also be tried again without one."""
    pauses = list(_PAUSES)
    while True:
        try:
            return action(job)
        except _TROUBLE as error:
            # What a broken transaction had changed was never recorded.
            job.records.reload_dispatch()
            job.records.entry = job.records.stored_entry()
            may_pass = isinstance(error, AgentkitError) and error.code in _MAY_PASS
            if not may_pass or not pauses or _is_disk_full(job):
                raise
            job.records.note("warning", "retrying", f"{job.task.id}: {error}; trying again")
        time.sleep(pauses.pop(0))


def _recover(job: Job) -> None:
    dispatch = job.dispatch
    if dispatch.base:  # it is chosen before a slot is claimed
        job.workspace.slot = job.context.pool.held_by(dispatch.id)
        if dispatch.step is not Step.WORK:
            shell.end_all(job.records.folder)
    if dispatch.failure:
        raise Failed(dispatch.failure)
    if rest := dispatch.resting:
        raise Parked(rest.state, rest.reason, rest.message)


def _obstructed(job: Job, reason: str, message: str) -> Parked:
    if job.dispatch.step is Step.LAND:
        return held(reason, message)
    return Parked(TaskState.INTERRUPTED, reason, message)


def _troubled(job: Job, error: AgentkitError | OSError) -> Exception:
    """The machine's fault, not the worker's: no attempt is spent on it where work is at stake."""
    if isinstance(error, OSError):
        error = AgentkitError.of(error)
    if error.code == "disk-full" or _is_disk_full(job):
        return _out_of_space(job)
    is_first = job.dispatch.step is Step.PREPARE and job.dispatch.turn == 0
    if is_first and not error.code.endswith("-killed") and error.code != "git-failed":
        return failed(FailureClass.WORKTREE, error.message, hint=error.hint)
    message = f"{error.message}; {error.hint}" if error.hint else error.message
    return Parked(TaskState.INTERRUPTED, error.code, message)


def _is_disk_full(job: Job) -> bool:
    folders = (job.repo.state, job.context.pool.root)
    return any(folder.is_dir() and is_disk_full(folder) for folder in folders)


def _out_of_space(job: Job) -> Parked:
    message = "the disk is full; free some space"
    job.context.pause(message)
    return Parked(TaskState.INTERRUPTED, "disk-full", message)


def _put_away(job: Job, *, keep_slot: bool = False) -> str | None:
    """Free the slot and name the ref with the work. If either fails, the work stays where it is."""
    try:
        children.end_all(job, drive)
        _persistently(job, lambda job: job.runner.close())
        if not keep_slot:
            _persistently(job, lambda job: job.workspace.release_slot())
        return _persistently(job, lambda job: snapshots.put_on_branch(job.records))
    except _TROUBLE as error:
        job.records.warn(f"its work could not be given a branch: {error}")
        return SNAPSHOTS + job.dispatch.id if job.dispatch.snapshot else None


def _park(job: Job, parked: Parked) -> None:
    # Where a step broke off, the slot may have the only copy of some work.
    # A question keeps its slot too, so that the answer finds the same session.
    is_mid_way = (
        job.dispatch.step is not Step.LAND
        and parked.state is TaskState.INTERRUPTED
        and parked.reason
    )
    pinned = is_mid_way or job.dispatch.step is Step.WORK or parked.state is TaskState.ASKING
    branch = _put_away(job, keep_slot=bool(pinned))
    with job.context.ledger.transaction():
        job.records.update(resting=None)
        if _has_mail(job, parked):
            job.records.update(step=Step.PREPARE)
            parked = Parked(TaskState.WAITING, "message", "its worker is to read a message")
        message = parked.message and job.context.clean(parked.message)
        outcome = (parked.state, parked.reason, message, branch)
        job.records.entry = transitions.park(job.context.ledger, job.entry, *outcome)


def _has_mail(job: Job, parked: Parked) -> bool:
    """A message that came as the task was coming to rest resumes it, as a later one would."""
    resumable = parked.state in (TaskState.HELD, TaskState.BLOCKED) or parked.reason == "message"
    return resumable and not job.dispatch.move and bool(job.records.inbox.queued())


def _bar_and_find_stand_in(job: Job, failure: Failure) -> bool:
    """An account that is refused is barred, so each of [run] fallback is tried once at most."""
    if failure.kind not in (FailureClass.AUTH, FailureClass.CONFIG) or job.entry.origin:
        return False
    availability = job.context.availability
    availability.bar(job.terms.account, failure)
    return any(availability.obstacle(account) is None for account in candidates(job.run, job.task))


def _fail(job: Job, failure: Failure) -> None:
    entry, dispatch = job.entry, job.dispatch
    failure = job.context.clean_failure(failure)
    job.records.update(failure=failure)
    is_conflict = failure.kind is FailureClass.CONFLICT
    spent, conflicts = entry.spent + (not is_conflict), entry.conflicts + is_conflict
    again = (
        entry.retry
        and failure.kind.retried
        and failure.kind is not FailureClass.RATE_LIMIT
        and (conflicts <= _CONFLICT_RETRIES if is_conflict else spent < job.terms.attempts)
    )
    if _bar_and_find_stand_in(job, failure) and entry.retry:
        again, spent = True, entry.spent
    branch = _put_away(job)
    attempt = Attempt(dispatch=dispatch.id, number=dispatch.attempt, failure=failure)
    with job.context.ledger.transaction():
        job.records.end()
        # A message that is still queued earns another attempt, as one sent a moment later would.
        is_mendable = failure.kind.retried and failure.kind is not FailureClass.RATE_LIMIT
        again = again or (is_mendable and not entry.origin and bool(job.records.inbox.queued()))
        job.records.entry = transitions.fail(
            job.context.ledger,
            job.entry,
            attempt,
            again=again,
            spent=spent,
            conflicts=conflicts,
            branch=branch,
        )
