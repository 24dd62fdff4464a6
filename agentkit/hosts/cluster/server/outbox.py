"""What a host has for its coordinator: each turn's last snapshot, and the bundles being fetched.

It is all on disk, so the coordinator can still fetch it after either side has restarted.
"""

from pathlib import Path

import msgspec

from agentkit.files import private_folder, remove_tree, write_atomically
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster.messages import CHUNK_BYTES, File, Parcel, Reclaim, Remains, Ticket

_BUNDLE = "snapshot.bundle"
_IGNORED = "ignored"


class Outbox:
    """One repository's unfetched work, by ticket. It stays until the coordinator has it."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo

    def last_snapshot(self, ticket: Ticket) -> str | None:
        return self._repo.objects.resolve(ticket.ref)

    def keep_snapshot(self, ticket: Ticket, commit: str) -> None:
        self._repo.set_ref(ticket.ref, commit)

    def keep_ignored(self, ticket: Ticket, files: tuple[File, ...]) -> None:
        if files:
            file = private_folder(self._folder(ticket)) / _IGNORED
            write_atomically(file, msgspec.msgpack.encode(files))

    def remains(self, request: Reclaim) -> Remains:
        """Return what is kept of a turn that has ended."""
        commit = self.last_snapshot(request.ticket)
        snapshot = None
        if commit and commit not in request.known:
            known = bundles.existing_commits(self._repo, request.known)
            snapshot = self.bundle(request.ticket, commit, known)
        ignored: tuple[File, ...] = ()
        file = self._folder(request.ticket) / _IGNORED
        if file.exists():
            ignored = msgspec.msgpack.decode(file.read_bytes(), type=tuple[File, ...])
        return Remains(snapshot=snapshot, ignored=ignored)

    def bundle(self, ticket: Ticket, commit: str, known: list[str]) -> Parcel:
        """Bundle a snapshot for a coordinator with the `known` commits. Return the first part."""
        with (private_folder(self._folder(ticket)) / _BUNDLE).open("wb") as file:
            bundles.write(self._repo, commit, known, file)
        return self.part(ticket, commit, 0)

    def part(self, ticket: Ticket, commit: str, offset: int) -> Parcel:
        """Return the part of the ticket's latest bundle that starts at `offset`."""
        path = self._folder(ticket) / _BUNDLE
        with path.open("rb") as file:
            file.seek(offset)
            return Parcel(commit=commit, size=path.stat().st_size, data=file.read(CHUNK_BYTES))

    def forget(self, ticket: Ticket) -> None:
        """Delete what the coordinator has received. The slot's reflog still has the snapshots."""
        if self.last_snapshot(ticket):
            self._repo.delete_refs([ticket.ref])
        remove_tree(self._folder(ticket))

    def _folder(self, ticket: Ticket) -> Path:
        return self._repo.state / "outbox" / f"{ticket.dispatch}.{ticket.epoch}"
