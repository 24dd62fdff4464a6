"""Merge the work with the target, then run the gates, the hooks and the checks on it."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import (
    commit_message,
    envelope_files,
    formatters,
    held_tests,
    repo_hooks,
    secret_markers,
)
from agentkit.engine.dispatch.held_dependencies import stack_held_dependencies
from agentkit.engine.dispatch.held_tests import Split
from agentkit.engine.dispatch.inspection import Inspection
from agentkit.engine.dispatch.outcomes import Failed, failed
from agentkit.engine.dispatch.records import Records
from agentkit.engine.gates.apply import gate_landing
from agentkit.engine.job import Job
from agentkit.engine.steps import broken_setup, needed_tests
from agentkit.git import diffs, submodules, trees
from agentkit.git.repository import Repository
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import CheckResult, Dispatch

_FAILURES_BEFORE_BASELINE = 3

OnGatesPassed = Callable[[str], None]
"""Is given a commit of each tree that has passed the gates, so that others can be checked on it."""


class Passed(NamedTuple):
    """A tree that has passed everything, and may land on `parent`."""

    parent: str
    tree: str
    inspection: Inspection
    message: str
    """The commit message."""
    test_edits: dict[str, str]
    """The task's edits to held tests, as in `Split.edits`. They are yet to be handed over."""
    included_tests: frozenset[str]
    """The held test files that the tree includes, because the checks fail without them."""


def needs_slot(records: Records) -> bool:
    """Whether checking the task runs any command."""
    return bool(records.task_settings.checks) or records.context.hooks.has_any_before_commit


def check(job: Job, tip: str, on_gates_passed: OnGatesPassed | None = None) -> Passed:
    """Check the work on top of `tip`. If it fails alone, try it with held tests that it needs."""
    parent = stack_held_dependencies(job.records, tip)
    try:
        check_alone = partial(_check_tree, job, parent, frozenset(), on_gates_passed)
        return broken_setup.run_with_setup_diagnosis(job, parent, check_alone)
    except Failed as alone:
        results = job.dispatch.checks
        for tests in _tests_to_try(job.records, alone.failure):
            with suppress(Failed):
                return _check_tree(job, parent, tests, on_gates_passed)
        job.records.update(checks=results)
        raise


def check_or_hook_failed(dispatch: Dispatch, failure: Failure) -> bool:
    """Whether a check or the pre-commit hook, which may run tests too, exited with an error."""
    if failure.kind is FailureClass.HOOK:
        return True
    has_failed_check = bool(dispatch.checks and dispatch.checks[-1].exit_code)
    return failure.kind is FailureClass.CHECK and has_failed_check


def _tests_to_try(records: Records, failure: Failure) -> list[frozenset[str]]:
    dispatch = records.dispatch
    expects_to_fail = held_tests.is_writing_failing_tests(records) and not dispatch.before_last_turn
    if not check_or_hook_failed(dispatch, failure) or dispatch.red or expects_to_fail:
        return []
    return needed_tests.candidate_test_sets(records, failure)


def _check_tree(
    job: Job, parent: str, tests: frozenset[str], on_gates_passed: OnGatesPassed | None
) -> Passed:
    """Check the work on top of `parent`, together with the held test files in `tests`."""
    records = job.records
    (merged_tree, _), edits = merge(records, parent, tests)
    added = sorted(tests)
    inspection = gate_landing(records, parent, merged_tree, edits, added)
    tree, inspection = formatters.with_ignore_line(records, parent, merged_tree, inspection)
    if tree != merged_tree:
        added.append(formatters.IGNORE_FILE)
    records.update(checks=())
    if secret_markers.unapproved(records, inspection):
        on_gates_passed = (
            None  # it will be held, once its checks have shown that nothing else is wrong
        )
    if not needs_slot(records):
        secret_markers.require_approval(records, inspection)
        if on_gates_passed:
            _commit_to_check(records, parent, tree, on_gates_passed)
        return Passed(parent, tree, inspection, commit_message.without_hooks(records), edits, tests)

    commit = _commit_to_check(records, parent, tree, on_gates_passed)
    slot = _check_out(job, commit)
    formatted = repo_hooks.run_pre_commit(job.workspace, slot, parent, tree)
    if formatted != tree:
        tree = formatted
        inspection = gate_landing(records, parent, tree, edits, added)
        commit = _commit_to_check(records, parent, tree, on_gates_passed)
    message = commit_message.through_hooks(job.workspace, slot, parent, tree)
    if job.task_settings.checks and job.context.hooks.has_any_before_commit:
        _check_out(job, commit)  # no check may depend on what a hook left behind
    checks_of_tests = needed_tests.checks_for(records, tests) if tests else []
    for command in dict.fromkeys((*job.task_settings.checks, *checks_of_tests)):
        require_check_passes(job, slot, command)
        job.context.check_cache.forget_failures(command)
        _require_files_unchanged(slot, tree, command)
    secret_markers.require_approval(records, inspection)
    return Passed(parent, tree, inspection, message, edits, tests)


def rebase_onto(repo: Repository, passed: Passed, tip: str) -> Passed:
    """Rebase a passed tree onto a tip that differs from its parent only by envelopes and ticks."""
    if passed.parent == tip:
        return passed
    changes = diffs.changes(repo, passed.parent, passed.tree, renames=False)
    deletions_first = sorted(changes, key=lambda change: change.status != "D")
    files = {
        change.path: None if change.status == "D" else trees.TreeEntry(change.mode, change.blob)
        for change in deletions_first
    }
    return passed._replace(parent=tip, tree=trees.with_files(repo, tip, files))


def merge(records: Records, parent: str, tests: Collection[str] = ()) -> Split:
    """Merge the work with `parent`, or fail the attempt if they conflict."""
    split = held_tests.split(records, parent, tests)
    if split.merge.conflicts:
        message = f"it conflicts with {records.run.target} in {listed(split.merge.conflicts)}"
        raise failed(FailureClass.CONFLICT, message)
    return split


def _commit_to_check(
    records: Records, parent: str, tree: str, on_gates_passed: OnGatesPassed | None
) -> str:
    commit = trees.private_commit(records.repo, tree, parent, f"{records.task.id} (being checked)")
    if on_gates_passed:
        on_gates_passed(commit)
    return commit


def _check_out(job: Job, commit: str) -> Slot:
    slot = job.workspace.reset_slot(commit)
    envelope_files.give_handoff(job.records, slot)
    formatters.protect_checks(job.records, slot, commit)
    return slot


def require_check_passes(job: Job, place: Place, command: str) -> None:
    """Run one check and record its result. Fails the attempt if the check fails."""
    records = job.records
    shown = job.context.clean(command)
    records.set_current_action(shown[:200])
    ran = job.runner.check(place, "check", command)
    job.context.project.require_in_place()  # a move of the repository may have made it fail
    result = CheckResult(command=shown, exit_code=ran.code, seconds=ran.seconds)
    records.update(checks=(*records.dispatch.checks, result))
    records.record_event("check", "failed" if ran.code else "passed", f"`{command}` {ran.how}")
    if ran.code:
        raise failed(FailureClass.CHECK, f"the check `{command}` {ran.how}", ran.output)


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
