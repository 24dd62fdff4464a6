"""Run a task's checks in a place that already has the files to check."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch.held_dependencies import stack_held_dependencies
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.job import Job
from agentkit.git import diffs, submodules
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import CheckResult, Dispatch

_FAILURES_BEFORE_BASELINE = 3

Reset = Callable[[], object]
"""Puts the place back as it was before any check ran."""


class FailedCheck(NamedTuple):
    command: str
    result: CommandResult


def require_pass(
    job: Job, place: Place, commands: Sequence[str], *, reset: Reset | None, tree: str | None
) -> None:
    """Run the checks in order and record their results. Fails the attempt if one fails.

    With `tree`, a check that changes one of its files fails too.
    """
    records = job.records
    for command in commands:
        shown = job.context.clean(command)
        records.set_current_action(shown[:200])
        ran = job.runner.check(place, "check", command)
        job.context.project.require_in_place()  # a move of the repository may have made it fail
        result = CheckResult(command=shown, exit_code=ran.code, seconds=ran.seconds)
        records.update(checks=(*records.dispatch.checks, result))
        records.record_event("check", "failed" if ran.code else "passed", f"`{command}` {ran.how}")
        if ran.code:
            raise failed(FailureClass.CHECK, f"the check `{command}` {ran.how}", ran.output)
        job.context.check_cache.forget_failures(command)
        if tree and isinstance(place, Slot):
            _require_files_unchanged(place, tree, command)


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
    for command in commands:
        failure = FailedCheck(command, job.runner.check(slot, kind, command))
        job.context.project.require_in_place()
        if failure.result.code and not is_excused(failure):
            return failure
    return None


def check_or_hook_failed(dispatch: Dispatch, failure: Failure) -> bool:
    """Whether a check or the pre-commit hook, which may run tests too, exited with an error."""
    if failure.kind is FailureClass.HOOK:
        return True
    has_failed_check = bool(dispatch.checks and dispatch.checks[-1].exit_code)
    return failure.kind is FailureClass.CHECK and has_failed_check


def _require_files_unchanged(slot: Slot, tree: str, command: str) -> None:
    """Fail if a check changed tracked files. It then tested another tree than would land."""
    if slot.worktree.git_dir() is None:
        raise failed(FailureClass.CHECK, f"slot {slot.name} was damaged during `{command}`")
    changed = files_changed_by_check(slot, tree)
    if changed:
        raise failed(
            FailureClass.CHECK,
            f"the check `{command}` changed tracked files: {listed(changed)}",
            "Run it yourself, and keep what it changes.",
            hint="use a form of the check that only reads, such as a formatter's --check",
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


def pause_if_baseline_fails(job: Job, tip: str, failure: Failure) -> None:
    """Pause the run if several tasks have failed a check, and the target's tip fails it too.

    No attempt could pass such a check. Call this only for a failure that is final.
    """
    dispatch, context = job.dispatch, job.context
    if failure.kind is not FailureClass.CHECK or not check_or_hook_failed(dispatch, failure):
        return
    if dispatch.expect_fail or dispatch.red or job.workspace.slot is None:
        return
    command = job.task_settings.checks[len(dispatch.checks) - 1]
    failures = context.check_cache.count_failure(command, job.task.id)
    if failures < _FAILURES_BEFORE_BASELINE:
        return
    context.check_cache.forget_failures(command)
    slot = job.workspace.reset_slot(stack_held_dependencies(job.records, tip))
    if job.runner.check(slot, "baseline", command).code:
        message = (
            f"{failures} tasks in a row failed the check `{command}`, and the untouched "
            f"tip of {job.run.target} fails it too; fix the check or the branch"
        )
        context.pause(context.clean(message))
