"""Detect what keeps the target branch from moving, before a merge or from git's errors."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from agentkit.core.changes import Change
from agentkit.core.units import listed
from agentkit.git.checkout import index_lock
from agentkit.git.command import Git, Reply
from agentkit.git.submodules import GITLINK

_WOULD_LOSE_FILES = re.compile(r"would be (overwritten|removed)|would lose untracked|not uptodate")
_NOT_ALLOWED = re.compile(r".*: (Permission denied|Operation not permitted|Read-only file system)")
_LOCK_IS_TAKEN = re.compile(r"(?s)Unable to create '(.+?\.lock)'|cannot lock references")


class TargetMoved(Exception):
    """Someone else moved the branch first."""


class CheckoutBlocked(Exception):
    """The branch cannot move until the user deals with something, such as an uncommitted edit."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def wrote_nothing(reply: Reply, checkout: Path) -> bool:
    """Whether a merge stopped before it wrote any file."""
    is_locked_out = f"Unable to create '{index_lock.lock_file(checkout)}'" in reply.error
    return is_locked_out or local_changes(reply) is not None


def local_changes(reply: Reply) -> CheckoutBlocked | None:
    """Return the obstacle, if a merge refused to touch the user's changes."""
    if _WOULD_LOSE_FILES.search(reply.error):
        paths = [line.strip() for line in reply.error.splitlines() if line.startswith("\t")]
        return would_overwrite(paths or re.findall(r"(?:file|Entry|Updating) '(.+?)'", reply.error))
    if "you have unmerged files" in reply.error:
        return CheckoutBlocked(
            "checkout-busy", "the checkout has unresolved conflicts; resolve them"
        )
    return None


def permission_denied(reply: Reply) -> CheckoutBlocked | None:
    """Return the obstacle, if git had no permission to write a file."""
    denied = _NOT_ALLOWED.search(reply.error)
    if denied is None:
        return None
    return _unwritable(re.sub(r"^(error|fatal): ", "", denied[0]))


def taken_lock(reply: Reply) -> CheckoutBlocked | None:
    """Return the obstacle, if one of git's lock files already exists."""
    taken = _LOCK_IS_TAKEN.search(reply.error)
    if taken is None:
        return None
    return locked_by(taken[1] or "a lock file")


def require_writable_folders(checkout: Path, changes: Iterable[Change]) -> None:
    """Raise `CheckoutBlocked` if a folder with a changed file is read-only.

    This must be checked before a merge, because git only warns about a file that it cannot delete.
    """
    files = (checkout / change.path for change in changes if change.mode != GITLINK)
    for parent in sorted({file.parent for file in files}):
        folder = next(path for path in (parent, *parent.parents) if os.path.isdir(path))
        if not os.access(folder, os.W_OK | os.X_OK):
            raise _unwritable(f"you have no permission to write in {folder}")


def require_none_deleted(git: Git, changes: Iterable[Change]) -> None:
    """Raise `CheckoutBlocked` if the user deleted a changed file, which a merge would restore."""
    missing = {
        change.path
        for change in changes
        if change.status in "MT" and not os.path.lexists(git.cwd / change.path)
    }
    if not missing:
        return
    deleted = missing.intersection(git("ls-files", "-z", "--deleted").fields)
    if deleted:
        raise would_overwrite(sorted(deleted))


def locked_by(lock: str) -> CheckoutBlocked:
    return CheckoutBlocked(
        "checkout-locked", f"{lock} exists; if no git command is running, remove that file"
    )


def would_overwrite(paths: list[str]) -> CheckoutBlocked:
    return CheckoutBlocked(
        "dirty-checkout",
        f"your uncommitted changes to {listed(paths)} would be overwritten; commit or move them",
    )


def _unwritable(cause: str) -> CheckoutBlocked:
    return CheckoutBlocked("checkout-unwritable", f"{cause}; make it writable")
