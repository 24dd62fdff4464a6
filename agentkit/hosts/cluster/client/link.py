"""A coordinator's one Dask client: finding a place for a command, and calling its host."""

import asyncio
import logging
import os
import ssl
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from typing import Any, NamedTuple, TypeVar

import msgspec
from distributed import Client, Future, Security

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.units import duration
from agentkit.hosts.cluster import roster
from agentkit.hosts.cluster.access import Access, is_exposed
from agentkit.hosts.cluster.messages import Granted, Message, Refusal, Request, Tell, Ticket
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.cluster.server import station

_CONNECT_SECONDS = 10
_TICK_SECONDS = 0.2
_QUEUED_SECONDS = 2.0
_PING = Tell(ticket=Ticket("nobody", 0))

Tick = Callable[[], None]
"""Called a few times a second during a wait, which it may end by raising."""
M = TypeVar("M", bound=Message)


class HostLost(Exception):
    """Nothing more will be taken from this host for the present ticket."""


class HostUnfit(HostLost):
    """It answers, but cannot do the work, or sends what makes no sense."""


class Wish(NamedTuple):
    resources: Sequence[str]
    only: str | None = None
    """The id of the one host that will do."""
    shunned: Collection[str] = ()

    def fits(self, host: Host) -> bool:
        is_wanted = self.only in (None, host.id) and host.id not in self.shunned
        return is_wanted and not host.problem and all(map(host.offers, self.resources))


class Place(NamedTuple):
    host: Host
    idle: tuple[str, ...]
    lease: "Future[None]"
    """The Dask task that holds the host's resources until the command has ended."""


class Link:
    """Threads share it."""

    def __init__(self, access: Access, *, allow_local: bool, patience: float) -> None:
        self.patience = patience
        self._address = access.address
        self._allow_local = allow_local
        self._topic = f"agentkit-{os.urandom(8).hex()}"
        self._waiting: dict[Ticket, futures.Future[Granted]] = {}
        self._gone: set[str] = set()
        self._silent: dict[str, futures.Future[bytes]] = {}
        """Hosts that Dask has yet to give up, each with a call whose answer would clear it."""
        self._changes = 0
        self._roster: tuple[int, list[Host]] = (-1, [])
        self._asking = threading.Lock()
        self._client = _connect(access)
        self._stream = self._client.scheduler_comm
        self._client.subscribe_topic("all", self._on_change)
        self._client.subscribe_topic(self._topic, self._on_grant)

    @property
    def is_up(self) -> bool:
        """Dask reconnects by itself, but to a scheduler that may know of no subscription."""
        return self._client.status == "running" and self._client.scheduler_comm is self._stream

    def close(self) -> None:
        if self.is_up:  # or the scheduler logs its failure to tell us that we have left
            self._client.unsubscribe_topic("all")
        self._client.close()

    def hosts(self) -> list[Host]:
        with self._asking:
            self._require_up()
            if self._roster[0] != (changes := self._changes):
                workers = self._describe()["workers"]
                self._roster = (changes, roster.hosts_of(workers, allow_local=self._allow_local))
            return [host for host in self._roster[1] if not self._is_silent(host.address)]

    def place(self, ticket: Ticket, repository: str, wish: Wish, tick: Tick) -> Place:
        """Wait until Dask has put a lease on a host that fits."""
        deadline = time.monotonic() + self.patience
        while True:
            if fitting := [host for host in self.hosts() if wish.fits(host)]:
                if place := self._lease(ticket, repository, wish, fitting, tick):
                    return place
                deadline = time.monotonic() + self.patience
            elif wish.only:
                raise HostLost("it has left the cluster")
            elif time.monotonic() > deadline:
                raise AgentkitError(
                    "no-host",
                    f"no host could take it for {duration(self.patience)}",
                    "see `agentkit cluster hosts`, then `agentkit resume`",
                )
            else:
                tick()
                time.sleep(_TICK_SECONDS)

    def call(self, host: Host, request: Request, answer: type[M], tick: Tick) -> M:
        """Every request can be made twice, so one that a broken connection cut off is repeated."""
        deadline = time.monotonic() + self.patience
        pending = self.send(host.address, request)
        try:
            while not pending.done() or isinstance(pending.exception(), OSError):
                if pending.done():
                    time.sleep(_TICK_SECONDS)
                    pending = self.send(host.address, request)
                if futures.wait([pending], _TICK_SECONDS).done and not pending.exception():
                    break
                tick()
                self._require_up()
                if host.address in self._gone:
                    raise HostLost("it has left the cluster")
                if time.monotonic() > deadline:
                    self._silent[host.address] = self.send(host.address, _PING)
                    raise HostLost(f"it has not answered for {duration(self.patience)}")
        finally:
            pending.cancel()
        return _decoded(pending, answer)

    def send(self, address: str, request: Request) -> "futures.Future[bytes]":
        """Make a call without waiting for it."""

        async def run() -> Any:
            data = msgspec.msgpack.encode(request)
            replies = await self._client.run(station.serve, data, workers=[address])
            return replies[address]

        self._require_up()
        return asyncio.run_coroutine_threadsafe(run(), self._client.loop.asyncio_loop)

    def _lease(
        self, ticket: Ticket, repository: str, wish: Wish, fitting: list[Host], tick: Tick
    ) -> Place | None:
        """None if hosts came or went first: only those that were vetted may be chosen.

        Dask chooses by what a host has in all, not by what is free, and leaves a task queued there
        while another host stands idle. So one that has to wait gets in line at every host.
        """
        granted = self._waiting[ticket] = futures.Future()
        hosts = {host.address: host for host in fitting}

        def submit(addresses: list[str]) -> Any:
            return self._client.submit(
                station.lease,
                *(ticket.dispatch, ticket.epoch, repository, self._topic, self.patience),
                key=f"agentkit-{os.urandom(8).hex()}",
                resources=dict.fromkeys(wish.resources, 1),
                workers=addresses,
            )

        try:
            lease, spread_at = submit(list(hosts)), time.monotonic() + _QUEUED_SECONDS
            in_line: dict[str, Any] = {}
            while not futures.wait([granted], _TICK_SECONDS).done:
                tick()
                if lease.status == "error":
                    message = f"Dask could not run agentkit's task: {lease.exception()}"
                    raise AgentkitError("cluster-failed", message, "see the scheduler's log")
                if lease.done() or {h.address for h in self.hosts() if wish.fits(h)} != set(hosts):
                    return None
                if len(hosts) > 1 and not in_line and time.monotonic() > spread_at:
                    in_line = {address: submit([address]) for address in hosts}
            grant = granted.result()
            host = hosts.get(grant.address)
            return Place(host, grant.idle, in_line.get(grant.address, lease)) if host else None
        finally:
            del self._waiting[ticket]

    def _on_grant(self, event: tuple[float, bytes]) -> None:
        """A lease that nobody waits for, as when Dask has run one again, is given back."""
        grant = msgspec.msgpack.decode(event[1], type=Granted)
        waiting = self._waiting.get(grant.ticket)
        if waiting is None:
            self.send(grant.address, Tell(ticket=grant.ticket, stop=True))
        elif not waiting.done():
            waiting.set_result(grant)
        elif waiting.result().address != grant.address:
            self.send(grant.address, Tell(ticket=grant.ticket, stop=True))

    def _on_change(self, event: tuple[float, Any]) -> None:
        action = event[1].get("action") if isinstance(event[1], dict) else None
        if action == "remove-worker":
            self._gone.add(event[1]["worker"])
        elif action == "add-worker":
            self._gone.discard(event[1]["worker"])
        else:
            return
        self._changes += 1

    def _is_silent(self, address: str) -> bool:
        ping = self._silent.get(address)
        if ping and ping.done() and ping.exception():
            ping = self._silent[address] = self.send(address, _PING)
        return ping is not None and not ping.done()

    def _describe(self) -> Any:
        try:
            about = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=self.patience
            )
        except OSError as error:
            raise _unreachable(self._address, error) from None
        if is_exposed(about["address"]):
            message = f"the scheduler also listens on {about['address']}, without TLS"
            raise UsageError("tls-required", message, "start it on a tls:// address")
        return about

    def _require_up(self) -> None:
        if not self.is_up:
            raise _unreachable(self._address, ConnectionError("the connection was lost"))


def _connect(access: Access) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters is raised
    security = None
    if tls := access.tls:
        security = Security(
            require_encryption=True,
            tls_ca_file=str(tls.authority),
            tls_client_cert=str(tls.certificate),
            tls_client_key=str(tls.key),
        )
    try:
        return Client(
            access.address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except Exception as error:  # noqa: BLE001 (Dask raises many kinds, and all mean this)
        raise _unreachable(access.address, error) from None


def _unreachable(address: str, error: BaseException) -> AgentkitError:
    while error.__cause__ and not isinstance(error, ssl.SSLError):
        error = error.__cause__
    hint = "is `agentkit cluster scheduler` running there, with the same certificates?"
    return AgentkitError("cluster-unreachable", f"no scheduler answers at {address}: {error}", hint)


def _decoded(reply: "futures.Future[bytes]", answer: type[M]) -> M:
    if error := reply.exception():
        raise HostUnfit(f"it failed: {type(error).__name__}: {error}")
    try:
        decoded: M | Refusal = msgspec.msgpack.decode(reply.result(), type=answer | Refusal)
    except (msgspec.DecodeError, TypeError) as error:
        raise HostUnfit(f"its answer makes no sense: {error}") from None
    if isinstance(decoded, Refusal):
        raise (HostUnfit if decoded.is_unfit else HostLost)(decoded.reason)
    return decoded
