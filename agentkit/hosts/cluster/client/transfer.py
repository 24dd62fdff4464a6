"""Sending each host the git objects that it lacks, and fetching its snapshots.

Both sides keep a bundle in memory while they read it.
"""

import hashlib
import os
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from agentkit.git.command import GitError
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster import machine
from agentkit.hosts.cluster.client.link import HostUnfit, Link, OnPoll
from agentkit.hosts.cluster.messages import (
    CHUNK_BYTES,
    Done,
    Download,
    Parcel,
    Receipt,
    Reclaim,
    Remains,
    Stock,
    Stocked,
    Ticket,
    Upload,
)
from agentkit.hosts.cluster.roster import Host

_REMEMBERED_COMMITS = 8
_MAX_SNAPSHOT_BYTES = 2 << 30


class _KnownCache:
    """The commits that one host's cache is known to have."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_open = False
        self.commits: deque[str] = deque(maxlen=_REMEMBERED_COMMITS)


class ObjectTransfer:
    """Transfers git objects between one repository and the hosts of one cluster."""

    def __init__(self, repo: Repository, link: Link) -> None:
        self.link = link
        place = f"{machine.identity() or os.uname().nodename} ".encode() + bytes(repo.common)
        self.repository = hashlib.sha256(place).hexdigest()[:16]
        """The name of this clone's cache on every host."""
        self._repo = repo
        self._caches: dict[tuple[str, str], _KnownCache] = {}

    def send(self, host: Host, commit: str, tick: OnPoll) -> int:
        """Make sure that the host has `commit`, and return the number of bytes sent.

        Each host gets one bundle at a time, so that nothing is sent twice.
        """
        with self._opened(host, commit, tick) as cache:
            if commit in cache.commits:
                return 0
            size = self._upload(host, commit, tuple(cache.commits), tick)
            cache.commits.append(commit)
            return size

    def forget(self, host: Host) -> None:
        """Forget what the host has, so that the next `send` asks it again."""
        self._caches.pop((host.id, host.address), None)

    def fetch(self, host: Host, ticket: Ticket, parcel: Parcel, tick: OnPoll) -> None:
        """Download the rest of a snapshot, validate its objects, and add them to the repository."""
        if parcel.size > _MAX_SNAPSHOT_BYTES:
            raise HostUnfit("its snapshot is over the limit of 2 GB")
        with tempfile.TemporaryFile() as file:
            file.write(parcel.data)
            while file.tell() < parcel.size:
                more = Download(
                    repository=self.repository,
                    ticket=ticket,
                    commit=parcel.commit,
                    offset=file.tell(),
                )
                if not file.write(self.link.call(host, more, Parcel, tick).data):
                    raise HostUnfit("its snapshot is incomplete")
            file.seek(0)
            try:
                bundles.read(self._repo, file, trusted=False)
            except GitError as error:
                if error.code != "bad-bundle":
                    raise
                raise HostUnfit(error.message) from None

    def reclaim(self, host: Host, ticket: Ticket, known: tuple[str, ...], tick: OnPoll) -> Remains:
        """Fetch what a host has kept of a turn. `known` has commits that need not be sent."""
        with self._opened(host, known[0], tick):
            present = tuple(bundles.existing_commits(self._repo, known))
        request = Reclaim(repository=self.repository, ticket=ticket, known=present)
        remains = self.link.call(host, request, Remains, tick)
        if remains.snapshot:
            self.fetch(host, ticket, remains.snapshot, tick)
        return remains

    def confirm(self, host: Host, ticket: Ticket) -> None:
        """Tell a host that all of a command's work has arrived."""
        self.link.send(host.address, Receipt(repository=self.repository, ticket=ticket))

    @contextmanager
    def _opened(self, host: Host, like: str, tick: OnPoll) -> Iterator[_KnownCache]:
        """Lock the record of a host's cache, and have the host open that cache."""
        cache = self._caches.setdefault((host.id, host.address), _KnownCache())
        while not cache.lock.acquire(timeout=0.2):
            tick()
        try:
            if not cache.is_open:
                self._open(host, cache, like, tick)
            yield cache
        finally:
            cache.lock.release()

    def _open(self, host: Host, cache: _KnownCache, like: str, tick: OnPoll) -> None:
        rules = bundles.local_rules(self._repo)
        request = Stock(repository=self.repository, like=like, rules=rules)
        theirs = self.link.call(host, request, Stocked, tick).commits
        cache.commits.extend(reversed(bundles.existing_commits(self._repo, theirs)))
        cache.is_open = True

    def _upload(self, host: Host, commit: str, known: tuple[str, ...], tick: OnPoll) -> int:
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
