"""A host's cache of one repository, with its pool of slots."""

import threading
from pathlib import Path

from msgspec.structs import replace

from agentkit.core.settings import WorktreeSettings
from agentkit.files import private_folder, remove_tree
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster import small_files
from agentkit.hosts.cluster.messages import File, Order, Stock, Upload
from agentkit.hosts.cluster.server.outbox import Outbox
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot

_LISTED_COMMITS = 8


class RepositoryCache:
    """A git repository that receives the coordinator's commits, and owns slots."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.outbox = Outbox(repo)
        self._pool = Pool(self.repo, WorktreeSettings())
        self._lock = threading.Lock()
        self._copies: tuple[File, ...] | None = None

    def prepare(self, request: Stock) -> tuple[str, ...]:
        """Apply the coordinator's git rules, and return the latest commits that the cache has."""
        bundles.write_local_rules(self.repo, request.rules)
        return tuple(bundles.last_received(self.repo, _LISTED_COMMITS))

    def receive(self, part: Upload) -> None:
        """Store one part of a bundle. After the last part, add its objects to the repository."""
        path = private_folder(self.repo.state / "incoming") / part.commit
        if part.offset and not path.exists():
            return  # a repeat of the last part
        with path.open("r+b" if part.offset else "w+b") as file:
            file.seek(part.offset)
            file.write(part.data)
            if file.tell() < part.size:
                return
            file.seek(0)
            try:
                bundles.read(self.repo, file, trusted=True)
            finally:
                path.unlink()
        bundles.record_received(self.repo, part.commit)

    def holders(self) -> set[str]:
        """Return the dispatches that hold a slot here."""
        return {slot.record.holder for slot in self._pool.slots() if slot.record.holder}

    def folder_of(self, dispatch: str) -> Path:
        return self.repo.state / "dispatches" / dispatch

    def claim(self, order: Order, busy: set[str]) -> tuple[Slot, bool]:
        """Return a slot for the order, and whether its dispatch already held that slot.

        A finished dispatch keeps its slot until another needs it. `busy` names the dispatches
        that have a command running.
        """
        with self._lock:
            self._pool.settings = replace(order.settings, root=None)
            self._store_copies(order.copies)
            slots = self._pool.slots()
            holders = {slot.record.holder for slot in slots}
            already_held = order.ticket.dispatch in holders
            has_idle_slot = None in holders
            if not already_held and (order.slot or not has_idle_slot):
                usable = [slot for slot in slots if order.slot in (None, slot.name)]
                self._release_one(usable, finished=set(order.free) - busy)
            return self._pool.claim(order.ticket.dispatch, prefer=order.slot), already_held

    def _release_one(self, slots: list[Slot], finished: set[str]) -> None:
        """Release the first of these slots that a finished dispatch holds."""
        for slot in slots:
            holder = slot.record.holder
            if holder in finished:
                remove_tree(self.folder_of(holder))
                if slot.record.saved is None:
                    slot.salvage()
                self._pool.release(slot)
                return

    def _store_copies(self, copies: tuple[File, ...]) -> None:
        """Write the `copy` files into the cache's checkout, from which slots copy them."""
        if copies == self._copies:
            return
        for path in self.repo.checkout.iterdir():
            if path.name not in (".git", ".agentkit"):
                remove_tree(path)
        small_files.unpack(self.repo.checkout, copies)
        self._copies = copies
