"""Fast-forward a branch that the user has checked out, without harming their files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agentkit.core.errors import AgentkitError
from agentkit.files import is_disk_full
from agentkit.git import conversions, diffs
from agentkit.git.checkout import branch_use, index_lock, obstacles, rollback
from agentkit.git.checkout.journal import Journal, Move
from agentkit.git.checkout.obstacles import CheckoutBlocked, TargetMoved
from agentkit.git.command import Git, GitError, Reply, disk_full, failure

_MERGE_OPTIONS = (
    "--ff-only",
    "--no-overwrite-ignore",  # or an ignored .env is silently replaced
    "--no-autostash",  # or merge.autoStash leaves conflict markers in the user's edits
    "--no-squash",
    "--no-verify-signatures",
    "--no-stat",
    "--no-quiet",
)


def fast_forward(
    journal: Journal, checkout: Path, parent: str, commit: str, plan: str | None
) -> Reply:
    """Move the journal's branch and its checkout from `parent` to `commit`.

    Return the reply of `git merge`, which may have failed. Raise `TargetMoved` if HEAD was not at
    `parent`, and `CheckoutBlocked` if the checkout is not fit for a merge.
    """
    repo, branch, ref = journal.repo, journal.branch, journal.ref
    branch_use.require_idle(checkout, branch)
    git = repo.git.with_cwd(checkout).with_env(GIT_REFLOG_ACTION="agentkit")
    git = git.configured("submodule.recurse=false", "merge.verbosity=2")
    incoming = diffs.changes(repo, parent, commit, renames=False)
    obstacles.require_writable_folders(checkout, incoming)
    obstacles.require_none_deleted(git, incoming)
    if branch_use.head_file_names(checkout, branch):
        is_at_parent = repo.tip(branch) == parent
    else:
        is_at_parent = _head(git) == (parent, ref)
    if not is_at_parent:
        raise TargetMoved

    move = Move(
        parent, commit, repo.to_stored_path(checkout), rollback.stamps_of(checkout, incoming), plan
    )
    reply = _merge(journal, git, move)
    if reply.code and "local changes" in reply.error:
        untouched = conversions.falsely_modified(git, (change.path for change in incoming))
        if untouched:
            reply = _merge(journal, git, move, sorted(untouched))
    if reply.code:
        if _head(git) != (parent, ref) and not repo.contains(ref, commit):
            raise TargetMoved
        return reply

    moved_from = re.search(r"Updating (\w+)\.\.", reply.text)
    if moved_from and parent.startswith(moved_from[1]) and repo.contains(ref, commit):
        return reply
    if moved_from and _head(git)[0] == commit:
        # The user switched or reset between the check and the merge, so restore their HEAD.
        git("read-tree", "-mu", commit, moved_from[1])
        git("update-ref", "-m", "agentkit: undone", "HEAD", moved_from[1], commit)
    raise TargetMoved


def _merge(journal: Journal, git: Git, move: Move, untouched: Sequence[str] = ()) -> Reply:
    """Run `git merge`. If it fails part-way, restore the checkout's files.

    `untouched` are files that git wrongly reports as modified. Git refuses to overwrite those, but
    does replace a missing file, so they are deleted first.
    """
    with journal.repo.lock_checkout():
        journal.begin(move)
        for path in untouched:
            (git.cwd / path).unlink(missing_ok=True)
        try:
            reply = index_lock.run_locked(git, "merge", *_MERGE_OPTIONS, move.commit)
            if reply.code < 0:
                raise failure("merge", reply)
        except GitError:
            _try_to_undo(journal, move)
            raise
        if not reply.code or (obstacles.wrote_nothing(reply, git.cwd) and not untouched):
            journal.finish()
            return reply
        # Git does not say why a write failed, so check now: undoing it frees the space again.
        if is_disk_full(git.cwd):
            _try_to_undo(journal, move)
            raise disk_full("merge")
        journal.undo(move)
        return reply


def _try_to_undo(journal: Journal, move: Move) -> None:
    """Undo a move, ignoring errors, which would hide the one that the caller is about to raise."""
    with suppress(AgentkitError, CheckoutBlocked, OSError):
        journal.undo(move)


def _head(git: Git) -> tuple[str, ...]:
    """Return HEAD's commit and the ref that it names."""
    reply = git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", ok=None)
    return tuple(reply.text.split("\n"))
