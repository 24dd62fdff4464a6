"""Merge the work with the target, then run the gates, the hooks and the checks on it."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from agentkit.core.states import Failure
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
from agentkit.engine.dispatch.outcomes import Failed, conflicted
from agentkit.engine.dispatch.records import Records
from agentkit.engine.gates.apply import gate_landing
from agentkit.engine.job import Job
from agentkit.engine.steps import broken_setup, needed_tests, old_judge, run_checks
from agentkit.git import diffs, trees
from agentkit.git.repository import Repository
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import OldJudgeFailure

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
    old_judge: OldJudgeFailure | None = None
    """Set if the checks pass only by the task's own edits to the tests."""


def needs_slot(records: Records) -> bool:
    """Whether checking the task runs any command."""
    return bool(records.task_settings.checks) or records.context.hooks.has_any_before_commit


def check(job: Job, tip: str, on_gates_passed: OnGatesPassed | None = None) -> Passed:
    """Check the work on top of `tip`, and of the held work that it builds on."""
    return check_on(job, stack_held_dependencies(job.records, tip), on_gates_passed)


def check_on(job: Job, parent: str, on_gates_passed: OnGatesPassed | None = None) -> Passed:
    """Check the work on `parent`. If it fails alone, try it with held tests that it needs."""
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


def _tests_to_try(records: Records, failure: Failure) -> list[frozenset[str]]:
    dispatch = records.dispatch
    expects_to_fail = held_tests.is_writing_failing_tests(records) and not dispatch.before_last_turn
    if not run_checks.check_or_hook_failed(dispatch, failure) or dispatch.red or expects_to_fail:
        return []
    return needed_tests.candidate_test_sets(records, failure)


def _check_tree(
    job: Job, parent: str, tests: frozenset[str], on_gates_passed: OnGatesPassed | None
) -> Passed:
    """Check the work on top of `parent`, together with the held test files in `tests`."""
    records = job.records
    (merged_tree, _), edits, onto = merge(records, parent, tests)
    added = sorted(tests)
    inspection = gate_landing(records, parent, merged_tree, edits, added)
    tree, inspection = formatters.with_ignore_line(records, parent, merged_tree, inspection)
    if tree != merged_tree:
        added.append(formatters.IGNORE_FILE)
    records.update(checks=())
    if records.entry.tests_changed:
        records.update_entry(tests_changed=None)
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
    slot = check_out(job, commit)
    formatted = repo_hooks.run_pre_commit(job.workspace, slot, parent, tree)
    if formatted != tree:
        tree = formatted
        inspection = gate_landing(records, parent, tree, edits, added)
        commit = _commit_to_check(records, parent, tree, on_gates_passed)
    message = commit_message.through_hooks(job.workspace, slot, parent, tree)
    if job.task_settings.checks and job.context.hooks.has_any_before_commit:
        check_out(job, commit)  # no check may depend on what a hook left behind
    checks_of_tests = needed_tests.checks_for(records, tests) if tests else []
    commands = tuple(dict.fromkeys((*job.task_settings.checks, *checks_of_tests)))
    run_checks.require_pass(job, slot, commands, reset=partial(check_out, job, commit), tree=tree)
    secret_markers.require_approval(records, inspection)
    answer = old_judge.ask(job, onto, tree, commands, partial(check_out, job))
    return Passed(parent, tree, inspection, message, edits, tests, answer)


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
        raise conflicted(records.run.target, split.merge.conflicts)
    return split


def _commit_to_check(
    records: Records, parent: str, tree: str, on_gates_passed: OnGatesPassed | None
) -> str:
    commit = trees.private_commit(records.repo, tree, parent, f"{records.task.id} (being checked)")
    if on_gates_passed:
        on_gates_passed(commit)
    return commit


def check_out(job: Job, commit: str) -> Slot:
    slot = job.workspace.reset_slot(commit)
    envelope_files.give_handoff(job.records, slot)
    formatters.protect_checks(job.records, slot, commit)
    return slot
