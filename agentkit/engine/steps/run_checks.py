"""Run a task's checks in a place that already has the files to check.

A check that fails is run again before it counts; `agentkit.core.flakes` has the rules.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from agentkit.core import flakes
from agentkit.core.flakes import Tally
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import flaky_checks, held_tests
from agentkit.engine.dispatch.outcomes import Failed, describe_failure, failed
from agentkit.engine.job import Job
from agentkit.git import diffs, submodules
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import CheckFailure, CheckResult, Dispatch

_FLAKY_WITH_THE_WORK = (
    "This check is flaky with your change: on the same files, it sometimes passes and sometimes "
    "fails. Find the cause, such as timing, order or randomness. The check must now pass "
    f"{flakes.PASSES_OF_A_SUSPECT} times in a row."
)

Reset = Callable[[], object]
"""Puts the place back as it was before any check ran."""


class Undecided(Exception):
    """A check has passed its rerun off the train. The deciding run is to be on the train."""


class FailedCheck(NamedTuple):
    command: str
    result: CommandResult

    def as_failure(self) -> Failure:
        message = describe_failure(f"`{self.command}`", self.result)
        return Failure(FailureClass.CHECK, message, self.result.output)


def require_pass(
    job: Job, place: Place, commands: Sequence[str], *, reset: Reset | None, tree: str | None
) -> None:
    """Run the checks in order and record their results. Fails the attempt if one fails.

    With `tree`, a check that changes one of its files fails too. Without `reset`, each runs once.
    """
    records = job.records
    tally = _earlier_results(job)
    if tally is None:
        tally = Tally(flaky_checks.suspects(records, commands, tree) if reset else ())
    checks = _RecordedChecks(job, place, tree, tally)
    try:
        command = flakes.first_failing(
            commands,
            tally,
            passes=checks.passes,
            reset=lambda: checks.start_again(reset),
            may_rerun=lambda: reset is not None and checks.may_rerun(),
        )
        if command is not None:
            check = FailedCheck(command, checks.last_result)
            if not checks.is_on_same_files:
                raise Failed(check.as_failure())
            raise _failure(job, check, tally)
    except Failed as outcome:
        if outcome.failure.kind is not FailureClass.SETUP:
            shown = job.context.clean(checks.last_command)
            records.update(failed_check=CheckFailure(command=shown, tree=tree))
        raise
    finally:
        flaky_checks.record(records, commands, tally)
    if records.dispatch.failed_check:
        records.update(failed_check=None)


def _earlier_results(job: Job) -> Tally | None:
    """Return the results that still count, if the task has left the train for a rerun."""
    reruns = job.context.check_cache.reruns.get(job.task.id)
    if reruns is None or reruns.undecided is None:
        return None
    if reruns.is_off_train:
        return reruns.undecided
    return reruns.undecided.of_doubtful_checks()  # a copy, since this check may become outdated


class _RecordedChecks:
    """Runs single checks. The dispatch keeps the results of the latest round, which decides."""

    last_command: str
    last_result: CommandResult

    def __init__(self, job: Job, place: Place, tree: str | None, tally: Tally) -> None:
        self._job = job
        self._tally = tally
        self._reruns = job.context.check_cache.reruns.get(job.task.id)
        self._place = place
        self._tree = tree
        if self._reruns and self._reruns.is_off_train:
            self._reruns.tree = tree

    @property
    def is_on_same_files(self) -> bool:
        """Whether all results are for these files. Other tasks may have landed since a rerun."""
        return self._reruns is None or self._reruns.tree in (None, self._tree)

    def passes(self, command: str) -> bool:
        job, records = self._job, self._job.records
        self.last_command, shown = command, job.context.clean(command)
        records.set_current_action(shown[:200])
        ran = self.last_result = job.runner.check(self._place, "check", command)
        job.context.project.require_in_place()  # a move of the repository may have made it fail
        result = CheckResult(command=shown, exit_code=ran.code, seconds=ran.seconds)
        records.update(checks=(*records.dispatch.checks, result))
        records.record_check(f"`{command}`", ran)
        if not ran.code and self._tree and isinstance(self._place, Slot):
            failure = failure_by_changes(self._place, self._tree, command)
            if failure:
                raise Failed(failure)
        return not ran.code

    def may_rerun(self) -> bool:
        """Whether to run a failed check again now. A task on the train puts its first rerun off.

        It does not if there are held tests, since a failure is then checked again with those.
        """
        records, reruns = self._job.records, self._reruns
        if held_tests.is_likely_red(records):
            return False
        if reruns is None or reruns.undecided or held_tests.other_held_tasks(records):
            return True
        reruns.unconfirmed = self._tally
        return False

    def start_again(self, reset: Reset | None) -> None:
        assert reset is not None
        self._job.stop.check()
        if self._reruns and self._reruns.is_off_train and not self.last_result.code:
            raise Undecided
        self._job.records.update(checks=())
        reset()


def _failure(job: Job, check: FailedCheck, tally: Tally) -> Failed:
    command, failure = check.command, check.as_failure()
    message, output = failure.message, failure.output
    if tally.is_flaky(command):
        message += (
            f"; the check is flaky, and failed {tally.failures(command)} of {tally.runs(command)} "
            "runs"
        )
        if job.context.clean(command) not in job.context.check_cache.flaky_on_tip:
            output = f"{output}\n\n{_FLAKY_WITH_THE_WORK}".lstrip()
    return failed(FailureClass.CHECK, message, output)


def first_failure(
    job: Job,
    slot: Slot,
    commands: Sequence[str],
    *,
    kind: str,
    reset: Reset,
    is_excused: Callable[[FailedCheck], bool],
) -> FailedCheck | None:
    """Run the checks in order, and return the first failure that is not excused.

    The results are not recorded as the task's. `kind` names the folders of the logs.
    """
    failures: dict[str, FailedCheck] = {}

    def passes(command: str) -> bool:
        check = FailedCheck(command, job.runner.check(slot, kind, command))
        job.context.project.require_in_place()
        if not check.result.code or is_excused(check):
            return True
        failures[command] = check
        return False

    tally = Tally(flaky_checks.suspects(job.records, commands, None))
    try:
        command = flakes.first_failing(commands, tally, passes=passes, reset=reset)
    finally:
        flaky_checks.record(job.records, commands, tally)
    return None if command is None else failures[command]


def check_or_hook_failed(dispatch: Dispatch, failure: Failure) -> bool:
    """Whether a check or the pre-commit hook, which may run tests too, exited with an error."""
    if failure.kind is FailureClass.HOOK:
        return True
    has_failed_check = bool(dispatch.checks and dispatch.checks[-1].exit_code)
    return failure.kind is FailureClass.CHECK and has_failed_check


def failure_by_changes(slot: Slot, tree: str, command: str) -> Failure | None:
    """Return a failure if a check changed tracked files, and so tested another tree than `tree`."""
    if slot.worktree.git_dir() is None:
        return Failure(FailureClass.CHECK, f"worktree {slot.name} was damaged during `{command}`")
    changed = files_changed_by_check(slot, tree)
    if not changed:
        return None
    return Failure(
        FailureClass.CHECK,
        f"the check `{command}` changed tracked files: {listed(changed)}",
        "Run the check yourself, and keep the changes that it makes.",
        hint="use a form of the check that changes no files, such as a formatter's --check",
    )


def files_changed_by_check(slot: Slot, tree: str) -> list[str]:
    """Return the files of `tree` that a check has changed or removed in the slot."""
    after = slot.capture()
    slot.mark_saved(after.tree)
    changes = diffs.changes(slot.repo, tree, after.tree, renames=False)
    changed = [change.path for change in changes if change.status != "A"]
    if after.submodules:
        inside = submodules.changed_files(slot.worktree.git())
        changed += [str(file.relative_to(slot.path)) for file in inside]
    return changed
