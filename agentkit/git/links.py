"""The files by which a linked worktree and its git dir name each other."""

import os
from pathlib import Path

SLOT_MARK = "agentkit-slot"
"""A file in the git dir of each worktree that agentkit made."""


def git_dir_of(checkout: Path) -> Path:
    """Its `.git`, or where that leads if it is a file."""
    link = f"{checkout}/.git"
    return Path(target_of(link) if os.path.isfile(link) else link)


def target_of(link: str) -> str:
    """The real path that a link file names."""
    with open(link, "rb", buffering=0) as file:
        target = os.fsdecode(file.readall()).removeprefix("gitdir: ").rstrip("\n")
    return os.path.realpath(os.path.join(os.path.dirname(link), target))
