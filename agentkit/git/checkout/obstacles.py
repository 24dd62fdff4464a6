"""What can keep the target branch from moving, and how git's errors map to it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from agentkit.core.changes import Change
from agentkit.core.units import listed
from agentkit.git.checkout import index_lock
from agentkit.git.command import Reply
from agentkit.git.submodules import GITLINK

_WOULD_LOSE_FILES = re.compile(r"would be (overwritten|removed)|would lose untracked|not uptodate")
_NOT_ALLOWED = re.compile(r".*: (Permission denied|Operation not permitted|Read-only file system)")
_LOCK_IS_TAKEN = re.compile(r"(?s)Unable to create '(.+?\.lock)'|cannot lock references")


class InTheWay(Exception):
    """Something of the user's has to be dealt with first."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def never_began(reply: Reply, checkout: Path) -> bool:
    """Whether a merge stopped before it wrote any file."""
    is_locked_out = f"Unable to create '{index_lock.lock_file(checkout)}'" in reply.error
    return is_locked_out or refusal(reply) is not None


def refusal(reply: Reply) -> InTheWay | None:
    """The reason, if a merge refused to touch the user's changes."""
    if _WOULD_LOSE_FILES.search(reply.error):
        paths = [line.strip() for line in reply.error.splitlines() if line.startswith("\t")]
        return own_files(paths or re.findall(r"(?:file|Entry|Updating) '(.+?)'", reply.error))
    if "you have unmerged files" in reply.error:
        return InTheWay("checkout-busy", "the checkout has unresolved conflicts; resolve them")
    return None


def denial(reply: Reply) -> InTheWay | None:
    """The reason, if git was not allowed to write a file."""
    denied = _NOT_ALLOWED.search(reply.error)
    if denied is None:
        return None
    return _unwritable(re.sub(r"^(error|fatal): ", "", denied[0]))


def taken_lock(reply: Reply) -> InTheWay | None:
    """The reason, if one of git's lock files exists already."""
    taken = _LOCK_IS_TAKEN.search(reply.error)
    if taken is None:
        return None
    return locked_by(taken[1] or "a lock file")


def require_writable_folders(checkout: Path, changes: Iterable[Change]) -> None:
    """Check before a merge. Git only warns of a file that it cannot delete, and moves on."""
    files = (checkout / change.path for change in changes if change.mode != GITLINK)
    for parent in sorted({file.parent for file in files}):
        folder = next(path for path in (parent, *parent.parents) if os.path.isdir(path))
        if not os.access(folder, os.W_OK | os.X_OK):
            raise _unwritable(f"you have no permission to write in {folder}")


def locked_by(lock: str) -> InTheWay:
    return InTheWay("checkout-locked", f"{lock} exists; if no git is running, remove it")


def own_files(paths: list[str]) -> InTheWay:
    return InTheWay(
        "dirty-checkout", f"your own {listed(paths)} would be overwritten; commit or move it"
    )


def _unwritable(cause: str) -> InTheWay:
    return InTheWay("checkout-unwritable", f"{cause}; make it writable")
