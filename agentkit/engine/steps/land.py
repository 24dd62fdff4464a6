"""The last step: check the merged tree, commit it with its envelopes, and move the target."""

import time

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import may_start
from agentkit.core.states import NO_LAND, TICKED_BEFORE_LANDING, TaskState
from agentkit.engine.dispatch import (
    envelope_files,
    formatters,
    held_tests,
    isolation,
    repo_hooks,
    snapshots,
)
from agentkit.engine.dispatch.outcomes import Failed, Parked, held
from agentkit.engine.gates import unchanged
from agentkit.engine.job import Job
from agentkit.engine.plan.plan_moves import is_same_plan
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.steps import check, needed_tests
from agentkit.engine.steps.check import Passed
from agentkit.engine.steps.train_car import Ride
from agentkit.envelopes.read import landed_task
from agentkit.git import history, trees
from agentkit.git.checkout.target import InTheWay, Raced
from agentkit.hosts.stopping import Stopped
from agentkit.ledger import transitions
from agentkit.ledger.records import Move, Step

_RACES = 3


def take_in_amendments(job: Job) -> None:
    """What the user has committed on the work's branch is judged, and lands, with it."""
    if job.dispatch.branch and not job.dispatch.move:
        ledger, tip = job.context.ledger, job.context.target.tip()
        job.records.dispatch = snapshots.with_users_commits(job.repo, ledger, job.dispatch, tip)


def land(job: Job) -> None:
    context = job.context
    if not check.needs_slot(job):
        job.workspace.release_slot()
    job.records.entry = transitions.check(context.ledger, job.entry)
    context.wake()  # the turn is over, so another task can have its job
    if job.entry.orders.holds_work and not job.dispatch.move:
        raise _held_unlanded(job, _check_aside(job))
    yield_to_messages(job)
    if not job.dispatch.move:
        _yield_to_orders(job)
    if job.records.held_parents and not job.dispatch.move:
        raise held(
            "parent-held", f"it waits for {job.records.held_parents[0].task.id}, which is held"
        )
    if held_tests.is_likely_red(job.records) and not job.dispatch.move:
        _check_aside(job)  # on the train, the checks of all tasks behind it would be wasted
    with Ride(job) as ride:
        ride.to_the_front()
        if job.entry.approved and not job.dispatch.move:
            _yield_to_a_paused_run(job)
        # Other runs wait while the first in line is checked and lands, so none loses a race.
        with job.workspace.lock_target():
            commit = settle_earlier_move(job) or _check_and_move(job, ride)
            finish(job, commit)
            ride.landed(commit)


def _held_unlanded(job: Job, passed: Passed) -> Parked:
    if passed.edits:
        with job.workspace.lock_target():
            held_tests.hand_over(job.records, passed.edits)
    how = "it passed unchanged" if job.entry.unchanged else "it passed"
    return held(NO_LAND, f"{how}, and was not landed as you asked")


def _check_aside(job: Job) -> Passed:
    with job.context.queue.aside(job.stop):
        tip = _sound_tip(job)
        try:
            return check.check(job, tip)
        except Failed as outcome:
            check.doubt_the_check(job, tip, outcome.failure)
            raise


def _sound_tip(job: Job) -> str:
    yield_to_messages(job)
    tip = job.context.target.tip()
    if job.dispatch.expect_fail or job.dispatch.red:
        job.records.note_checked_on(tip)
    isolation.require_clean_target(job.records, tip)
    _require_still_wanted(job, tip)
    return tip


def _require_still_wanted(job: Job, tip: str) -> None:
    """The last fence against landing twice: a pull, say, has brought the same task."""
    for dispatch in list(job.context.target_guard.foreign_dispatches) if job.run.plan else ():
        file = trees.read_file(job.repo, tip, f"{layout.ENVELOPES}/{dispatch}.result.json")
        found = landed_task(file.content) if file else None
        paths = job.context.plan.location.paths
        if found and found.key == job.task.key and any(is_same_plan(found.plan, p) for p in paths):
            job.records.update(stale=True)
            raise Parked(TaskState.DONE, "stale", f"{dispatch} has landed this task meanwhile")


def _check_and_move(job: Job, ride: Ride) -> str:
    for _ in range(_RACES):
        passed = ride.passed_on(_sound_tip(job))
        job.stop.check()
        _require_same_task(job)
        held_tests.hand_over(job.records, passed.edits)
        try:
            commit = _commit_and_move(job, passed)
        except Raced:
            job.records.update(move=None)
            job.records.note("check", "stale", f"{job.run.target} moved; checking again")
        except InTheWay:
            job.records.update(move=None)
            raise
        else:
            job.context.target_guard.record_landing(commit, passed.parent)
            _run_post_commit_hook(job, commit)
            return commit
    raise held("lost-races", f"{job.run.target} moved during its checks {_RACES} times")


def _commit_and_move(job: Job, passed: Passed) -> str:
    target, tick = job.context.target, job.records.tick
    checkout = target.checkout()
    in_place = tick.is_in_place(checkout)
    envelopes = envelope_files.for_commit(job.records, passed.inspection, passed.parent)
    files = {path: trees.File(content) for path, content in envelopes.items()}
    files |= formatters.for_commit(job.records, passed.tree)
    if not in_place:
        files |= tick.for_commit(passed.tree)
    tree = trees.edited(job.repo, passed.tree, files)
    commit = trees.users_commit(
        job.repo, tree, passed.parent, passed.message, job.context.hooks.commit_settings
    )
    with job.context.ledger.transaction():  # a command comes before this, or is too late
        yield_to_messages(job)
        _yield_to_orders(job)
        if not needed_tests.may_still_land(job.records, passed.along):
            raise Raced
        job.context.ledger.store.require_in_place()
        job.records.update(move=Move(parent=passed.parent, commit=commit, tick_in_place=in_place))
    try:
        target.move(passed.parent, commit, checkout, job.run.plan)
    except InTheWay:
        if not in_place and tick.is_in_place(checkout):
            raise Raced from None  # the user began to edit the plan just now
        raise
    return commit


def _run_post_commit_hook(job: Job, commit: str) -> None:
    """The task has landed, so as with `git commit`, nothing that goes wrong here undoes that."""
    if not job.context.hooks.commands["post-commit"]:
        return
    try:
        slot = job.workspace.claim_slot()
        job.workspace.reset_slot(commit)
        ran = repo_hooks.run_hook(job.workspace, slot, "post-commit", at=commit)
    except Stopped:
        return
    except (Failed, AgentkitError) as error:
        job.records.warn(f"the post-commit hook could not run: {error}")
        return
    if ran.code:
        job.records.warn(f"the post-commit hook {ran.how}")


def _require_same_task(job: Job) -> None:
    """What was done may not be what the plan now asks for. `land` says that it will do."""
    reading = job.context.plan.read()
    if reading is None:
        return
    task, written = job.task, reading.written.get(job.task.key)
    if is_ticked(job.run, job.context.ledger.entry(job.run.id, task.id), reading):
        raise held("task-changed", TICKED_BEFORE_LANDING)
    if job.entry.approved:
        return
    lineage = next((t.lineage for t in reading.runnable if t.key == task.key), task.lineage)
    if written is None or (written.text, lineage) != (task.text, task.lineage):
        raise held("task-changed", "its text in the plan changed, or went, while it ran")
    if written.optional and not task.optional:
        raise held("task-changed", "it was cancelled or deferred in the plan while it ran")


def _yield_to_orders(job: Job) -> None:
    """Put the task back in line if the user has since stopped, paused or held it."""
    orders = job.records.stored_entry().orders
    if not orders.allow_landing:
        raise Parked(TaskState.WAITING, None, "its work is kept, and has not landed")


def _yield_to_a_paused_run(job: Job) -> None:
    """Work that `land` has put in line counts as started only once it is first."""
    if not may_start(job.context.ledger.run(job.run.id).orders, job.entry.orders, job.task.id):
        raise Parked(TaskState.WAITING, None, "the run was paused before its turn to land")


def yield_to_messages(job: Job) -> None:
    """The worker must have had every message before its work lands."""
    if job.records.inbox.queued():
        raise Parked(TaskState.WAITING, "message", None)


def settle_earlier_move(job: Job) -> str | None:
    """After a crash in mid-landing: the commit if it got there. The lock undid any less."""
    move, target = job.dispatch.move, job.context.target
    if move is None:
        return None
    tip = target.tip()
    if job.repo.contains(tip, move.commit):
        return move.commit
    result = f"{layout.ENVELOPES}/{job.dispatch.id}.result.json"
    if rewritten := history.commit_adding(job.repo, tip, result):
        return rewritten.id
    job.records.update(move=None)
    return None


def finish(job: Job, commit: str) -> None:
    """All of this can be done twice, so the ledger hears of it last."""
    ledger, move = job.context.ledger, job.dispatch.move
    if move and move.tick_in_place and (checkout := job.context.target.checkout()):
        job.records.tick.in_place(checkout)
    if job.entry.approved:
        job.context.hooks.accept_changes()
    job.workspace.release_slot()
    snapshots.delete_refs(job.repo, map(ledger.dispatch, job.entry.dispatches))
    snapshots.delete_branches(job.repo, map(ledger.dispatch, job.entry.nested))
    with ledger.transaction():
        job.records.update(step=Step.ENDED, commit=commit, ended=time.time())
        message = unchanged.MESSAGE if job.entry.unchanged else None
        job.records.entry = transitions.land(ledger, job.entry, commit, message)
    job.context.history.landed.append(job.entry)
