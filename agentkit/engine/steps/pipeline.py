"""Take a dispatch through its steps: prepare, work, then check and land.

Each step is recorded before it starts and is safe to repeat, so resuming after a crash runs the
same code as starting.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from agentkit.core.errors import AgentkitError
from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.engine.dispatch import denied, snapshots
from agentkit.engine.dispatch.outcomes import Failed, Parked, failed, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.race import races
from agentkit.engine.steps import (
    account_trouble,
    children,
    finish,
    land,
    late_checks,
    orders,
    prepare,
    reviewer,
    shared_files,
    spawn_server,
    tests_first,
    work,
)
from agentkit.engine.steps.race import deciding, entrant, race
from agentkit.files import is_disk_full
from agentkit.git.checkout.target import CheckoutBlocked
from agentkit.hosts import shell
from agentkit.hosts.stopping import Stopped
from agentkit.ledger import transitions
from agentkit.ledger.records import SNAPSHOT_REFS, FailedAttempt, Step

_CONFLICT_RETRIES = 3
_MACHINE_ERRORS = (AgentkitError, OSError)
_TRANSIENT = ("git-killed", "git-failed", "watcher-killed", "watcher-not-detached", "host-lost")
_RETRY_PAUSES = (0.05, 0.5)
"""The seconds to wait before each further try after a transient error."""

T = TypeVar("T")


def drive(job: Job) -> None:
    """Run the dispatch until it ends, fails or must wait, and record which of those happened."""
    try:
        _take_steps(job)
    except Failed as outcome:
        job.context.project.require_in_place()  # no outcome counts if the repository has moved
        _record_failure(job, outcome.failure)
    except Parked as outcome:
        job.context.project.require_in_place()
        _record_parked(job, outcome)
    finally:
        job.workspace.close()


def _take_steps(job: Job) -> None:
    """Take the remaining steps. Whatever ends them early is raised as `Failed` or `Parked`.

    Free space is measured after the failure. So a command that fails on a full disk still spends
    an attempt if there is room again by the time that it exits.
    """
    try:
        with tests_first.hold_on_expected_failure(job):
            _recover(job)
            while job.dispatch.step is not Step.ENDED:
                _with_retries(job.records, lambda: _take_step(job))
    except Failed:
        if job.dispatch.failure or not _is_disk_full(job.context):
            raise
        raise _pause_for_full_disk(job.context) from None  # no check or hook could have passed
    except Stopped:
        # The task's orders decide its state. If they were lifted meanwhile, it goes back in line.
        state = TaskState.INTERRUPTED if job.entry.origin else TaskState.WAITING
        raise Parked(state, None, "the task was stopped, and its work is saved") from None
    except CheckoutBlocked as obstacle:
        if job.dispatch.step is Step.LAND:
            raise held(obstacle.reason, obstacle.message) from None
        raise Parked(TaskState.INTERRUPTED, obstacle.reason, obstacle.message) from None
    except _MACHINE_ERRORS as error:
        raise _outcome_of_error(job.records, error) from error


def _take_step(job: Job) -> None:
    step = job.dispatch.step
    # This comes before any stop, since an earlier supervisor's entrants may be running.
    if job.dispatch.lineup:
        race.run_race(job, drive)
        return
    if step is Step.LAND:
        job.workspace.stop_resident_agent()
    # A running turn and a half-done landing are completed before anything can stop them.
    if step is not Step.WORK and not job.dispatch.move:
        job.stop.check()
        if _is_disk_full(job.context):
            raise _pause_for_full_disk(job.context)
        late_checks.detect(job.records)
    if step is Step.PREPARE:
        orders.require_not_paused_or_ticked(job.records)
        prepare.prepare(job)
    elif step is Step.WORK:
        with spawn_server.serving(job, drive):
            work.work(job)
    elif job.entry.entrant:
        entrant.qualify(job)
    elif job.records.lands:
        land.take_users_amendments(job.records)
        entrant.record_diffstat(job.records)
        tests_first.require_tests_kept(job.records)
        reviewer.require_approval(job, drive)
        shared_files.wait_for_retries(job.records)
        land.land(job, drive)
    else:
        finish.finish(job)


def _recover(job: Job) -> None:
    """Pick up what an earlier supervisor left: the slot, its commands, and a recorded outcome."""
    dispatch = job.dispatch
    if dispatch.base:  # the base is chosen before a slot is claimed
        job.workspace.slot = job.context.pool.held_by(dispatch.id)
        if dispatch.step is not Step.WORK:
            shell.stop_leftovers(job.records.folder)
    if dispatch.failure:
        raise Failed(dispatch.failure)
    if dispatch.resting:
        raise Parked.from_resting_state(dispatch.resting)


def _with_retries(records: Records, action: Callable[[], T]) -> T:
    """Run an action that is safe to repeat, and try it again after a transient error."""
    pauses = list(_RETRY_PAUSES)
    while True:
        try:
            return action()
        except _MACHINE_ERRORS as error:
            # The copies in memory may have changes from a transaction that was rolled back.
            records.reload_dispatch()
            records.entry = records.stored_entry()
            is_transient = isinstance(error, AgentkitError) and error.code in _TRANSIENT
            if not is_transient or not pauses or _is_disk_full(records.context):
                raise
            records.record_event("warning", "retrying", f"{records.task.id}: {error}; trying again")
        time.sleep(pauses.pop(0))


def _outcome_of_error(records: Records, error: AgentkitError | OSError) -> Failed | Parked:
    """Return the outcome for a fault of the machine. Once there is work, that costs no attempt."""
    if isinstance(error, OSError):
        error = AgentkitError.of(error)
    if error.code == "disk-full" or _is_disk_full(records.context):
        return _pause_for_full_disk(records.context)
    is_before_first_turn = records.dispatch.step is Step.PREPARE and records.dispatch.turn == 0
    is_before_first_turn = is_before_first_turn and not records.entry.is_racing
    if is_before_first_turn and not error.code.endswith("-killed") and error.code != "git-failed":
        return failed(FailureClass.WORKTREE, error.message, hint=error.hint)
    message = f"{error.message}; {error.hint}" if error.hint else error.message
    return Parked(TaskState.INTERRUPTED, error.code, message)


def _is_disk_full(context: RunContext) -> bool:
    folders = (context.repo.state, context.pool.root)
    return any(folder.is_dir() and is_disk_full(folder) for folder in folders)


def _pause_for_full_disk(context: RunContext) -> Parked:
    message = "the disk is full; free some space"
    context.pause(message)
    return Parked(TaskState.INTERRUPTED, "disk-full", message)


def _save_work_and_free_slot(job: Job, *, keep_slot: bool = False) -> str | None:
    """End the dispatch's processes, free its slot, and return the ref that has its work.

    If any of that fails, the work stays where it is.
    """
    records = job.records
    try:
        children.cancel_children(records, drive)
        _with_retries(records, job.workspace.stop_resident_agent)
        if not keep_slot:
            _with_retries(records, job.workspace.release_slot)
        _with_retries(records, lambda: entrant.record_diffstat(records))
        return _with_retries(records, lambda: snapshots.put_on_branch(records))
    except _MACHINE_ERRORS as error:
        records.warn(f"the work could not be saved on a branch: {error}")
        return SNAPSHOT_REFS + records.dispatch.id if records.dispatch.snapshot else None


def _record_parked(job: Job, parked: Parked) -> None:
    records = job.records
    branch = _save_work_and_free_slot(job, keep_slot=_needs_its_slot(job.dispatch.step, parked))
    with records.ledger.transaction():
        records.update(resting=None)
        if _is_resumed_by_message(records, parked):
            records.update(step=Step.PREPARE)
            parked = Parked(TaskState.WAITING, "message", "the worker has a new message to read")
        message = parked.message and job.context.clean(parked.message)
        records.entry = transitions.park(
            records.ledger, records.entry, parked.state, parked.reason, message, branch
        )


def _needs_its_slot(step: Step, parked: Parked) -> bool:
    if parked.state is TaskState.ASKING:  # so that the answer finds the same session
        return True
    # If a step broke off, the slot may have the only copy of some work.
    broke_off = parked.state is TaskState.INTERRUPTED and bool(parked.reason)
    return step is Step.WORK or (broke_off and step is not Step.LAND)


def _is_resumed_by_message(records: Records, parked: Parked) -> bool:
    """Whether a message came just as the task stopped. It resumes the task, like a later one."""
    resumable = parked.state in (TaskState.HELD, TaskState.BLOCKED) or parked.reason == "message"
    return resumable and not records.dispatch.move and bool(records.inbox.queued())


def _record_failure(job: Job, failure: Failure) -> None:
    """End the dispatch as failed, and decide whether the task gets another attempt."""
    failure = job.context.clean_failure(denied.explain(job.workspace, failure))
    records, entry, dispatch = job.records, job.entry, job.dispatch
    records.update(failure=failure)
    if _switch_to_runner_up(job, failure):
        return
    spent, conflicts = entry.spent, entry.conflicts
    if failure.kind is FailureClass.CONFLICT:
        conflicts += 1
        has_attempts_left = conflicts <= _CONFLICT_RETRIES
    else:
        spent += 1
        has_attempts_left = spent < job.task_settings.attempts
    is_fixable = failure.kind.retried and not failure.is_lasting
    again = entry.retry and is_fixable and has_attempts_left and not entry.entrant
    if _switch_to_fallback(records, failure) and entry.retry:
        again, spent = True, entry.spent
    branch = _save_work_and_free_slot(job)
    others = races.failures_of_others(records.ledger, entry, dispatch)
    with records.ledger.transaction():
        records.entry = races.close(records.ledger, records.entry)
        records.end()
        if is_fixable and not entry.origin and records.inbox.queued():
            again = True  # a waiting message earns an attempt, as one sent a moment later would
        attempt = FailedAttempt(
            dispatch=dispatch.id,
            number=dispatch.attempt,
            failure=failure,
            others=others,
            is_retried=again,
        )
        records.entry = transitions.fail(
            records.ledger,
            records.entry,
            attempt,
            again=again,
            spent=spent,
            conflicts=conflicts,
            branch=branch,
        )


def _switch_to_runner_up(job: Job, failure: Failure) -> bool:
    """Put the next best entrant in place of a winner that has failed. Returns if there was one."""
    records = job.records
    if deciding.runner_up(records, failure) is None:
        return False
    with suppress(*_MACHINE_ERRORS):  # the next run frees the slot of an ended dispatch
        job.workspace.release_slot()
    with records.ledger.transaction():  # a cancel of that entrant comes before this, or is refused
        runner_up = deciding.runner_up(records, failure)
        if runner_up:
            records.entry = races.choose(records.ledger, records.entry, runner_up)
    return runner_up is not None


def _switch_to_fallback(records: Records, failure: Failure) -> bool:
    """Bar an account that the provider refused, and return whether another can take the task.

    Barring it means that each account in `[run] fallback` is tried once at most.
    """
    if failure.kind not in (FailureClass.AUTH, FailureClass.CONFIG) or records.entry.origin:
        return False
    records.context.availability.disable(records.task_settings.account, failure)
    return account_trouble.has_account_to_wait_for(records)
