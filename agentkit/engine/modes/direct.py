"""Direct mode: the worker edits the user's checkout, and its changes are measured there."""

import hashlib
import os

from agentkit.core import layout
from agentkit.core.ignored import DeclaredFiles
from agentkit.core.paths import PathSet
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import counted, listed
from agentkit.engine.dispatch import isolation, secret_markers, snapshots, unchanged
from agentkit.engine.dispatch.records import Records
from agentkit.engine.gates.apply import gate_snapshot
from agentkit.engine.job import Job
from agentkit.engine.modes.handler import Done, RunChecks
from agentkit.engine.modes.worktree import WorktreeMode
from agentkit.engine.plan.plan_moves import is_same_plan
from agentkit.files import locked, remove_tree
from agentkit.git import diffs, trees
from agentkit.git.checkout import checkout_files
from agentkit.git.slots import ignored_files
from agentkit.hosts.slots import worktree_include
from agentkit.hosts.slots.place import Checkout, Place
from agentkit.ledger.records import BEFORE_REFS, Dispatch


class DirectMode(WorktreeMode):
    def prepare(self, job: Job) -> Place:
        """Save the user's files as the base. All attempts and turns are measured against that."""
        _lock_checkout(job)
        records = job.records
        last = records.dispatch
        if last.earlier and not last.base:
            last = records.ledger.dispatch(last.earlier)
        tip = records.context.target.tip()
        files = _checkout_tree(records, last.snapshot)
        base = _base_with_users_edits(records, last, files)
        if base is None:
            base = _commit_base(records, files, last.base or tip)
        records.repo.set_ref(BEFORE_REFS + records.dispatch.id, base)
        snapshots.save_snapshot(records, files, base)
        records.update(tip=tip, staged=checkout_files.staged_digest(records.repo))
        records.update_entry(before=base)
        return Checkout(records.repo.checkout)

    def snapshot(self, job: Job, place: Place) -> None:
        _save_checkout(job.records)

    def collect(self, job: Job, place: Place) -> Failure | None:
        """Save the checkout. The user may work there too, so only the worker's own acts fail it."""
        records, repo, run = job.records, job.repo, job.run
        left_out = _save_checkout(records)
        if left_out:
            records.warn(f"{listed(left_out)} changed while the worker ran")
        has_edited_plan = any(is_same_plan(path, run.plan) for path in left_out)
        if has_edited_plan and not run.redoes:  # only passing the checks earns a tick
            records.tick._replace(done=False).in_place(repo.checkout)
        violation = isolation.find_worker_violation(records)
        if violation:
            return violation
        branch = repo.branch()
        if branch != run.branch:
            message = f"your checkout moved from {run.branch} to {branch or 'a detached HEAD'}"
            return Failure(FailureClass.ISOLATION, f"{message} while the worker ran")
        if checkout_files.staged_digest(repo) != records.dispatch.staged:
            records.warn("your staged changes were modified while the worker ran; see `git status`")
        return None

    def finish(self, job: Job, run_checks: RunChecks) -> Done:
        """Run the gates and checks, and tick the task. The changes stay even if those fail."""
        checkout = Checkout(job.repo.checkout)
        inspection = gate_snapshot(job.records)
        secret_markers.require_none(inspection)
        run_checks(checkout)
        job.records.tick.in_place(checkout.path)
        remove_tree(checkout.path / layout.OUT)
        if job.entry.unchanged:
            return Done(message=unchanged.MESSAGE)
        changed = counted(len(inspection.changes), "file")
        return Done(message=f"the worker changed {changed} in your checkout")


def _lock_checkout(job: Job) -> None:
    """Wait until no other run works in the checkout. A resumed run may find one there."""
    name = hashlib.sha256(os.fsencode(job.run.checkout)).hexdigest()[:16]
    lock = job.repo.state / "locks" / f"checkout-{name}"
    job.workspace.lock_checkout(lambda: locked(lock, wait=False))


def _save_checkout(records: Records) -> list[str]:
    """Save the checkout as the snapshot. Returns agentkit's own paths, whose changes it omits."""
    base = records.dispatch.base
    assert base is not None
    tree = _checkout_tree(records, base)
    changes = diffs.changes(records.repo, base, tree, renames=False)
    left_out = [change.path for change in changes if change.path in records.context.bookkeeping]
    if left_out:
        tree = trees.with_files_from(records.repo, tree, left_out, source=base)
    snapshots.save_snapshot(records, tree)
    return left_out


def _checkout_tree(records: Records, since: str | None) -> str:
    """Return the checkout's files as a tree, with the ignored ones that the task asks for."""
    repo, task, worktree = records.repo, records.task, records.run.settings.worktree
    ignored: tuple[str, ...] = ()
    if task.paths:
        supplied = PathSet((*worktree.copy, *worktree.keep, *worktree_include.files(repo)))
        declared = DeclaredFiles(task.files, task.mentions)
        entries = ignored_files.list_ignored(repo.git)
        ignored = ignored_files.classify(repo.git, entries, declared, supplied.__contains__).landing
    return checkout_files.files_tree(repo, ignored=ignored, since=since)


def _base_with_users_edits(records: Records, last: Dispatch, files: str) -> str | None:
    """Return the last turn's base, with the edits that others have made since that turn.

    None if there was no turn, or if their edits cannot be told from the worker's.
    """
    repo = records.repo
    if last.base is None or last.snapshot is None:
        return None
    if files == trees.tree_of(repo, last.snapshot):
        return last.base
    edits = trees.private_commit(repo, files, last.snapshot, "Since the last turn")
    merge = trees.replay(repo, last.snapshot, edits, last.base)
    if merge.conflicts:
        return None
    return _commit_base(records, merge.tree, last.base)


def _commit_base(records: Records, tree: str, parent: str) -> str:
    return trees.private_commit(records.repo, tree, parent, f"Your files before {records.task.id}")
