"""agentkit inside a Dask worker. `lease` is the task that Dask places, and `serve` takes calls.

A lease does nothing until it gets an order with its own ticket. So when Dask runs one again by
itself, no command runs twice.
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
from agentkit.hosts.cluster.server.cache import Depot
from agentkit.hosts.cluster.server.command import Errand
from agentkit.hosts.cluster.server.environment import Outfitter
from agentkit.hosts.cluster.server.home import occupy
from agentkit.hosts.cluster.server.reporter import Reporter

EXTENSION = "agentkit"
_CLOSING_SECONDS = 30.0
_MOST_CALLS = 256
_FENCED = Refusal(reason="it no longer has this command")


def lease(dispatch: str, epoch: int, repository: str, topic: str, patience: float) -> None:
    worker = get_worker()
    station: Station = worker.extensions[EXTENSION]
    ticket = Ticket(dispatch, epoch)

    def announce(idle: tuple[str, ...]) -> None:
        granted = Granted(ticket=ticket, address=worker.address, idle=idle)
        worker.log_event(topic, msgspec.msgpack.encode(granted))

    station.hold(ticket, repository, announce, patience)


async def serve(request: bytes, dask_worker: Any) -> bytes:
    station: Station = dask_worker.extensions[EXTENSION]
    asked = msgspec.msgpack.decode(request, type=Request)
    answer = await asyncio.wrap_future(station.calls.submit(station.answer, asked))
    return msgspec.msgpack.encode(answer)


class Station:
    def __init__(self, folder: Path, env: Mapping[str, str], outfitter: Outfitter) -> None:
        self._held = ExitStack()
        self.id = occupy(folder, self._held)
        self.calls = ThreadPoolExecutor(_MOST_CALLS)
        self._folder = folder
        self._env = env
        self._outfitter = outfitter
        self._opening = threading.Lock()
        self._depots: dict[str, Depot] = {}
        self._changed = threading.Condition()
        self._leases: set[Ticket] = set()
        """Those that wait for their order."""
        self._latest: dict[str, Reporter] = {}
        """For each dispatch, its errand of the highest epoch."""

    def hold(
        self,
        ticket: Ticket,
        repository: str,
        announce: Callable[[tuple[str, ...]], None],
        patience: float,
    ) -> None:
        """Wait for this ticket's order, and carry it out."""
        with self._changed:
            if ticket in self._leases or self._is_stale(ticket):
                return
            self._leases.add(ticket)
        depot = self._depots.get(repository)
        announce(tuple(depot.holders() - self._busy()) if depot else ())
        with self._changed:
            self._changed.wait_for(lambda: ticket not in self._leases, patience)
            self._leases.discard(ticket)
            reporter = self._reporter(ticket)
        if reporter:
            reporter.errand.run(self._busy)

    def answer(self, request: Request) -> Message:
        """Through Dask, an `OSError` would look like a broken connection, and be logged in full."""
        try:
            return self._answer(request)
        except (AgentkitError, OSError) as error:
            return Refusal(reason=f"it failed: {error}", is_unfit=True)

    def close(self) -> None:
        """Stop every command. Their work stays on refs of this host."""
        with self._changed:
            self._leases.clear()
            self._changed.notify_all()
            errands = [reporter.errand for reporter in self._latest.values()]
        _stop(errands)
        self._held.close()

    def _answer(self, request: Request) -> Message:
        match request:
            case Stock():
                return Stocked(commits=self._open(request).stock(request))
            case Upload() | Order() if request.repository not in self._depots:
                return Refusal(reason="it was restarted")
            case Upload():
                self._depots[request.repository].receive(request)
                return Done()
            case Order():
                return self._accept(request)
            case Tell():
                return self._tell(request)
            case Poll() | Download():
                if (reporter := self._reporter(request.ticket)) is None:
                    return _FENCED
                if isinstance(request, Poll):
                    return reporter.news(request)
                return reporter.parcel(request.offset)

    def _open(self, asked: Stock) -> Depot:
        with self._opening:
            if asked.repository not in self._depots:
                folder = self._folder / "repositories" / asked.repository
                self._depots[asked.repository] = Depot(folder, self._env, asked.like)
            return self._depots[asked.repository]

    def _accept(self, order: Order) -> Message:
        ticket, depot = order.ticket, self._depots[order.repository]
        outfit = self._outfitter(order)
        earlier = self._latest.get(ticket.dispatch)
        if earlier and not self._is_stale(ticket) and not _stop([earlier.errand]):
            return Refusal(reason="an earlier command of this dispatch does not end")
        with self._changed:
            if self._reporter(ticket):
                return Done()
            if ticket not in self._leases or self._is_stale(ticket):
                return _FENCED
            for name in set(order.free) - self._busy():
                self._latest.pop(name, None)
            self._latest[ticket.dispatch] = Reporter(Errand(depot, order, outfit))
            self._leases.discard(ticket)
            self._changed.notify_all()
        return Done()

    def _tell(self, told: Tell) -> Message:
        with self._changed:
            if told.stop:
                self._leases.discard(told.ticket)
                self._changed.notify_all()
            reporter = self._reporter(told.ticket)
        if reporter is None:
            return _FENCED
        reporter.errand.post(told.letters)
        if told.stop:
            reporter.errand.stop.set()
        return Done()

    def _reporter(self, ticket: Ticket) -> Reporter | None:
        latest = self._latest.get(ticket.dispatch)
        return latest if latest and latest.errand.order.ticket == ticket else None

    def _is_stale(self, ticket: Ticket) -> bool:
        latest = self._latest.get(ticket.dispatch)
        return latest is not None and latest.errand.order.ticket.epoch >= ticket.epoch

    def _busy(self) -> set[str]:
        with self._changed:
            return {name for name, each in self._latest.items() if each.errand.end is None}


def _stop(errands: list[Errand]) -> bool:
    """Whether all of them ended in time."""
    for errand in errands:
        errand.stop.set()
    return all(errand.wait(_CLOSING_SECONDS) for errand in errands)
