"""From a snapshot to a tree that has passed: merge with the target, gates, then checks."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import (
    commit_message,
    formatters,
    held_tests,
    repo_hooks,
    secret_markers,
)
from agentkit.engine.dispatch.envelope_files import give_handoff
from agentkit.engine.dispatch.held_parents import on_held_parents
from agentkit.engine.dispatch.held_tests import Split
from agentkit.engine.dispatch.inspection import Inspection
from agentkit.engine.dispatch.outcomes import Failed, failed
from agentkit.engine.gates.apply import gate_landing
from agentkit.engine.job import Job
from agentkit.engine.steps import broken_setup, needed_tests
from agentkit.git import diffs, submodules, trees
from agentkit.hosts.shell import Ran
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import CheckResult

_FAILURES_BEFORE_DOUBT = 3


class Passed(NamedTuple):
    parent: str
    tree: str
    inspection: Inspection
    message: str
    edits: dict[str, str]
    """Its edits to held tests, which are to be handed over."""
    along: frozenset[str]
    """The held test files that its tree includes, since it fails without them."""


def needs_slot(job: Job) -> bool:
    return bool(job.terms.checks) or job.context.hooks.has_any_before_commit


def check(job: Job, tip: str, offer: Callable[[str], None] | None = None) -> Passed:
    """`offer` gets a commit of each tree that has passed the gates, for others to be stacked on."""
    parent = on_held_parents(job.records, tip)
    try:
        check_alone = partial(_check, job, parent, frozenset(), offer)
        return broken_setup.blaming_the_change(job, parent, check_alone)
    except Failed as alone:
        results = job.dispatch.checks
        for along in _tests_to_take_along(job, alone.failure):
            with suppress(Failed):
                return _check(job, parent, along, offer)
        job.records.update(checks=results)
        raise


def is_red(job: Job, failure: Failure) -> bool:
    """Whether a check or the pre-commit hook, which may run tests too, exited with an error."""
    results = job.dispatch.checks
    has_failed_check = bool(results and results[-1].exit_code)
    return failure.kind is FailureClass.HOOK or (
        failure.kind is FailureClass.CHECK and has_failed_check
    )


def _tests_to_take_along(job: Job, failure: Failure) -> list[frozenset[str]]:
    expects_it = (
        held_tests.is_writing_failing_tests(job.records) and not job.dispatch.before_last_turn
    )
    if not is_red(job, failure) or job.dispatch.red or expects_it:
        return []
    return needed_tests.worth_trying(job.records, failure)


def _check(
    job: Job, parent: str, along: frozenset[str], offer: Callable[[str], None] | None
) -> Passed:
    (own, _), edits = merged(job, parent, along)
    added = sorted(along)
    inspection = gate_landing(job.records, parent, own, edits, added)
    tree, inspection = formatters.with_ignore_line(job.records, parent, own, inspection)
    if tree != own:
        added.append(formatters.IGNORE_FILE)
    job.records.update(checks=())
    if secret_markers.unapproved(job.records, inspection):
        offer = None  # it will be held, once its checks have shown that nothing else is wrong
    if not needs_slot(job):
        secret_markers.require_approval(job.records, inspection)
        if offer:
            _candidate(job, parent, tree, offer)
        return Passed(
            parent, tree, inspection, commit_message.without_hooks(job.records), edits, along
        )
    commit = _candidate(job, parent, tree, offer)
    slot = job.workspace.claim_slot()
    _check_out(job, slot, commit)
    formatted = repo_hooks.run_pre_commit(job.workspace, slot, parent, tree)
    if formatted != tree:
        tree = formatted
        inspection = gate_landing(job.records, parent, tree, edits, added)
        commit = _candidate(job, parent, tree, offer)
    message = commit_message.through_hooks(job.workspace, slot, parent, tree)
    if job.terms.checks and job.context.hooks.has_any_before_commit:
        _check_out(job, slot, commit)  # no check may lean on what a hook left behind
    _run_checks(job, slot, tree, needed_tests.checks_for(job.records, along) if along else [])
    secret_markers.require_approval(job.records, inspection)
    return Passed(parent, tree, inspection, message, edits, along)


def moved_onto(job: Job, passed: Passed, tip: str) -> Passed:
    """For a tip that differs from the checked parent only by envelopes and ticks."""
    if passed.parent == tip:
        return passed
    changes = diffs.changes(job.repo, passed.parent, passed.tree, renames=False)
    files = {
        change.path: None if change.status == "D" else trees.Entry(change.mode, change.blob)
        for change in sorted(changes, key=lambda change: change.status != "D")
    }
    return passed._replace(parent=tip, tree=trees.edited(job.repo, tip, files))


def _candidate(job: Job, parent: str, tree: str, offer: Callable[[str], None] | None) -> str:
    commit = trees.private_commit(job.repo, tree, parent, f"{job.task.id} (being checked)")
    if offer:
        offer(commit)
    return commit


def _check_out(job: Job, slot: Slot, commit: str) -> None:
    job.workspace.reset_slot(commit)
    give_handoff(job.records, slot)
    formatters.protect_checks(job.records, slot, commit)


def merged(job: Job, parent: str, along: Collection[str] = ()) -> Split:
    split = held_tests.split(job.records, parent, along)
    if split.merge.conflicts:
        message = f"it conflicts with {job.run.target} in {listed(split.merge.conflicts)}"
        raise failed(FailureClass.CONFLICT, message)
    return split


def run_check(job: Job, place: Place, command: str) -> Ran:
    shown = job.context.clean(command)
    job.records.show_action(shown[:200])
    ran = job.runner.check(place, "check", command)
    job.context.project.require_in_place()  # a move of the repository may have made it fail
    result = CheckResult(command=shown, exit_code=ran.code, seconds=ran.seconds)
    job.records.update(checks=(*job.dispatch.checks, result))
    job.records.note("check", "failed" if ran.code else "passed", f"`{command}` {ran.how}")
    return ran


def _run_checks(job: Job, slot: Slot, tree: str, further: list[str]) -> None:
    for command in dict.fromkeys((*job.terms.checks, *further)):
        if (ran := run_check(job, slot, command)).code:
            raise failed(FailureClass.CHECK, f"the check `{command}` {ran.how}", ran.output)
        job.context.check_cache.forget_failures(command)
        _require_unchanged(job, slot, tree, command)


def _require_unchanged(job: Job, slot: Slot, tree: str, command: str) -> None:
    """Or else this check, and those after it, vouch for a tree other than the one that lands."""
    if slot.worktree.git_dir() is None:
        raise failed(FailureClass.CHECK, f"slot {slot.name} was damaged during `{command}`")
    changed = changed_by_check(slot, tree)
    if changed:
        raise failed(
            FailureClass.CHECK,
            f"the check `{command}` changed tracked files: {listed(changed)}",
            "Run it yourself, and keep what it changes.",
            hint="use a form of the check that only reads, such as a formatter's --check",
        )


def changed_by_check(slot: Slot, tree: str) -> list[str]:
    """The files of `tree` that a check has changed or removed in the slot."""
    after = slot.capture()
    slot.mark_saved(after.tree)
    changes = diffs.changes(slot.repo, tree, after.tree, renames=False)
    changed = [change.path for change in changes if change.status != "A"]
    if after.submodules:
        inside = submodules.changed_files(slot.worktree.git())
        changed += [str(file.relative_to(slot.path)) for file in inside]
    return changed


def doubt_the_check(job: Job, tip: str, failure: Failure) -> None:
    """After a failure that counts: spend no more attempts on a check that nothing could pass."""
    results, slot = job.dispatch.checks, job.workspace.slot
    if failure.kind is not FailureClass.CHECK or not is_red(job, failure) or slot is None:
        return
    if job.dispatch.expect_fail or job.dispatch.red:
        return
    command = job.terms.checks[len(results) - 1]
    failing = job.context.check_cache.count_failure(command, job.task.id)
    if failing < _FAILURES_BEFORE_DOUBT:
        return
    job.context.check_cache.forget_failures(command)
    job.workspace.reset_slot(on_held_parents(job.records, tip))
    if job.runner.check(slot, "baseline", command).code:
        job.context.pause(
            job.context.clean(
                f"{failing} tasks in a row failed the check `{command}`, and the untouched "
                f"tip of {job.run.target} fails it too; mend the check or the branch"
            )
        )
