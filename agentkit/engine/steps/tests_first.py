"""Hold a task whose tests fail because the code that they test is not written yet.

Such a task is "red", and `Dispatch.red` has the failure. It lands once a later task makes its tests
pass. If none does, it gets one last turn to make them pass itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from agentkit.core.states import AWAITS_IMPLEMENTATION, Failure, FailureClass, TaskState
from agentkit.core.testfiles import is_test_file
from agentkit.core.units import listed
from agentkit.engine.dispatch import held_tests, snapshots
from agentkit.engine.dispatch.held_dependencies import stack_held_dependencies
from agentkit.engine.dispatch.outcomes import Failed, Parked, WaitsForHeldTests, failed, held
from agentkit.engine.dispatch.records import SHORT_SUMMARY, Records
from agentkit.engine.job import Job
from agentkit.engine.steps import check, run_checks
from agentkit.git import diffs, trees
from agentkit.ledger.records import SNAPSHOT_REFS, Step

_CHECKED_WITHOUT = (
    "The check ran without the tests that await their implementation. If your change needs one "
    "of those files, make every test in that file pass, and the file will land with your change."
)


@contextmanager
def hold_on_expected_failure(job: Job) -> Iterator[None]:
    """Within this block, a failure that later tasks may fix holds the task instead."""
    records = job.records
    if job.dispatch.red:
        records.note_checked_on(job.repo.tip(job.run.target))  # even if it stops before any check
    try:
        with _holding_first_failure(job):
            yield
    except Failed as outcome:
        if job.dispatch.before_last_turn:
            raise _undo_last_turn(records, outcome.failure.message) from None
        if job.dispatch.red and job.dispatch.step is Step.LAND:
            _keep_holding(job, outcome)
            raise _hold(records) from None
        raise Failed(_with_explanation(records, outcome.failure)) from None
    except Parked as outcome:
        if job.dispatch.before_last_turn and outcome.state is TaskState.BLOCKED:
            raise _undo_last_turn(records, f"the worker is blocked: {outcome.message}") from None
        raise


def require_tests_kept(records: Records) -> None:
    """Fail a last turn that got green by deleting the held tests. It may correct or move them."""
    repo, dispatch = records.repo, records.dispatch
    before, base, snapshot = dispatch.before_last_turn, dispatch.base, dispatch.snapshot
    if before is None or base is None or snapshot is None or dispatch.move:
        return
    given, conflicts = trees.replay(repo, before.base, before.snapshot, base)
    kept = {*held_tests.changed_paths(records, dispatch), *conflicts}
    kept |= {change.source for change in diffs.changes(repo, given, snapshot) if change.source}
    tests = diffs.changes(repo, base, given, renames=False)
    dropped = [test.path for test in tests if test.status != "D" and test.path not in kept]
    if dropped:
        raise failed(FailureClass.GATE, f"the worker removed the task's tests in {listed(dropped)}")


@contextmanager
def _holding_first_failure(job: Job) -> Iterator[None]:
    try:
        yield
    except Failed as outcome:
        if not _should_start_holding(job.records, outcome):
            raise
        if job.entry.entrant:  # other tasks get its tests only if it is chosen
            raise held(AWAITS_IMPLEMENTATION, outcome.failure.message) from None
        _start_holding(job, outcome.failure)
        raise _hold(job.records) from None


def _should_start_holding(records: Records, outcome: Failed) -> bool:
    if records.dispatch.red or not records.lands:
        return False
    if isinstance(outcome, WaitsForHeldTests):
        return True
    is_red = run_checks.check_or_hook_failed(records.dispatch, outcome.failure)
    return is_red and held_tests.is_writing_failing_tests(records)


def _start_holding(job: Job, failure: Failure) -> None:
    """Reduce the snapshot to the task's own tests on the tip, where later tasks can take them."""
    records, context = job.records, job.context
    with job.workspace.lock_target():
        tip = context.target.tip()
        parent = stack_held_dependencies(records, tip)
        split = check.merge(records, parent)
        held_tests.hand_over(records, split.edits)
        with context.ledger.transaction():
            held_tests.save_keeping_approval(records, split.merge.tree, parent)
            records.update(tip=tip, red=context.clean_failure(failure), before_last_turn=None)
        context.awaiting.tasks.add(job.task.id)
    last_checked = context.awaiting.last_checked.get(job.task.id)
    if last_checked:  # the tests are the same, though their snapshot is new
        records.note_checked_on(last_checked.tip)


def _keep_holding(job: Job, outcome: Failed) -> None:
    """Record why a held task is still red, and drop those of its files that have landed."""
    records, context, failure = job.records, job.context, outcome.failure
    if failure.kind is FailureClass.NO_CHANGES and not isinstance(outcome, WaitsForHeldTests):
        failure = replace(failure, message="a later task removed this task's tests", output="")
    records.update(red=context.clean_failure(failure))
    if _remaining_tests(records, context.target.tip()) is None:
        return
    with job.workspace.lock_target():
        records.reload_dispatch()
        tip = context.target.tip()
        tree = _remaining_tests(records, tip)
        if tree:
            with context.ledger.transaction():
                held_tests.save_keeping_approval(records, tree, tip)
                records.update(tip=tip)


def _remaining_tests(records: Records, tip: str) -> str | None:
    """Return the tip's tree with the held tests, if some but not all of their files have landed."""
    tree, conflicts = held_tests.replay(records, records.dispatch, tip)
    left = len(diffs.changes(records.repo, tip, tree, renames=False))
    is_partly_landed = 0 < left < len(held_tests.changed_paths(records, records.dispatch))
    return tree if is_partly_landed and not conflicts else None


def _undo_last_turn(records: Records, cause: str) -> Parked:
    """Hold the tests as they were before a last turn that did not help, and set its work aside."""
    last_turn, before = records.dispatch, records.dispatch.before_last_turn
    assert before is not None
    message = f"the task's tests still fail after one more turn: {records.context.clean(cause)}"
    if last_turn.snapshot and held_tests.changed_paths(records, last_turn):
        message += f"; that turn's work is on {snapshots.set_aside(records, last_turn.snapshot)}"
    records.repo.set_ref(SNAPSHOT_REFS + last_turn.id, before.snapshot)
    records.update(
        step=Step.LAND,
        tip=before.tip,
        base=before.base,
        snapshot=before.snapshot,
        summary=before.summary,
        opinion=before.opinion,
        red=before.red,
        before_last_turn=None,
        failure=None,
        resting=None,
        says=None,
        session=None,
    )
    records.update_entry(summary=before.summary and before.summary[:SHORT_SUMMARY])
    records.context.awaiting.tasks.add(records.task.id)
    records.note_checked_on(last_turn.tip)
    return held(AWAITS_IMPLEMENTATION, message)


def _hold(records: Records) -> Parked:
    assert records.dispatch.red is not None
    records.update_entry(retry=True, approved=False)  # as before any `land`
    cause = records.dispatch.red.message
    if records.entry.had_last_turn:
        return held(
            AWAITS_IMPLEMENTATION, f"the task's tests still fail after one more turn: {cause}"
        )
    return held(AWAITS_IMPLEMENTATION, f"the task's tests await their implementation: {cause}")


def _with_explanation(records: Records, failure: Failure) -> Failure:
    """Add a note if `expect_fail` did not apply, or if the check ran without the held tests."""
    dispatch = records.dispatch
    if failure.kind not in (FailureClass.CHECK, FailureClass.HOOK) or dispatch.failure:
        return failure
    if dispatch.expect_fail:
        paths = held_tests.changed_paths(records, dispatch)
        code = [path for path in paths if not is_test_file(path)]
        if code:
            why = (
                "`expect_fail` applies only if nothing but tests changed, and this task changes "
                f"{listed(code)}"
            )
            return replace(failure, message=f"{failure.message}; {why}")
    if dispatch.given_tests:
        return replace(failure, output=f"{failure.output}\n\n{_CHECKED_WITHOUT}")
    return failure
