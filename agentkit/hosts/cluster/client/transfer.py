"""Giving each host the objects that it lacks, and taking snapshots back."""

import hashlib
import os
import tempfile
import threading
from collections import deque

from agentkit.git.command import GitError
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster import machine
from agentkit.hosts.cluster.client.link import HostUnfit, Link, Tick
from agentkit.hosts.cluster.messages import (
    CHUNK_BYTES,
    Done,
    Download,
    Parcel,
    Stock,
    Stocked,
    Ticket,
    Upload,
)
from agentkit.hosts.cluster.roster import Host

_REMEMBERED = 8
_LARGEST_SNAPSHOT = 2 << 30


class _Shelf:
    """What one host is known to have."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_open = False
        self.commits: deque[str] = deque(maxlen=_REMEMBERED)


class Shipper:
    def __init__(self, repo: Repository, link: Link) -> None:
        self.link = link
        place = f"{machine.identity() or os.uname().nodename} ".encode() + bytes(repo.common)
        self.repository = hashlib.sha256(place).hexdigest()[:16]
        """The name of this clone's cache on every host."""
        self._repo = repo
        self._shelves: dict[tuple[str, str], _Shelf] = {}

    def send(self, host: Host, commit: str, tick: Tick) -> int:
        """Returns the bundle's size. One goes to a host at a time, so nothing is sent twice."""
        shelf = self._shelf(host)
        while not shelf.lock.acquire(timeout=0.2):
            tick()
        try:
            if not shelf.is_open:
                self._open(host, shelf, commit, tick)
            if commit in shelf.commits:
                return 0
            size = self._upload(host, commit, tuple(shelf.commits), tick)
            shelf.commits.append(commit)
            return size
        finally:
            shelf.lock.release()

    def forget(self, host: Host) -> None:
        """Ask it again what it has."""
        self._shelves.pop((host.id, host.address), None)

    def fetch(self, host: Host, ticket: Ticket, parcel: Parcel, tick: Tick) -> None:
        """Bring a snapshot's objects into the repository, if they are sound."""
        if parcel.size > _LARGEST_SNAPSHOT:
            raise HostUnfit("its snapshot is over the limit of 2 GB")
        with tempfile.TemporaryFile() as file:
            file.write(parcel.data)
            while file.tell() < parcel.size:
                more = Download(ticket=ticket, offset=file.tell())
                if not file.write(self.link.call(host, more, Parcel, tick).data):
                    raise HostUnfit("its snapshot ends too early")
            file.seek(0)
            try:
                bundles.read(self._repo, file, trusted=False)
            except GitError as error:
                if error.code != "bad-bundle":
                    raise
                raise HostUnfit(error.message) from None

    def _shelf(self, host: Host) -> _Shelf:
        return self._shelves.setdefault((host.id, host.address), _Shelf())

    def _open(self, host: Host, shelf: _Shelf, like: str, tick: Tick) -> None:
        rules = bundles.local_rules(self._repo)
        asked = Stock(repository=self.repository, like=like, rules=rules)
        theirs = self.link.call(host, asked, Stocked, tick).commits
        shelf.commits.extend(reversed(bundles.present(self._repo, theirs)))
        shelf.is_open = True

    def _upload(self, host: Host, commit: str, known: tuple[str, ...], tick: Tick) -> int:
        with tempfile.TemporaryFile() as file:
            bundles.write(self._repo, commit, known, file)
            size = file.tell()
            for offset in range(0, size, CHUNK_BYTES):
                file.seek(offset)
                part = Upload(
                    repository=self.repository,
                    commit=commit,
                    offset=offset,
                    data=file.read(CHUNK_BYTES),
                    size=size,
                )
                self.link.call(host, part, Done, tick)
        return size
