"""Snapshots on a host: kept there in full, and offered to the coordinator without its secrets."""

from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.git import diffs, trees
from agentkit.git.slots.capture import Capture
from agentkit.hosts.cluster import parcels
from agentkit.hosts.cluster.messages import File, Order, Work
from agentkit.hosts.cluster.server import secrecy
from agentkit.hosts.slots import damage
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import SNAPSHOTS


class Harvest:
    def __init__(self, slot: Slot, order: Order, masker: Masker, start_tree: str) -> None:
        self.commit = order.work or order.base
        """The latest snapshot. Each has the one before as its parent, so only news is sent."""
        self._slot = slot
        self._repo = slot.repo
        self._order = order
        self._unsaved = slot.repo.state / "unsaved" / order.ticket.dispatch
        self._masker = masker
        self._seen = self._start = start_tree
        self._withheld: list[str] = []
        self._capture = Capture(start_tree, (), ())

    def take(self) -> None:
        capture = self._capture = self._slot.capture()
        if capture.tree != self._seen:
            whole = self._commit(capture.tree)
            self._repo.set_ref(f"{SNAPSHOTS}slots/{self._slot.name}", whole)
            clean = self._without_secrets(capture.tree)
            self.commit = whole if clean == capture.tree else self._commit(clean)
            self._seen = capture.tree
        self._slot.mark_saved(capture.tree)

    def ignored_source(self) -> tuple[File, ...]:
        """The ignored source files of the last snapshot, except those with a secret of the host."""
        files = parcels.pack(self._slot.path, self._capture.ignored.source)
        return tuple(file for file in files if not secrecy.found_in(file.content, self._masker))

    def conclude(self) -> tuple[str, ...]:
        """Save a turn's files that must stay on the host, and return warnings for the user."""
        if not isinstance(self._order.command, Work):
            return ()
        warnings = list(self._capture.ignored.warnings())
        saved = self._slot.save_private_files(self._capture, self._unsaved)
        if saved:
            warnings.append(f"{saved} on its host")
        return tuple(map(self._masker.mask, warnings))

    def failure(self) -> Failure | None:
        """What only the host can see, and makes the last snapshot less than the work."""
        if self._withheld:
            return secrecy.failure(listed(self._withheld))
        slot, base = self._slot, self._order.base
        if slot.worktree.git_dir() is None:  # the next command could not use the slot as it is
            return Failure(
                FailureClass.WORKTREE, f"slot {slot.name} of its host lost its .git file"
            )
        return damage.assess(
            slot, self._capture, base, set_aside=self._set_aside, unsaved=self._unsaved
        )

    def _set_aside(self, commit: str) -> str:
        ref = f"{SNAPSHOTS}aside/{self._order.ticket.dispatch}/{commit[:12]}"
        self._repo.set_ref(ref, commit)
        return f"{ref} of its host"

    def _without_secrets(self, tree: str) -> str:
        """Files that gained one are as they were at the start."""
        self._withheld = []
        if not self._masker.knows_any:
            return tree
        changes = diffs.changes(self._repo, self._start, tree, renames=False)
        written = [change for change in changes if change.status != "D"]
        now = self._secrets_in({change.path: change.blob for change in written})
        if not now:
            return tree
        before = trees.entries(self._repo, self._start, *now)
        old = self._secrets_in({path: entry.id for path, entry in before.items()})
        undone = {path: before.get(path) for path in now if now[path] - old.get(path, set())}
        is_turn = isinstance(self._order.command, Work)  # what a check adds is only litter
        self._withheld = [path for path in undone if is_turn or path in before]
        return trees.edited(self._repo, tree, undone) if undone else tree

    def _secrets_in(self, blobs: dict[str, str]) -> dict[str, set[bytes]]:
        """By path, for those that have any."""
        contents = zip(blobs, trees.blobs(self._repo, list(blobs.values())), strict=True)
        found = ((path, secrecy.found_in(data, self._masker)) for path, data in contents)
        return {path: secrets for path, secrets in found if secrets}

    def _commit(self, tree: str) -> str:
        return trees.private_commit(self._repo, tree, self.commit, self._order.ticket.dispatch)
