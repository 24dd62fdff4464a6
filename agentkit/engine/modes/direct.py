"""Direct mode: the worker edits the user's checkout, and its changes are measured there."""

import hashlib
import os

from agentkit.core.errors import AgentkitError
from agentkit.core.ignored import Declared
from agentkit.core.kinds import Mode
from agentkit.core.paths import PathSet
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import isolation, snapshots
from agentkit.engine.job import Job
from agentkit.engine.project import steering
from agentkit.engine.project.project import Project
from agentkit.files import locked
from agentkit.git import diffs, trees
from agentkit.git.checkout import checkout_files
from agentkit.git.slots import ignored_files
from agentkit.hosts.slots import worktree_include
from agentkit.ledger.records import BEFORE, Dispatch, Run


def require_free_checkout(project: Project, run: Run) -> None:
    """Two workers in one folder would each be given the other's changes as their own."""
    for other in project.ledger.runs():
        is_rival = other.mode is Mode.DIRECT and other.checkout == run.checkout
        if is_rival and steering.is_live(project, other):
            raise AgentkitError(
                "checkout-busy",
                f"{other.id} is working in this checkout",
                f"wait for it with `agentkit wait {other.id}`, or use --mode worktree",
            )


def prepare(job: Job) -> None:
    """Put the state before on a ref. The work of all attempts and turns is measured as one."""
    _take_checkout(job)
    ledger, dispatch = job.context.ledger, job.dispatch
    last = ledger.dispatch(dispatch.earlier) if dispatch.earlier and not dispatch.base else dispatch
    tip, files = job.context.target.tip(), _files(job, last.snapshot)
    base = _without_work(job, last, files) or _before(job, files, last.base or tip)
    job.repo.set_ref(BEFORE + dispatch.id, base)
    snapshots.save_snapshot(job.records, files, base)
    job.records.update(tip=tip, staged=checkout_files.staged_digest(job.repo))
    job.records.update_entry(before=base)


def snapshot(job: Job) -> list[str]:
    """Gives the paths that it leaves out, since agentkit alone is to change them."""
    base, tree = job.dispatch.base, _files(job, job.dispatch.base)
    assert base is not None
    changes = diffs.changes(job.repo, base, tree, renames=False)
    ours = [change.path for change in changes if change.path in job.context.bookkeeping]
    snapshots.save_snapshot(
        job.records, trees.restored(job.repo, tree, ours, source=base) if ours else tree
    )
    return ours


def collect(job: Job) -> Failure | None:
    """The user may be at work here too, so only what is surely the worker's doing fails it."""
    if ours := snapshot(job):
        job.records.warn(f"{listed(ours)} changed while the worker ran")
    if job.run.plan in ours and not job.run.redoes:  # a tick is earned by passing
        job.records.tick._replace(done=False).in_place(job.repo.checkout)
    if breach := isolation.own_violation(job.records):
        return breach
    if (branch := job.repo.branch()) != job.run.branch:
        message = f"your checkout moved from {job.run.branch} to {branch or 'a detached HEAD'}"
        return Failure(FailureClass.ISOLATION, f"{message} while the worker ran")
    if checkout_files.staged_digest(job.repo) != job.dispatch.staged:
        job.records.warn("what is staged changed while the worker ran; see `git status`")
    return None


def _files(job: Job, since: str | None) -> str:
    """The checkout's files as a tree, with the ignored ones that the task asks for."""
    repo, worktree = job.repo, job.run.settings.worktree
    ignored: tuple[str, ...] = ()
    if job.task.paths:
        supplied = PathSet((*worktree.copy, *worktree.keep, *worktree_include.files(repo)))
        declared = Declared(job.task.files, job.task.mentions)
        entries = ignored_files.listed(repo.git)
        ignored = ignored_files.sort(repo.git, entries, declared, supplied.__contains__).landing
    return checkout_files.files_tree(repo, ignored=ignored, since=since)


def _take_checkout(job: Job) -> None:
    """A run that is woken by an answer, say, may find another at work here."""
    name = hashlib.sha256(os.fsencode(job.run.checkout)).hexdigest()[:16]
    lock = job.repo.state / "locks" / f"checkout-{name}"
    job.workspace.lock_checkout(lambda: locked(lock, wait=False))


def _without_work(job: Job, last: Dispatch, files: str) -> str | None:
    """What others have changed since the last turn joins the state before.

    None if there was no turn, or if their changes cannot be told from the worker's.
    """
    if last.base is None or last.snapshot is None:
        return None
    if files == trees.tree_of(job.repo, last.snapshot):
        return last.base
    since = trees.private_commit(job.repo, files, last.snapshot, "Since the last turn")
    merge = trees.replay(job.repo, last.snapshot, since, last.base)
    return None if merge.conflicts else _before(job, merge.tree, last.base)


def _before(job: Job, tree: str, parent: str) -> str:
    return trees.private_commit(job.repo, tree, parent, f"Your files before {job.task.id}")
