"""agentkit inside a Dask worker. Dask places `lease` as a task, and `serve` answers requests.

A lease does nothing until it gets an order with its own ticket. So if Dask runs a lease again by
itself, no command runs twice. Dask refers to both functions by module path, so moving them needs a
new `PROTOCOL`.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
from distributed import get_worker

from agentkit.core.errors import AgentkitError
from agentkit.core.secrets.masker import Masker
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster.messages import (
    Done,
    Download,
    Granted,
    Message,
    Order,
    Poll,
    Receipt,
    Reclaim,
    Refusal,
    Request,
    Stock,
    Stocked,
    Tell,
    Ticket,
    Upload,
)
from agentkit.hosts.cluster.server import recovery, secrecy
from agentkit.hosts.cluster.server.cache import RepositoryCache
from agentkit.hosts.cluster.server.command import HostCommand
from agentkit.hosts.cluster.server.environment import EnvironmentBuilder
from agentkit.hosts.cluster.server.home import lock_folder
from agentkit.hosts.cluster.server.reporter import Reporter

EXTENSION = "agentkit"
_CLOSING_SECONDS = 30.0
_HANDOVER_SECONDS = 20.0
_MAX_CALLS = 256
_UNKNOWN_TICKET = Refusal(reason="it no longer has this command")
_STILL_RUNNING = Refusal(reason="an earlier command of this attempt could not be stopped")


def lease(dispatch: str, epoch: int, repository: str, topic: str, patience: float) -> None:
    """Hold this host's resources for one ticket, until its command has ended."""
    worker = get_worker()
    service: HostService = worker.extensions[EXTENSION]
    ticket = Ticket(dispatch, epoch)

    def announce(idle: tuple[str, ...]) -> None:
        granted = Granted(ticket=ticket, address=worker.address, idle=idle)
        worker.log_event(topic, msgspec.msgpack.encode(granted))

    service.hold(ticket, repository, announce, patience)


async def serve(encoded: bytes, dask_worker: Any) -> bytes:
    """Answer one request, in a thread so that Dask's event loop stays free."""
    service: HostService = dask_worker.extensions[EXTENSION]
    request = msgspec.msgpack.decode(encoded, type=Request)
    answer = await asyncio.wrap_future(service.calls.submit(service.answer, request))
    return msgspec.msgpack.encode(answer)


class HostService:
    """A host's state: its repository caches, its waiting leases and its commands."""

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        secrets: Collection[str],
        build_environment: EnvironmentBuilder,
    ) -> None:
        self._held = ExitStack()
        self.id = lock_folder(folder, self._held)
        self.calls = ThreadPoolExecutor(_MAX_CALLS)
        self._repositories = folder.resolve() / "repositories"
        self._env = env
        self._secrets = secrets
        self._build_environment = build_environment
        self._opening = threading.Lock()
        self._caches: dict[str, RepositoryCache] = {}
        self._changed = threading.Condition()
        self._leases: set[Ticket] = set()
        """The tickets whose leases wait for an order."""
        self._latest: dict[str, Reporter] = {}
        """For each dispatch, the reporter of its latest command."""
        self._is_leaving = False
        self._is_closed = False
        self._recover()

    def hold(
        self,
        ticket: Ticket,
        repository: str,
        announce: Callable[[tuple[str, ...]], None],
        patience: float,
    ) -> None:
        """Announce that the host is ready for this ticket, wait for its order, and run it."""
        with self._changed:
            if self._is_leaving or ticket in self._leases or self._is_stale(ticket):
                return
            self._leases.add(ticket)
        cache = self._caches.get(repository)
        announce(tuple(cache.holders() - self._busy()) if cache else ())
        with self._changed:
            self._changed.wait_for(lambda: ticket not in self._leases, patience)
            self._leases.discard(ticket)
            reporter = self._reporter(ticket)
        if reporter:
            reporter.command.run(self._busy)

    def answer(self, request: Request) -> Message:
        """Answer a request. An error becomes a refusal.

        If it were raised, Dask would take an `OSError` for a broken connection, and log it in full.
        """
        try:
            return self._answer(request)
        except (AgentkitError, OSError) as error:
            return Refusal(reason=f"it failed: {self._masked(error)}", is_unfit=True)

    def hand_over(self) -> None:
        """Stop every command, and give the coordinators a short time to fetch the last edits."""
        with self._changed:
            running = self._leave()
            self._changed.wait_for(
                lambda: self._is_closed or all(command.is_received for command in running),
                _HANDOVER_SECONDS,
            )

    def close(self) -> None:
        """Stop every command. Their work stays in the outbox. Safe to repeat."""
        with self._changed:
            self._is_closed = True
            running = self._leave()
        _stop(running)
        self._held.close()

    def _leave(self) -> list[HostCommand]:
        """Take no more orders, and tell the running commands to stop. Return those commands."""
        self._is_leaving = True
        self._leases.clear()
        self._changed.notify_all()
        running = [self._latest[dispatch].command for dispatch in self._busy()]
        for command in running:
            command.leave()
        return running

    def _recover(self) -> None:
        """Clean up every cache now, since its coordinator may never call again."""
        for folder in self._repositories.glob("*/"):
            try:
                repo = Repository.find(folder, self._env)
                if repo.checkout == folder:  # if the cache is damaged, git looks above it
                    recovery.recover(repo, self._secrets)
            except (AgentkitError, OSError) as error:
                print(f"warning: cannot clean up {folder}: {self._masked(error)}", file=sys.stderr)

    def _masked(self, error: Exception) -> str:
        return secrecy.mask_message(str(error), Masker(self._secrets))

    def _answer(self, request: Request) -> Message:
        match request:
            case Stock():
                return Stocked(commits=self._open_cache(request).prepare(request))
            case Tell():
                return self._tell(request)
            case Poll():
                reporter = self._reporter(request.ticket)
                return reporter.news(request) if reporter else _UNKNOWN_TICKET
            case _ if request.repository not in self._caches:
                return Refusal(reason="it was restarted")
            case Upload():
                self._caches[request.repository].receive(request)
                return Done()
            case Order():
                return self._accept(request)
            case Download():
                outbox = self._caches[request.repository].outbox
                return outbox.part(request.ticket, request.commit, request.offset)
            case Reclaim():
                return self._reclaim(request)
            case Receipt():
                return self._take_receipt(request)

    def _open_cache(self, request: Stock) -> RepositoryCache:
        with self._opening:
            if request.repository not in self._caches:
                folder = self._repositories / request.repository
                repo = bundles.open_cache(folder, self._env, request.like)
                recovery.recover(repo, self._secrets)  # no slot is reused while this fails
                self._caches[request.repository] = RepositoryCache(repo)
            return self._caches[request.repository]

    def _accept(self, order: Order) -> Message:
        """Stop the dispatch's earlier command, and hand the order to its waiting lease."""
        ticket = order.ticket
        cache = self._caches[order.repository]
        environment = self._build_environment(order)
        earlier = self._latest.get(ticket.dispatch)
        if earlier and not self._is_stale(ticket) and not _stop([earlier.command]):
            return _STILL_RUNNING
        with self._changed:
            if self._reporter(ticket):
                return Done()
            if ticket not in self._leases or self._is_stale(ticket):
                return _UNKNOWN_TICKET
            for name in set(order.free) - self._busy():
                self._latest.pop(name, None)
            self._latest[ticket.dispatch] = Reporter(HostCommand(cache, order, environment))
            self._leases.discard(ticket)
            self._changed.notify_all()
        return Done()

    def _tell(self, request: Tell) -> Message:
        with self._changed:
            if request.stop:
                self._leases.discard(request.ticket)
                self._changed.notify_all()
            reporter = self._reporter(request.ticket)
        if reporter is None:
            return _UNKNOWN_TICKET
        reporter.command.post(request.letters)
        if request.stop:
            reporter.command.stop.set()
        return Done()

    def _reclaim(self, request: Reclaim) -> Message:
        reporter = self._reporter(request.ticket)
        if reporter and not _stop([reporter.command]):
            return _STILL_RUNNING
        return self._caches[request.repository].outbox.remains(request)

    def _take_receipt(self, request: Receipt) -> Message:
        self._caches[request.repository].outbox.forget(request.ticket)
        with self._changed:
            reporter = self._reporter(request.ticket)
            if reporter:
                reporter.command.is_received = True
                self._changed.notify_all()
        return Done()

    def _reporter(self, ticket: Ticket) -> Reporter | None:
        latest = self._latest.get(ticket.dispatch)
        if latest and latest.command.order.ticket == ticket:
            return latest
        return None

    def _is_stale(self, ticket: Ticket) -> bool:
        """Whether this ticket, or a later one of its dispatch, has already had its order."""
        latest = self._latest.get(ticket.dispatch)
        return latest is not None and latest.command.order.ticket.epoch >= ticket.epoch

    def _busy(self) -> set[str]:
        """Return the dispatches that have a command running."""
        with self._changed:
            return {name for name, each in self._latest.items() if each.command.end is None}


def _stop(commands: list[HostCommand]) -> bool:
    """Stop the commands, and return whether all of them ended in time."""
    for command in commands:
        command.stop.set()
    return all(command.wait(_CLOSING_SECONDS) for command in commands)
