"""The local slot that receives a remote command's files."""

from pathlib import Path
from typing import NamedTuple

from agentkit.git.command import GitError
from agentkit.hosts.cluster import small_files
from agentkit.hosts.cluster.client.link import HostUnfit
from agentkit.hosts.cluster.messages import File
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.inbox import Inbox


class Mirror(NamedTuple):
    """The local counterparts of what a remote command uses."""

    slot: Slot
    pool: Pool
    folder: Path
    """The dispatch's folder."""
    inbox: Inbox | None
    """None for a check."""

    def write_snapshot(self, commit: str) -> None:
        """Write the files of a host's snapshot into the slot."""
        try:
            self.slot.worktree.apply_files(commit)
        except GitError as error:
            if error.code != "git-failed":
                raise
            raise HostUnfit(f"its snapshot is unusable: {error.message}") from None

    def write_ignored(self, files: tuple[File, ...]) -> None:
        """Write a host's ignored source files into the slot, where the snapshot finds them."""
        safe = [file for file in files if b".git" not in file.path.lower().split(b"/")]
        small_files.unpack(self.slot.path, safe)
