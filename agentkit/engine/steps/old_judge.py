"""Ask the old judge: run the checks on a task's code with the tests as the target has them.

A task that fails there passes only by its own edits to the judge. That is sometimes right, so the
task is not failed, but it lands only if the plan, a reviewer or the user accepts those edits.
"""

import posixpath
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.judge import names, output
from agentkit.core.judge.edits import JudgeEdit, TestsChanged
from agentkit.core.states import TESTS_CHANGED, Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch.outcomes import Failed, Parked, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.judge.trials import OldJudge, Trial
from agentkit.engine.steps import run_checks
from agentkit.engine.steps.run_checks import FailedCheck
from agentkit.git import diffs, trees
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import OldJudgeFailure

_MOST_EDITS_RECORDED = 200

CheckOut = Callable[[str], Slot]
"""Resets the task's slot to a commit, ready for checks."""


class _Found(NamedTuple):
    """Without these edits, `check` fails."""

    edits: Sequence[JudgeEdit]
    check: str
    failure: Failure


def ask(
    job: Job, target: str, tree: str, checks: Sequence[str], check_out: CheckOut
) -> OldJudgeFailure | None:
    """Return how `tree`, which has passed its checks, fails them with the judge of `target`."""
    records = job.records
    known = records.dispatch.current_old_judge
    if known and known.changed.accepted_by not in ("reviewer", "user"):
        known = None
    if known and known.tree == tree:
        return known
    found = _first_failure(job, target, tree, checks, check_out) if checks else None
    if found is None:
        return None
    result = _result(records, target, tree, found)
    if known and _approval_holds(records, known, target):
        changed = replace(result.changed, accepted_by=known.changed.accepted_by)
        return replace(result, changed=changed, review=known.review)
    return result


def _first_failure(
    job: Job, target: str, tree: str, checks: Sequence[str], check_out: CheckOut
) -> _Found | None:
    judge = OldJudge(job.repo, target, tree, job.task)
    if lost := judge.edits.rust.lost_tests():
        message = f"the tests in or included by {listed(lost)} can no longer run"
        edits = [judge.describe(path) for path in lost]
        return _Found(edits, checks[0], Failure(FailureClass.CHECK, message))
    for trial in judge.trials(checks):
        run = _TrialRun(job, judge, trial, checks, partial(_check_out, job, target, check_out))
        try:
            failed = run.first_failure()
        except Failed as outcome:
            if outcome.failure.kind is not FailureClass.SETUP:
                raise
            return _Found(trial.edits, trial.checks[0], outcome.failure)
        if failed:
            return _Found(trial.edits, failed.command, failed.as_failure())
    return None


def _approval_holds(records: Records, approved: OldJudgeFailure, target: str) -> bool:
    """Whether an approval is good on a later target.

    An edit to one test hides no other test. A setting or a script may hide those added since.
    """
    paths = [edit.path for edit in approved.changed.edits]
    if all(path.endswith(".rs") or _is_plain_test(path) for path in paths):
        return True
    if not records.repo.objects.resolve(approved.target):
        return False
    since = diffs.changes(records.repo, approved.target, target, renames=False)
    return not any(names.is_test_or_fixture(change.path) for change in since)


def _is_plain_test(path: str) -> bool:
    return names.is_test_or_fixture(path) and not names.is_runner_settings(path)


def record(records: Records, result: OldJudgeFailure | None) -> None:
    """Record the old judge's answer for the work that has just passed its checks."""
    changed = result.changed if result else None
    if (result, changed) == (records.dispatch.old_judge, records.entry.tests_changed):
        return
    with records.ledger.transaction():
        records.update(old_judge=result)
        records.update_entry(tests_changed=changed)


def hold(result: OldJudgeFailure, why_unreviewed: str = "") -> Parked:
    edits = listed([str(edit) for edit in result.changed.edits])
    message = (
        f"the task passes only with its edits to {edits}; without them, {result.failure.message}"
    )
    return held(TESTS_CHANGED, f"{message}; {why_unreviewed}" if why_unreviewed else message)


class _TrialRun:
    """Runs the checks of one trial."""

    def __init__(
        self, job: Job, judge: OldJudge, trial: Trial, checks: Sequence[str], check_out: CheckOut
    ) -> None:
        self._job, self._judge, self._trial, self._check_out = job, judge, trial, check_out
        # Other checks run too if they come first, since they may build what a later one needs.
        self._commands = checks[: checks.index(trial.checks[-1]) + 1]
        self._has_missed_coverage = False

    def first_failure(self) -> FailedCheck | None:
        self._job.records.set_current_action("checking with the target branch's tests")
        failure = self._run_on(self._trial.tree, self._is_excused)
        if failure or not self._has_missed_coverage or self._trial.with_own_tests is None:
            return failure
        return self._run_on(self._trial.with_own_tests, self._is_other_check)

    def _run_on(self, tree: str, is_excused: Callable[[FailedCheck], bool]) -> FailedCheck | None:
        reset = partial(self._check_out, tree)
        failure = run_checks.first_failure(
            self._job, reset(), self._commands, kind="old-judge", reset=reset, is_excused=is_excused
        )
        outcome = failure.as_failure().message if failure else "the checks pass"
        self._job.records.record_event(
            "check", "old-judge", f"with the target branch's tests, {outcome}"
        )
        return failure

    def _is_other_check(self, failure: FailedCheck) -> bool:
        return failure.command not in self._trial.checks

    def _is_excused(self, failure: FailedCheck) -> bool:
        if self._is_other_check(failure):
            return True
        if output.found_no_tests(failure.result.output):
            return self._judge.may_find_no_tests(failure.command)
        if output.missed_only_coverage(failure.result.output) and self._judge.edits.add_tests():
            self._has_missed_coverage = True
            return True
        return False


def _check_out(job: Job, target: str, check_out: CheckOut, tree: str) -> Slot:
    subject = f"{job.task.id} (with the target's tests)"
    return check_out(trees.private_commit(job.repo, tree, target, subject))


def _result(records: Records, target: str, tree: str, found: _Found) -> OldJudgeFailure:
    def likely_causes_first(edit: JudgeEdit) -> tuple[bool, bool]:
        is_new_test = edit.change == "added" and names.may_hold_tests(edit.path)
        return is_new_test, posixpath.basename(edit.path) not in found.failure.output

    context = records.context
    ranked = sorted(found.edits, key=likely_causes_first)[:_MOST_EDITS_RECORDED]
    changed = TestsChanged(
        edits=tuple(replace(edit, path=context.masker.mask(edit.path)) for edit in ranked),
        check=context.clean(found.check),
        accepted_by="plan" if records.task.changes_tests else None,
    )
    _, snapshot = records.base_and_snapshot()
    return OldJudgeFailure(
        snapshot=snapshot,
        target=target,
        tree=tree,
        changed=changed,
        failure=context.clean_failure(found.failure),
    )
