"""Hold a task whose tests fail because the code that they test is not written yet."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from agentkit.core.states import AWAITS_IMPLEMENTATION, Failure, FailureClass, TaskState
from agentkit.core.testfiles import is_test_file
from agentkit.core.units import listed
from agentkit.engine.dispatch import held_tests, snapshots
from agentkit.engine.dispatch.held_parents import on_held_parents
from agentkit.engine.dispatch.outcomes import Failed, Parked, WaitsForHeldTests, failed, held
from agentkit.engine.job import Job
from agentkit.engine.steps import check
from agentkit.git import diffs, trees
from agentkit.ledger.records import SNAPSHOTS, Step

_CHECKED_WITHOUT = (
    "This ran without the tests that await their implementation. If your change needs one of "
    "those files, make every test in that file pass, and the file will land with your change."
)


@contextmanager
def held_while_red(job: Job) -> Iterator[None]:
    """Within this block, a failure that later tasks may fix holds the task instead."""
    if job.dispatch.red:
        job.records.note_checked_on(
            job.repo.tip(job.run.target)
        )  # even if it rests before any check
    try:
        with _first_failure_held(job):
            yield
    except Failed as outcome:
        if job.dispatch.before_last_turn:
            raise _go_back_to_tests(job, outcome.failure.message) from None
        if job.dispatch.red and job.dispatch.step is Step.LAND:
            _keep_holding(job, outcome)
            raise _held(job) from None
        raise Failed(_explained(job, outcome.failure)) from None
    except Parked as outcome:
        if job.dispatch.before_last_turn and outcome.state is TaskState.BLOCKED:
            raise _go_back_to_tests(job, f"its worker is blocked: {outcome.message}") from None
        raise


def require_tests_kept(job: Job) -> None:
    """A last turn may correct or move the held tests, but must not get green by dropping them."""
    before, base, snapshot = job.dispatch.before_last_turn, job.dispatch.base, job.dispatch.snapshot
    if before is None or base is None or snapshot is None or job.dispatch.move:
        return
    given, conflicts = trees.replay(job.repo, before.base, before.snapshot, base)
    kept = {*held_tests.changed_paths(job.records, job.dispatch), *conflicts}
    kept |= {c.source for c in diffs.changes(job.repo, given, snapshot) if c.source}
    tests = diffs.changes(job.repo, base, given, renames=False)
    dropped = [test.path for test in tests if test.status != "D" and test.path not in kept]
    if dropped:
        raise failed(FailureClass.GATE, f"it removed its tests in {listed(dropped)}")


@contextmanager
def _first_failure_held(job: Job) -> Iterator[None]:
    try:
        yield
    except Failed as outcome:
        if job.dispatch.red or job.entry.origin or not job.run.mode.lands:
            raise
        is_expected = check.is_red(job, outcome.failure)
        is_expected = is_expected and held_tests.is_writing_failing_tests(job.records)
        if not is_expected and not isinstance(outcome, WaitsForHeldTests):
            raise
        _start_holding(job, outcome.failure)
        raise _held(job) from None


def _start_holding(job: Job, failure: Failure) -> None:
    """Reduce the snapshot to the task's own tests on the tip, where later tasks can take them."""
    context = job.context
    with job.workspace.lock_target():
        tip = context.target.tip()
        parent = on_held_parents(job.records, tip)
        own = check.merged(job, parent)
        held_tests.hand_over(job.records, own.edits)
        with context.ledger.transaction():
            held_tests.save_keeping_approval(job.records, own.merge.tree, parent)
            job.records.update(
                tip=tip, red=job.context.clean_failure(failure), before_last_turn=None
            )
        context.awaiting.tasks.add(job.task.id)
    if (
        job.task.id in context.awaiting.last_checked
    ):  # the tests are the same, though their snapshot is new
        job.records.note_checked_on(context.awaiting.last_checked[job.task.id][0])


def _keep_holding(job: Job, outcome: Failed) -> None:
    """Record why a held task is still red, and give up those of its files that have landed."""
    failure = outcome.failure
    if failure.kind is FailureClass.NO_CHANGES and not isinstance(outcome, WaitsForHeldTests):
        failure = replace(failure, message="a later task removed its tests", output="")
    job.records.update(red=job.context.clean_failure(failure))
    context = job.context
    if _tests_left(job, context.target.tip()) is None:
        return
    with job.workspace.lock_target():
        job.records.reload_dispatch()
        tip = context.target.tip()
        tree = _tests_left(job, tip)
        if tree:
            with context.ledger.transaction():
                held_tests.save_keeping_approval(job.records, tree, tip)
                job.records.update(tip=tip)


def _tests_left(job: Job, tip: str) -> str | None:
    """The tip's tree with the held tests, if some but not all of their files have landed."""
    tree, conflicts = held_tests.replay(job.records, job.dispatch, tip)
    left = len(diffs.changes(job.repo, tip, tree, renames=False))
    is_partly_landed = 0 < left < len(held_tests.changed_paths(job.records, job.dispatch))
    return tree if is_partly_landed and not conflicts else None


def _go_back_to_tests(job: Job, cause: str) -> Parked:
    """The last turn has not helped. Held work is only ever tests, so its changes are set aside."""
    before, attempt = job.dispatch.before_last_turn, job.dispatch.snapshot
    assert before is not None
    last_tip = job.dispatch.tip
    message = f"one more turn did not make its tests pass: {job.context.clean(cause)}"
    if attempt and held_tests.changed_paths(job.records, job.dispatch):
        message += f"; that turn's work is on {snapshots.set_aside(job.records, attempt)}"
    job.repo.set_ref(SNAPSHOTS + job.dispatch.id, before.snapshot)
    job.records.update(
        step=Step.LAND,
        tip=before.tip,
        base=before.base,
        snapshot=before.snapshot,
        summary=before.summary,
        opinion=before.opinion,
        red=before.red,
        before_last_turn=None,
        **dict.fromkeys(("failure", "resting", "says", "session")),
    )
    job.records.update_entry(summary=before.summary and before.summary[:2000])
    job.context.awaiting.tasks.add(job.task.id)
    job.records.note_checked_on(last_tip)
    return held(AWAITS_IMPLEMENTATION, message)


def _held(job: Job) -> Parked:
    assert job.dispatch.red is not None
    job.records.update_entry(retry=True, approved=False)  # as before any `land`
    cause = job.dispatch.red.message
    if job.entry.had_last_turn:
        return held(AWAITS_IMPLEMENTATION, f"one more turn did not make its tests pass: {cause}")
    return held(AWAITS_IMPLEMENTATION, f"its tests await their implementation: {cause}")


def _explained(job: Job, failure: Failure) -> Failure:
    """Add to a failed check what `expect_fail`, or held tests, have to do with it."""
    if failure.kind not in (FailureClass.CHECK, FailureClass.HOOK) or job.dispatch.failure:
        return failure
    paths = held_tests.changed_paths(job.records, job.dispatch) if job.dispatch.expect_fail else ()
    code = [path for path in paths if not is_test_file(path)]
    if code:
        why = f"`expect_fail` is for changes to tests alone, and this changes {listed(code)}"
        return replace(failure, message=f"{failure.message}; {why}")
    if job.dispatch.given_tests:
        return replace(failure, output=f"{failure.output}\n\n{_CHECKED_WITHOUT}")
    return failure
