"""Find where the user has a branch checked out, and whether a git operation is using it."""

import os
from contextlib import suppress
from pathlib import Path

from agentkit.files import locked
from agentkit.git.checkout.obstacles import CheckoutBlocked
from agentkit.git.links import git_dir_of, is_slot_git_dir
from agentkit.git.repository import Repository

_OPERATION_FILES = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "sequencer": "cherry-pick",
}
"""What exists in a git dir while each operation is unfinished."""
_BRANCH_NAME_FILES = {
    "rebase-merge/head-name": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
"""Where each operation that detaches HEAD records the branch that it will return to."""


def find_checkout(repo: Repository, branch: str) -> Path | None:
    """Return the worktree, other than a slot, that has a branch checked out."""
    if head_file_names(repo.home, branch) and not repo.is_set("core.bare"):
        return repo.home
    command = ("worktree", "list", "--porcelain", "-z")
    with locked(repo.state / "locks" / "worktrees"):
        reply = repo.git(*command, ok=None)
        if reply.code:  # a git that does not take our lock may have been adding a worktree
            reply = repo.git(*command)
    path = repo.home
    for field in reply.fields[1:]:  # the first field names the main worktree
        if field.startswith("worktree "):
            path = Path(field.removeprefix("worktree "))
        elif field == f"branch refs/heads/{branch}" and not is_slot_git_dir(git_dir_of(path)):
            return path
    return None


def head_file_names(checkout: Path, branch: str) -> bool:
    """Whether a checkout's HEAD file names the branch. This starts no process.

    False proves nothing, because a reftable repository keeps HEAD elsewhere.
    """
    with suppress(OSError):
        head = (git_dir_of(checkout) / "HEAD").read_bytes()
        return head == os.fsencode(f"ref: refs/heads/{branch}\n")
    return False


def require_no_rebase_or_bisect(repo: Repository, branch: str) -> None:
    """Raise `CheckoutBlocked` if one of the user's worktrees is rebasing or bisecting the branch.

    HEAD is detached then, so `find_checkout` does not find that worktree.
    """
    for git_dir in (repo.common, *(repo.common / "worktrees").glob("*")):
        for name, operation in _BRANCH_NAME_FILES.items():
            with suppress(OSError):
                named = (git_dir / name).read_text(errors="replace").strip()
                if named in (f"refs/heads/{branch}", branch) and not is_slot_git_dir(git_dir):
                    raise _busy(operation, branch)


def require_idle(checkout: Path, branch: str) -> None:
    """Raise `CheckoutBlocked` if the branch's checkout is missing or in mid-operation."""
    if not checkout.is_dir():
        raise CheckoutBlocked(
            "checkout-busy", f"{branch} is checked out in {checkout}, which does not exist"
        )
    for name, operation in _OPERATION_FILES.items():
        if (git_dir_of(checkout) / name).exists():
            raise _busy(operation, branch)


def _busy(operation: str, branch: str) -> CheckoutBlocked:
    return CheckoutBlocked(
        "checkout-busy", f"a {operation} of {branch} is in progress; finish or abort it"
    )
