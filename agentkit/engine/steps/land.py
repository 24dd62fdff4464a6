"""Commit the checked tree with its envelopes, and move the target branch to that commit."""

import time

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.states import NO_LAND, PARENT_HELD, TaskState
from agentkit.engine.dispatch import (
    confidential,
    denied,
    envelope_files,
    formatters,
    held_tests,
    isolation,
    repo_hooks,
    snapshots,
    unchanged,
)
from agentkit.engine.dispatch.held_dependencies import still_held, waits_for
from agentkit.engine.dispatch.outcomes import Failed, Parked, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.plan.plan_moves import is_same_plan
from agentkit.engine.plan.ticks import Tick
from agentkit.engine.run.race import races
from agentkit.engine.steps import check, children, needed_tests, old_judge, orders, reviewer
from agentkit.engine.steps.check import Passed
from agentkit.engine.steps.train_car import NeedsRerun, TrainCar
from agentkit.envelopes.read import read_landed_task
from agentkit.git import history, trees
from agentkit.git.checkout.target import CheckoutBlocked, TargetMoved
from agentkit.hosts.stopping import Stopped
from agentkit.ledger import transitions
from agentkit.ledger.records import OldJudgeFailure, Step, TargetMove

_MOST_RACES = 3


class _NeedsApproval(Exception):
    """The work passes only by its own edits to the tests, and nobody has accepted them yet."""

    def __init__(self, result: OldJudgeFailure) -> None:
        super().__init__(result.failure.message)
        self.result = result


def take_users_amendments(records: Records) -> None:
    """Add what the user has committed on the work's branch, so that it is checked and lands too."""
    if not records.dispatch.branch or records.dispatch.move:
        return
    result = records.dispatch.current_old_judge
    snapshots.take_users_commits(records, records.context.target.tip())
    if result and result.changed.accepted_by == "user":
        records.update(old_judge=replace(result, snapshot=records.dispatch.snapshot))


def land(job: Job, drive: children.Drive) -> None:
    """Check the work on the merge train, and land it when it is first in line.

    If `dispatch.move` is set, a crash cut a landing short. That landing is completed first.
    After a review of the task's edits to the tests, this returns with the step still to be taken.
    """
    try:
        _check_and_land(job)
    except _NeedsApproval as needed:  # it has left the train, so no task waits for the reviewer
        reviewer.require_tests_approved(job, drive, needed.result)


def _check_and_land(job: Job) -> None:
    records = job.records
    if not check.needs_slot(records):
        job.workspace.release_slot()
    records.entry = transitions.check(records.ledger, records.entry)
    job.context.wake()  # the turn is over, so another task can start
    if records.dispatch.move:
        orders.require_no_unread_messages(records)
    else:
        _require_ready_for_train(job)
    with TrainCar(job) as car:
        try:
            _land_when_first(job, car)
        except NeedsRerun as failure:
            car.rerun_and_rejoin(failure.tip)
            _land_when_first(job, car)


def _land_when_first(job: Job, car: TrainCar) -> None:
    records = job.records
    car.wait_until_first()
    if records.entry.approved and not records.dispatch.move:
        orders.require_run_not_paused(records)
    # Other runs wait while the first in line is checked and lands, so none loses a race.
    with job.workspace.lock_target():
        commit = _commit_of_interrupted_landing(records) or _check_and_move(job, car)
        record_landing(job, commit)
        car.leave_as_landed(commit)


def _require_ready_for_train(job: Job) -> None:
    """Raise if the work must not land now. Work that is only to be held is checked first."""
    records = job.records
    if records.entry.orders.holds_work:
        raise _hold_unlanded(job, _check_without_queueing(job))
    orders.require_no_unread_messages(records)
    orders.require_landing_allowed(records)
    if still_held(records) and not records.entry.orders.released:
        _hand_over_test_edits(job, _check_without_queueing(job))
    if parents := still_held(records):
        raise held(PARENT_HELD, waits_for(parents[0]))
    # A failure on the train would waste the checks of all tasks behind it.
    if held_tests.is_likely_red(records):
        _check_without_queueing(job)


def _hand_over_test_edits(job: Job, passed: Passed) -> None:
    if passed.test_edits:
        with job.workspace.lock_target():
            held_tests.hand_over(job.records, passed.test_edits)


def _hold_unlanded(job: Job, passed: Passed) -> Parked:
    _hand_over_test_edits(job, passed)
    how = "the task passed with no changes" if job.entry.unchanged else "the task passed"
    return held(NO_LAND, f"{how}, and is held because you asked not to land it")


def _check_without_queueing(job: Job) -> Passed:
    with job.context.queue.check_without_landing(job.stop):
        passed = check.check(job, _tip_to_check_on(job.records))
    _require_test_edits_accepted(job.records, passed)
    return passed


def _require_test_edits_accepted(records: Records, passed: Passed) -> None:
    old_judge.record(records, passed.old_judge)
    if passed.old_judge and not passed.old_judge.changed.accepted_by:
        raise _NeedsApproval(passed.old_judge)


def _tip_to_check_on(records: Records) -> str:
    """Return the target's tip. Raises if a message waits, or if the task may not land there."""
    orders.require_no_unread_messages(records)
    tip = records.context.target.tip()
    if records.dispatch.expect_fail or records.dispatch.red:
        records.note_checked_on(tip)
    isolation.require_clean_target(records, tip)
    _require_not_landed_by_others(records, tip)
    return tip


def _require_not_landed_by_others(records: Records, tip: str) -> None:
    """End the task as done if another dispatch of it has reached the target, as by a pull."""
    if not records.run.plan:
        return
    for dispatch_id in list(records.context.target_guard.foreign_dispatches):
        file = trees.read_file(records.repo, tip, _result_path(dispatch_id))
        landed = read_landed_task(file.content) if file else None
        if landed is None or landed.key != records.task.key:
            continue
        if any(is_same_plan(landed.plan, path) for path in records.context.plan.location.paths):
            records.update(stale=True)
            raise Parked(
                TaskState.DONE,
                "stale",
                f"another attempt, {dispatch_id}, has already landed this task",
            )


def _check_and_move(job: Job, car: TrainCar) -> str:
    """Land the work on the target's tip, and return the commit. Checks again if the tip moves."""
    records = job.records
    for _ in range(_MOST_RACES):
        passed = car.result_on(_tip_to_check_on(records))
        job.stop.check()
        orders.require_task_unchanged(records)
        _require_test_edits_accepted(records, passed)
        held_tests.hand_over(records, passed.test_edits)
        try:
            commit = _commit_and_move(records, passed)
        except TargetMoved:
            records.update(move=None)
            records.record_event("check", "stale", f"{job.run.target} moved; checking again")
        except CheckoutBlocked:
            records.update(move=None)
            raise
        else:
            job.context.target_guard.vetted_tip = commit
            _run_post_commit_hook(job, commit)
            return commit
    raise held(
        "lost-races",
        f"{job.run.target} got new commits during the task's checks, {_MOST_RACES} times in a row",
    )


def _commit_and_move(records: Records, passed: Passed) -> str:
    repo, target, tick = records.repo, records.context.target, _tick(records)
    checkout = target.checkout()
    ticks_in_place = tick.is_in_place(checkout)
    envelopes = envelope_files.for_commit(records, passed.inspection, passed.parent)
    files = {path: trees.File(content) for path, content in envelopes.items()}
    files |= formatters.for_commit(records, passed.tree)
    tree = trees.with_files(repo, passed.tree, files)
    if not ticks_in_place:
        tree = tick.in_tree(tree)
    settings = records.context.hooks.commit_settings
    commit = trees.users_commit(repo, tree, passed.parent, passed.message, settings)
    with records.ledger.transaction():  # after this, `pause` and `cancel` cannot stop the landing
        orders.require_no_unread_messages(records)
        orders.require_landing_allowed(records)
        if not needed_tests.may_still_land(records, passed.included_tests):
            raise TargetMoved
        records.ledger.store.require_in_place()
        records.update(
            move=TargetMove(parent=passed.parent, commit=commit, tick_in_place=ticks_in_place)
        )
    records.context.target_guard.expect_landing(commit, passed.parent)
    try:
        target.move(passed.parent, commit, checkout, records.run.plan)
    except CheckoutBlocked:
        if not ticks_in_place and tick.is_in_place(checkout):
            raise TargetMoved from None  # the user began to edit the plan just now
        raise
    return commit


def _tick(records: Records) -> Tick:
    if not (records.task.source and records.dispatch.summary):
        return records.tick
    summary = confidential.public_summary(records, records.dispatch.summary)
    return records.tick._replace(summary=records.context.clean(summary))


def _run_post_commit_hook(job: Job, commit: str) -> None:
    """Run the post-commit hook. As with `git commit`, its failure does not undo the commit."""
    if not job.context.hooks.commands["post-commit"]:
        return
    try:
        slot = job.workspace.reset_slot(commit)
        ran = repo_hooks.run_hook(job.workspace, slot, "post-commit", at=commit)
    except Stopped:
        return
    except (Failed, AgentkitError) as error:
        job.records.warn(f"the post-commit hook could not run: {error}")
        return
    if ran.code:
        denial = denied.in_hook(job.workspace, ran.output)
        cause = f": {denial.what}; {denial.fix}" if denial else ""
        job.records.warn(f"the post-commit hook {ran.how}{cause}")


def _commit_of_interrupted_landing(records: Records) -> str | None:
    """Return the commit of a landing that a crash cut short, if it reached the target.

    If it did not, taking the target's lock has already undone whatever it changed.
    """
    move = records.dispatch.move
    if move is None:
        return None
    tip = records.context.target.tip()
    if records.repo.contains(tip, move.commit):
        return move.commit
    rewritten = history.commit_adding(records.repo, tip, _result_path(records.dispatch.id))
    if rewritten:
        return rewritten.id
    records.update(move=None)
    return None


def record_landing(job: Job, commit: str) -> None:
    """Delete the work's refs, and mark the task as landed. Safe to repeat."""
    records, ledger, move = job.records, job.records.ledger, job.dispatch.move
    if move and move.tick_in_place:
        checkout = job.context.target.checkout()
        if checkout:
            _tick(records).in_place(checkout)
    if records.entry.approved:
        job.context.hooks.accept_changes()
    job.workspace.release_slot()
    snapshots.delete_refs(job.repo, map(ledger.dispatch, records.entry.dispatches))
    snapshots.delete_branches(job.repo, map(ledger.dispatch, records.entry.nested))
    snapshots.delete_branches(job.repo, races.entrant_dispatches(ledger, records.entry))
    with ledger.transaction():
        records.update(step=Step.ENDED, commit=commit, ended=time.time())
        message = unchanged.MESSAGE if records.entry.unchanged else None
        records.entry = transitions.land(ledger, records.entry, commit, message)
    job.context.history.landed.append(records.entry)


def _result_path(dispatch_id: str) -> str:
    return f"{layout.ENVELOPES}/{dispatch_id}.result.json"
