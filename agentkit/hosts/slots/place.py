"""Where a worker and its checks run: in a slot, or in direct mode in the user's checkout."""

from pathlib import Path
from typing import NamedTuple

from agentkit.git.repository import Repository
from agentkit.hosts.sandbox.sandbox import MachineSandbox, Sandbox
from agentkit.hosts.slots.slot import Slot


class Checkout(NamedTuple):
    """The user's checkout. It has none of a slot's methods, so nothing can reset it."""

    path: Path
    name: str = "checkout"


Place = Slot | Checkout


def sandbox_in(
    place: Place, machine: MachineSandbox, repo: Repository, dispatch_folder: Path
) -> Sandbox:
    """Return the sandbox for a dispatch's commands in this place."""
    git_folders: tuple[Path, ...] = ()
    if isinstance(place, Slot):
        git_folders = place.worktree.private_paths()
    elif (repo.common / "lfs").is_dir():
        git_folders = (repo.common / "lfs",)  # even `git status` has LFS write there
    return Sandbox(machine, repo, place.path, git_folders, dispatch_folder)
