"""Snapshots on a host. The host keeps them whole, and sends them without its own secrets.

A snapshot has only files, so the commits that a worker makes do not reach the coordinator.
"""

import os
from pathlib import PurePosixPath

from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.git import diffs, trees
from agentkit.git.slots.capture import Capture
from agentkit.hosts.cluster import small_files
from agentkit.hosts.cluster.messages import File, Order, Work
from agentkit.hosts.cluster.server import secrecy
from agentkit.hosts.cluster.server.outbox import Outbox
from agentkit.hosts.slots import damage
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import SNAPSHOT_REFS


class HostSnapshots:
    """The snapshots of one command's slot."""

    def __init__(self, slot: Slot, order: Order, masker: Masker, start_tree: str) -> None:
        self._outbox = Outbox(slot.repo)
        self.commit = self._outbox.last_snapshot(order.ticket) or order.work or order.base
        """The latest snapshot to send. Its parent is the one before, so only changes are sent."""
        self._slot = slot
        self._repo = slot.repo
        self._order = order
        self._unsaved = slot.repo.state / "unsaved" / order.ticket.dispatch
        self._masker = masker
        self._start_tree = start_tree
        self._last_tree = trees.tree_of(slot.repo, self.commit)
        self._withheld: list[str] = []
        """The paths whose changes are not sent, because of a secret of the host."""
        self._capture = Capture(start_tree, (), ())

    def take(self) -> None:
        """Take a snapshot, and keep it on a ref of the host."""
        capture = self._capture = self._slot.capture()
        if capture.tree != self._last_tree:
            whole = self._commit(capture.tree)
            self._repo.set_ref(f"{SNAPSHOT_REFS}slots/{self._slot.name}", whole)
            clean = self._without_secrets(capture.tree)
            commit = whole if clean == capture.tree else self._commit(clean)
            if isinstance(self._order.command, Work):
                self._outbox.keep_snapshot(self._order.ticket, commit)
            self.commit = commit
            self._last_tree = capture.tree
        self._slot.mark_saved(capture.tree)

    def take_last(self) -> tuple[File, ...]:
        """Take a command's last snapshot, and return the ignored source files that may be sent."""
        self.take()
        ignored = tuple(
            file
            for file in small_files.pack(self._slot.path, self._capture.ignored.source)
            if not secrecy.find_host_secrets(file.content, self._masker)
            and not self._has_secret_name(os.fsdecode(file.path))
        )
        self._outbox.keep_ignored(self._order.ticket, ignored)
        return ignored

    def save_private_files(self) -> tuple[str, ...]:
        """Save a turn's files that must stay on the host, and return warnings for the user."""
        if not isinstance(self._order.command, Work):
            return ()
        warnings = list(self._capture.ignored.warnings())
        saved = self._slot.save_private_files(self._capture, self._unsaved)
        if saved:
            warnings.append(f"{saved} on the host")
        kept = self._slot.save_side_work(self._capture.tree)
        warnings += [f"{warning}, on the host" for warning in kept]
        return tuple(warnings)

    def failure(self) -> Failure | None:
        """Return why the last snapshot is not the whole work. Only the host can see that."""
        if self._withheld:
            return secrecy.failure(listed(self._withheld))
        slot, base = self._slot, self._order.base
        if slot.worktree.git_dir() is None:  # the next command could not use the slot as it is
            return Failure(
                FailureClass.WORKTREE, f"worktree {slot.name} on the host lost its .git file"
            )
        return damage.assess(
            slot, self._capture, base, set_aside=self._set_aside, unsaved=self._unsaved
        )

    def _set_aside(self, commit: str) -> str:
        ref = f"{SNAPSHOT_REFS}aside/{self._order.ticket.dispatch}/{commit[:12]}"
        self._repo.set_ref(ref, commit)
        return f"{ref} on the host"

    def _without_secrets(self, tree: str) -> str:
        """Return `tree` with each file that gained a host's secret put back as it was at first.

        The secret may be in a file's content, in a link's target, or in the path.
        """
        self._withheld = []
        if not self._masker.has_known_values:
            return tree
        changes = diffs.changes(self._repo, self._start_tree, tree, renames=False)
        written = [change for change in changes if change.status != "D"]
        secrets_now = self._secrets_in({change.path: change.blob for change in written})
        named = [change.path for change in written if self._has_secret_name(change.path)]
        if not secrets_now and not named:
            return tree
        originals = trees.entries(self._repo, self._start_tree, *secrets_now, *named)
        secrets_before = self._secrets_in({path: entry.id for path, entry in originals.items()})
        gained = [
            path for path, found in secrets_now.items() if found - secrets_before.get(path, set())
        ]
        gained = list(dict.fromkeys((*gained, *named)))
        if not gained:
            return tree
        is_turn = isinstance(self._order.command, Work)  # a check's new files are not work
        self._withheld = [path for path in gained if is_turn or path in originals]
        return trees.with_files(self._repo, tree, {path: originals.get(path) for path in gained})

    def _has_secret_name(self, path: str) -> bool:
        """Whether a path has a host's secret, other than in a name that the coordinator sent."""
        found = secrecy.find_host_secrets(os.fsencode(path), self._masker)
        if not found:
            return False
        names = (path, *map(str, PurePosixPath(path).parents))
        sent = next((n for n in names if trees.entries(self._repo, self._start_tree, n)), "")
        return bool(found - secrecy.find_host_secrets(os.fsencode(sent), self._masker))

    def _secrets_in(self, blobs: dict[str, str]) -> dict[str, set[bytes]]:
        """Return the host's secrets in each path's blob. Paths with none are left out."""
        contents = zip(blobs, trees.read_blobs(self._repo, list(blobs.values())), strict=True)
        found = ((path, secrecy.find_host_secrets(data, self._masker)) for path, data in contents)
        return {path: secrets for path, secrets in found if secrets}

    def _commit(self, tree: str) -> str:
        return trees.private_commit(self._repo, tree, self.commit, self._order.ticket.dispatch)
