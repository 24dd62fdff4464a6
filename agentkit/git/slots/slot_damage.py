"""Find damage that a power cut or a worker left in the files that git keeps for a slot."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from agentkit.git.links import SLOT_MARK, read_link_file, real_git_dir
from agentkit.git.repository import Repository

_HEAD = re.compile(rb"[0-9a-f]{40,64}\s*|ref: refs/\S+\s*")


def git_dirs_marked(repo: Repository, name: str) -> list[Path]:
    """Return the git dirs that were created for the slot of this name."""
    found = []
    for mark in (repo.common / "worktrees").glob(f"*/{SLOT_MARK}"):
        with suppress(OSError):  # another task may be rebuilding its slot
            if mark.read_bytes() == name.encode():
                found.append(mark.parent)
    return found


def damaged_file(git_dir: Path) -> Path | None:
    """Return the git dir's HEAD or commondir file, if it is damaged.

    Such damage can break git commands in every worktree, including the user's checkout.
    """
    head, link = git_dir / "HEAD", git_dir / "commondir"
    if not is_valid_head(head):
        return head
    try:
        is_linked = read_link_file(str(link)) == str(git_dir.parents[1])
    except (OSError, ValueError):
        is_linked = False
    return None if is_linked else link


def is_valid_head(head: Path) -> bool:
    is_readable = os.path.isfile(head) and os.access(head, os.R_OK)
    return is_readable and bool(_HEAD.fullmatch(head.read_bytes()))


def is_valid_index(index: Path) -> bool:
    """Whether an index matches its checksum. Git does not check, and may read a broken one."""
    if not os.path.isfile(index) or not os.access(index, os.R_OK):
        return False
    content = memoryview(index.read_bytes())
    for digest in (hashlib.sha1(), hashlib.sha256()):
        digest.update(content[: -digest.digest_size])
        if content[-digest.digest_size :] == digest.digest():
            return True
    return False


def former_git_dir(repo: Repository, worktree: Path) -> str | None:
    """Return the old git dir that a worktree still names, if the repository has been moved."""
    try:
        named = real_git_dir(read_link_file(f"{worktree}/.git"))
    except (OSError, ValueError):
        return None
    parent = os.path.dirname(named)
    is_elsewhere = parent.endswith("/worktrees") and parent != f"{repo.common}/worktrees"
    if is_elsewhere and not os.path.lexists(named):
        return named
    return None


def left_behind(repo: Repository, name: str) -> Path | None:
    """Return a slot's folder, if it stayed where it was when the repository was moved."""
    for git_dir in git_dirs_marked(repo, name):
        try:
            folder = Path(read_link_file(f"{git_dir}/gitdir")).parent
        except (OSError, ValueError):
            continue
        if former_git_dir(repo, folder):
            return folder
    return None
