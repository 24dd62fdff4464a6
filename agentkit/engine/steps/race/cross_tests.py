"""Run each finalist's new tests on the code of the other finalists.

Tests are found by their files' names, so those inside a source file are not exchanged.
"""

import threading
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from agentkit.core.judge import failing_tests, names, output
from agentkit.core.states import FailureClass
from agentkit.engine.dispatch.outcomes import Failed
from agentkit.engine.job import Job
from agentkit.engine.steps import check, late_checks, run_checks
from agentkit.engine.steps.race.entrant import base_of_checks
from agentkit.git import diffs, trees

_MOST_FILES_TRIED_ALONE = 8


class _Work(NamedTuple):
    """A finalist's work, as it was checked."""

    tree: str
    tests: list[str]
    """The tests and fixtures that it adds, changes or deletes."""
    with_cases: list[str]
    """Those of `tests` that exist, and may hold test cases."""


def count_failures(race: Job, finalists: Sequence[Job]) -> list[int] | None:
    """Return how many of the others' tests fail on each finalist. None if none can be run."""
    for job in finalists:
        late_checks.detect(job.records)
    onto = base_of_checks(race.records)
    works = [_work_of(job, onto) for job in finalists]
    if not (finalists[0].task_settings.checks and any(work.with_cases for work in works)):
        return None
    race.records.set_current_action("running each entrant's tests on the others' code")
    testers = [_Tester(job, own, onto) for job, own in zip(finalists, works, strict=True)]
    threads = [threading.Thread(target=each.run, args=(works,), daemon=True) for each in testers]

    def stop_all() -> None:
        for job in finalists:
            job.stop.set()

    with race.stop.on_stop(stop_all):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    for tester in testers:
        if tester.error:
            raise tester.error
    return [tester.failed_tests for tester in testers]


def _work_of(job: Job, onto: str) -> _Work:
    tree = check.merge(job.records, onto).merge.tree
    changes = diffs.changes(job.repo, onto, tree, renames=False)
    tests = [change for change in changes if names.is_test_or_fixture(change.path)]
    with_cases = [c.path for c in tests if c.status != "D" and names.may_hold_tests(c.path)]
    return _Work(tree, [change.path for change in tests], with_cases)


class _Tester:
    """Runs the checks on one finalist's code, with another's tests in place of its own."""

    def __init__(self, job: Job, own: _Work, onto: str) -> None:
        self.failed_tests = 0
        self.error: Exception | None = None
        self._job, self._onto = job, onto
        self._code = trees.with_files_from(job.repo, own.tree, own.tests, source=onto)
        self._failures: dict[str, int | None] = {}
        """The result on each tree so far: None if it passed, or how many failures are named."""

    def run(self, works: Sequence[_Work]) -> None:
        try:
            self.failed_tests = self._count_all(works)
        except Exception as error:  # noqa: BLE001 (the race's thread raises it)
            self.error = error

    def _count_all(self, works: Sequence[_Work]) -> int:
        job = self._job
        self._failures = {work.tree: None for work in works}
        try:
            with job.context.queue.check_without_landing(job.stop):
                return sum(self._count(work) for work in works if work.with_cases)
        finally:
            job.workspace.release_slot()
            job.workspace.close()

    def _count(self, rival: _Work) -> int:
        """Count the failing tests that the runner names, or else the failing files."""
        named = self._run(rival, rival.tests)
        if named is None:
            return 0
        if named or not 1 < len(rival.with_cases) <= _MOST_FILES_TRIED_ALONE:
            return max(named, 1)
        support = [path for path in rival.tests if path not in rival.with_cases]
        results = (self._run(rival, [path, *support]) for path in rival.with_cases)
        return max(sum(result is not None for result in results), 1)

    def _run(self, rival: _Work, paths: list[str]) -> int | None:
        tree = trees.with_files_from(self._job.repo, self._code, paths, source=rival.tree)
        if tree not in self._failures:
            self._failures[tree] = self._run_checks(tree)
        return self._failures[tree]

    def _run_checks(self, tree: str) -> int | None:
        job = self._job
        subject = f"{job.task.id} (with another entrant's tests)"
        commit = trees.private_commit(job.repo, tree, self._onto, subject)
        reset = partial(check.check_out, job, commit)
        try:
            failed = run_checks.first_failure(
                job,
                reset(),
                job.task_settings.checks,
                kind="cross-test",
                reset=reset,
                is_excused=lambda check: output.missed_only_coverage(check.result.output),
            )
        except Failed as outcome:
            if outcome.failure.kind is not FailureClass.SETUP:
                raise
            return 0
        return failing_tests.count(failed.result.output) if failed else None
