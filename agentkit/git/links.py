"""Read the link files by which a linked worktree and its git dir name each other."""

import os
from pathlib import Path

SLOT_MARK = "agentkit-slot"
"""The name of a file that marks the git dir of each worktree that agentkit created."""


def git_dir_of(checkout: Path) -> Path:
    """Return a worktree's git dir: its `.git` folder, or the path in its `.git` file."""
    link = f"{checkout}/.git"
    if os.path.isfile(link):
        return Path(read_link_file(link))
    return Path(link)


def read_link_file(link: str) -> str:
    """Return the real path that a link file names."""
    with open(link, "rb", buffering=0) as file:
        target = os.fsdecode(file.readall()).removeprefix("gitdir: ").rstrip("\n")
    return os.path.realpath(os.path.join(os.path.dirname(link), target))
