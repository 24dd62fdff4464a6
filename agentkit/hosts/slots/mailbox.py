"""A worker's spawn requests. They are files in its slot, which every sandbox lets it write."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from agentkit.core import layout, spawn_requests
from agentkit.core.spawn_requests import SpawnRequest
from agentkit.files import remove_tree, write_atomically
from agentkit.hosts.slots import supplies
from agentkit.procs.lifeline import Bell


class Mailbox:
    def __init__(self, slot: Path) -> None:
        self._slot = slot
        self._folder = slot / layout.SPAWN
        self.bell = Bell(self._folder / "bell")

    def open(self) -> None:
        """Create the folder, replacing whatever else the worker has put at its path."""
        supplies.ensure_real_folder(self._slot, layout.SPAWN)

    def post(self, nonce: str, request: SpawnRequest) -> None:
        """Write a request, and wake the supervisor."""
        self.open()
        write_atomically(self._file(nonce), msgspec.json.encode(request))
        # The sandbox may deny a bell that is outside the slot. The supervisor also polls.
        with suppress(PermissionError):
            self.bell.ring()

    def is_pending(self, nonce: str) -> bool:
        """Whether the request is still there."""
        return self._file(nonce).exists()

    def remove(self, nonce: str) -> None:
        with suppress(OSError):
            if self._folder.resolve() == self._folder:  # the worker may have put a link there
                remove_tree(self._file(nonce))

    def requests(self) -> Iterator[tuple[str, SpawnRequest | None]]:
        """Yield each request with its nonce. The request is None if its file is invalid."""
        for file in sorted(self._folder.glob("[0-9a-f]*.json")):
            data = supplies.read_regular_file(file, spawn_requests.MAX_REQUEST_BYTES)
            try:
                yield file.stem, msgspec.json.decode(data, type=SpawnRequest)
            except (msgspec.DecodeError, ValueError):
                yield file.stem, None

    def _file(self, nonce: str) -> Path:
        return self._folder / f"{nonce}.json"
