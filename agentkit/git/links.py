"""Read the link files by which a linked worktree and its git dir name each other."""

import os
from pathlib import Path

SLOT_MARK = "agentkit-slot"
"""The name of a file that marks the git dir of each worktree that agentkit created."""
PRIVATE_DIR = "private"
"""The name of a slot's private git dir, inside its real one. See `slots/private_dir.py`."""


def git_dir_of(checkout: Path) -> Path:
    """Return a worktree's git dir: its `.git` folder, or the path in its `.git` file."""
    link = f"{checkout}/.git"
    if os.path.isfile(link):
        return Path(read_link_file(link))
    return Path(link)


def real_git_dir(git_dir: str) -> str:
    """Return the real git dir for a slot's private one. Return any other git dir unchanged."""
    parent, name = os.path.split(git_dir)
    if name == PRIVATE_DIR and os.path.dirname(parent).endswith("/worktrees"):
        return parent
    return git_dir


def is_slot_git_dir(git_dir: Path) -> bool:
    """Whether a git dir is a slot's, real or private, or that of a worktree added in a slot."""
    if git_dir.parent.name == "worktrees" and git_dir.parent.parent.name == PRIVATE_DIR:
        git_dir = git_dir.parent.parent
    return os.path.exists(f"{real_git_dir(str(git_dir))}/{SLOT_MARK}")


def read_link_file(link: str, real_start: str | None = None) -> str:
    """Return the real path that a link file names.

    A path that starts with `real_start` is known to be real. That saves a call for each folder.
    """
    with open(link, "rb", buffering=0) as file:
        target = os.fsdecode(file.readall()).removeprefix("gitdir: ").rstrip("\n")
    if real_start and target.startswith(real_start) and target == os.path.normpath(target):
        return target
    return os.path.realpath(os.path.join(os.path.dirname(link), target))
