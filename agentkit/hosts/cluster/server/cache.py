"""A host's cache of one repository, with its pool of slots."""

import threading
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from agentkit.core.settings import WorktreeSettings
from agentkit.files import private_folder, remove_tree
from agentkit.git.remotes import bundles
from agentkit.hosts import shell
from agentkit.hosts.cluster import parcels
from agentkit.hosts.cluster.messages import File, Order, Stock, Upload
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots.pool import Pool
from agentkit.hosts.slots.slot import Slot

_TOLD_OF = 8


class Depot:
    def __init__(self, folder: Path, env: Mapping[str, str], like: str) -> None:
        self.repo = bundles.cache_at(folder, env, like)
        self._pool = Pool(self.repo, WorktreeSettings())
        self._lock = threading.Lock()
        self._copies: tuple[File, ...] | None = None
        self._recover()

    def stock(self, asked: Stock) -> tuple[str, ...]:
        bundles.adopt_rules(self.repo, asked.rules)
        return tuple(bundles.kept(self.repo, _TOLD_OF))

    def receive(self, part: Upload) -> None:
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
        bundles.keep(self.repo, part.commit)

    def holders(self) -> set[str]:
        return {slot.record.holder for slot in self._pool.slots() if slot.record.holder}

    def folder_of(self, dispatch: str) -> Path:
        return self.repo.state / "dispatches" / dispatch

    def claim(self, order: Order, busy: set[str]) -> tuple[Slot, bool]:
        """A slot, and whether the dispatch has held it all along.

        One is taken from a finished dispatch only when it is needed, and is then warm.
        """
        with self._lock:
            self._pool.settings = replace(order.settings, root=None)
            self._hold_copies(order.copies)
            slots, spare = self._pool.slots(), set(order.free) - busy
            holders = {slot.record.holder for slot in slots}
            has_one = order.ticket.dispatch in holders
            if not has_one and (order.slot or None not in holders):
                usable = (s for s in slots if order.slot in (None, s.name))
                self._free(next((s for s in usable if s.record.holder in spare), None))
            return self._pool.claim(order.ticket.dispatch, prefer=order.slot), has_one

    def _free(self, slot: Slot | None) -> None:
        if slot is None or slot.record.holder is None:
            return
        remove_tree(self.folder_of(slot.record.holder))
        if slot.record.saved is None:
            slot.salvage()
        self._pool.release(slot)

    def _hold_copies(self, copies: tuple[File, ...]) -> None:
        """In the cache's own checkout, where a slot takes them from as it would from the user's."""
        if copies == self._copies:
            return
        for path in self.repo.checkout.iterdir():
            if path.name not in (".git", ".agentkit"):
                remove_tree(path)
        parcels.unpack(self.repo.checkout, copies)
        self._copies = copies

    def _recover(self) -> None:
        """End what a killed worker process left running, and put its files on a ref."""
        remove_tree(self.repo.state / "incoming")
        for slot in self._pool.slots():
            if slot.record.holder:
                for folder in self.folder_of(slot.record.holder).glob("*"):
                    shell.end_all(folder)
                    Resident(folder).end()
                slot.salvage()
