"""agentkit inside a Dask worker. Dask places `lease` as a task, and `serve` answers requests.

A lease does nothing until it gets an order with its own ticket. So if Dask runs a lease again by
itself, no command runs twice. Dask refers to both functions by module path, so moving them needs a
new `PROTOCOL`.
"""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
from distributed import get_worker

from agentkit.core.errors import AgentkitError
from agentkit.hosts.cluster.messages import (
    Done,
    Download,
    Granted,
    Message,
    Order,
    Poll,
    Refusal,
    Request,
    Stock,
    Stocked,
    Tell,
    Ticket,
    Upload,
)
from agentkit.hosts.cluster.server.cache import RepositoryCache
from agentkit.hosts.cluster.server.command import HostCommand
from agentkit.hosts.cluster.server.environment import EnvironmentBuilder
from agentkit.hosts.cluster.server.home import lock_folder
from agentkit.hosts.cluster.server.reporter import Reporter

EXTENSION = "agentkit"
_CLOSING_SECONDS = 30.0
_MAX_CALLS = 256
_UNKNOWN_TICKET = Refusal(reason="it no longer has this command")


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
        self, folder: Path, env: Mapping[str, str], build_environment: EnvironmentBuilder
    ) -> None:
        self._held = ExitStack()
        self.id = lock_folder(folder, self._held)
        self.calls = ThreadPoolExecutor(_MAX_CALLS)
        self._folder = folder
        self._env = env
        self._build_environment = build_environment
        self._opening = threading.Lock()
        self._caches: dict[str, RepositoryCache] = {}
        self._changed = threading.Condition()
        self._leases: set[Ticket] = set()
        """The tickets whose leases wait for an order."""
        self._latest: dict[str, Reporter] = {}
        """For each dispatch, the reporter of its latest command."""

    def hold(
        self,
        ticket: Ticket,
        repository: str,
        announce: Callable[[tuple[str, ...]], None],
        patience: float,
    ) -> None:
        """Announce that the host is ready for this ticket, wait for its order, and run it."""
        with self._changed:
            if ticket in self._leases or self._is_stale(ticket):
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
            return Refusal(reason=f"it failed: {error}", is_unfit=True)

    def close(self) -> None:
        """Stop every command. Their work stays on refs of this host."""
        with self._changed:
            self._leases.clear()
            self._changed.notify_all()
            commands = [reporter.command for reporter in self._latest.values()]
        _stop(commands)
        self._held.close()

    def _answer(self, request: Request) -> Message:
        match request:
            case Stock():
                return Stocked(commits=self._open_cache(request).prepare(request))
            case Upload() | Order() if request.repository not in self._caches:
                return Refusal(reason="it was restarted")
            case Upload():
                self._caches[request.repository].receive(request)
                return Done()
            case Order():
                return self._accept(request)
            case Tell():
                return self._tell(request)
            case Poll() | Download():
                reporter = self._reporter(request.ticket)
                if reporter is None:
                    return _UNKNOWN_TICKET
                if isinstance(request, Poll):
                    return reporter.news(request)
                return reporter.parcel(request.offset)

    def _open_cache(self, request: Stock) -> RepositoryCache:
        with self._opening:
            if request.repository not in self._caches:
                folder = self._folder / "repositories" / request.repository
                self._caches[request.repository] = RepositoryCache(folder, self._env, request.like)
            return self._caches[request.repository]

    def _accept(self, order: Order) -> Message:
        """Stop the dispatch's earlier command, and hand the order to its waiting lease."""
        ticket = order.ticket
        cache = self._caches[order.repository]
        environment = self._build_environment(order)
        earlier = self._latest.get(ticket.dispatch)
        if earlier and not self._is_stale(ticket) and not _stop([earlier.command]):
            return Refusal(reason="an earlier command of this attempt could not be stopped")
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
