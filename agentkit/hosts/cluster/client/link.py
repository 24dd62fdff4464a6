"""The coordinator's Dask client, which reserves a host for a command and sends it requests."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from typing import Any, NamedTuple, TypeVar

import msgspec
from distributed import Client, Future

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.units import format_duration
from agentkit.hosts.cluster import joining, probe, roster
from agentkit.hosts.cluster.access import Access, is_exposed
from agentkit.hosts.cluster.messages import Granted, Message, Refusal, Request, Tell, Ticket
from agentkit.hosts.cluster.probe import NoScheduler
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.cluster.server import service

_CONNECT_SECONDS = 10
_TICK_SECONDS = 0.2
_QUEUED_SECONDS = 2.0
_PING = Tell(ticket=Ticket("nobody", 0))

OnPoll = Callable[[], None]
"""A callback that runs a few times a second during a wait. It can raise to end the wait."""
M = TypeVar("M", bound=Message)


class HostLost(Exception):
    """The host is given up for the current ticket, and nothing more is accepted from it."""


class HostUnfit(HostLost):
    """The host answers, but cannot do the work or sends invalid data."""


class HostRequirements(NamedTuple):
    """What a command requires of a host."""

    resources: Sequence[str]
    only: str | None = None
    """The id of the host that must be used, if any."""
    shunned: Collection[str] = ()
    """The ids of hosts that must not be used."""

    def fits(self, host: Host) -> bool:
        is_wanted = self.only in (None, host.id) and host.id not in self.shunned
        return is_wanted and not host.problem and all(map(host.offers, self.resources))


class Reservation(NamedTuple):
    """A host that waits for a ticket's order."""

    host: Host
    idle: tuple[str, ...]
    """The dispatches that hold one of the host's slots, but run nothing there."""
    lease: "Future[None]"
    """The Dask task that holds the host's resources until the command has ended."""


class Link:
    """A connection to a scheduler, shared by threads.

    `patience` is the number of seconds to wait for a suitable host, or for a host's answer.
    """

    def __init__(self, access: Access, *, allow_local: bool, patience: float) -> None:
        self.patience = patience
        self._address = access.address
        self._allow_local = allow_local
        self._topic = f"agentkit-{os.urandom(8).hex()}"
        self._waiting: dict[Ticket, futures.Future[Granted]] = {}
        self._gone: set[str] = set()
        self._silent: dict[str, futures.Future[bytes]] = {}
        """Hosts that stopped answering but that Dask still lists, each with a pending ping."""
        self._membership_changes = 0
        self._hosts: list[Host] = []
        self._hosts_as_of = -1
        self._roster_lock = threading.Lock()
        self._client = _connect(access)
        self._stream = self._client.scheduler_comm
        self._client.subscribe_topic("all", self._on_change)
        self._client.subscribe_topic(self._topic, self._on_grant)

    @property
    def is_up(self) -> bool:
        """Whether the first connection is still open.

        Dask reconnects by itself, but the scheduler may then have lost this client's subscriptions.
        """
        return self._client.status == "running" and self._client.scheduler_comm is self._stream

    def close(self) -> None:
        if self.is_up:  # else the scheduler logs an error when it reports this client's exit
            self._client.unsubscribe_topic("all")
        self._client.close()

    def hosts(self) -> list[Host]:
        """Return the hosts, except silent ones. The list is cached until one joins or leaves."""
        with self._roster_lock:
            self._require_up()
            changes = self._membership_changes
            if changes != self._hosts_as_of:
                workers = self._scheduler_info()["workers"]
                self._hosts = roster.hosts_of(workers, allow_local=self._allow_local)
                self._hosts_as_of = changes
            return [host for host in self._hosts if not self._is_silent(host.address)]

    def host_with_id(self, host_id: str | None) -> Host | None:
        """Return the host with this id, if it is in the cluster and usable."""
        wanted = HostRequirements((), only=host_id or "")
        return next(filter(wanted.fits, self.hosts()), None)

    def reserve(
        self, ticket: Ticket, repository: str, wanted: HostRequirements, tick: OnPoll
    ) -> Reservation:
        """Wait until Dask has started this ticket's lease on a suitable host."""
        deadline = time.monotonic() + self.patience
        while True:
            fitting = self._fitting(wanted)
            if fitting:
                reservation = self._lease(ticket, repository, wanted, fitting, tick)
                if reservation:
                    return reservation
                deadline = time.monotonic() + self.patience
            elif wanted.only:
                raise HostLost("it has left the cluster")
            elif time.monotonic() > deadline:
                raise AgentkitError(
                    "no-host",
                    f"no host was available for {format_duration(self.patience)}",
                    "check `agentkit cluster hosts`, then run `agentkit resume`",
                )
            else:
                tick()
                time.sleep(_TICK_SECONDS)

    def call(self, host: Host, request: Request, answer: type[M], tick: OnPoll) -> M:
        """Send a request, and wait for its answer.

        A request that a broken connection cut off is sent again. All requests are safe to repeat.
        """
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
                    raise HostLost(f"it has not answered for {format_duration(self.patience)}")
        finally:
            pending.cancel()
        return _decoded(pending, answer)

    def send(self, address: str, request: Request) -> "futures.Future[bytes]":
        """Send a request without waiting for its answer."""

        async def run() -> Any:
            data = msgspec.msgpack.encode(request)
            replies = await self._client.run(service.serve, data, workers=[address])
            return replies[address]

        self._require_up()
        return asyncio.run_coroutine_threadsafe(run(), self._client.loop.asyncio_loop)

    def _fitting(self, wanted: HostRequirements) -> dict[str, Host]:
        """Return the suitable hosts, by address."""
        return {host.address: host for host in self.hosts() if wanted.fits(host)}

    def _lease(
        self,
        ticket: Ticket,
        repository: str,
        wanted: HostRequirements,
        hosts: dict[str, Host],
        tick: OnPoll,
    ) -> Reservation | None:
        """Submit a lease, and wait for one of `hosts` to start it.

        Returns None if the suitable hosts change first, since only validated ones may be used.

        Dask chooses a host by its total resources, not by its free ones, and may leave a task
        queued there while another host is idle. So a lease that has to wait is queued at each host.
        """
        granted = self._waiting[ticket] = futures.Future()

        def submit(addresses: list[str]) -> Any:
            return self._client.submit(
                service.lease,
                *(ticket.dispatch, ticket.epoch, repository, self._topic, self.patience),
                key=f"agentkit-{os.urandom(8).hex()}",
                resources=dict.fromkeys(wanted.resources, 1),
                workers=addresses,
            )

        try:
            lease = submit(list(hosts))
            spread_at = time.monotonic() + _QUEUED_SECONDS
            queued: dict[str, Any] = {}
            while not futures.wait([granted], _TICK_SECONDS).done:
                tick()
                if lease.status == "error":
                    message = f"Dask could not run agentkit's task: {lease.exception()}"
                    raise AgentkitError("cluster-failed", message, "see the scheduler's log")
                if lease.done() or self._fitting(wanted).keys() != hosts.keys():
                    return None
                if len(hosts) > 1 and not queued and time.monotonic() > spread_at:
                    queued = {address: submit([address]) for address in hosts}
            grant = granted.result()
            host = hosts.get(grant.address)
            if host is None:
                return None
            return Reservation(host, grant.idle, queued.get(grant.address, lease))
        finally:
            del self._waiting[ticket]

    def _on_grant(self, event: tuple[float, bytes]) -> None:
        """Pass a grant to the thread that waits for it, and cancel any other lease.

        There are others when Dask runs a lease again, or when several hosts had it queued.
        """
        grant = msgspec.msgpack.decode(event[1], type=Granted)
        waiting = self._waiting.get(grant.ticket)
        if waiting is None:
            self.send(grant.address, Tell(ticket=grant.ticket, stop=True))
        elif not waiting.done():
            waiting.set_result(grant)
        elif waiting.result().address != grant.address:
            self.send(grant.address, Tell(ticket=grant.ticket, stop=True))

    def _on_change(self, event: tuple[float, Any]) -> None:
        """Note that a host has joined or left."""
        _, details = event
        if not isinstance(details, dict):
            return
        if details.get("action") == "remove-worker":
            self._gone.add(details["worker"])
            self._membership_changes += 1
        elif details.get("action") == "add-worker":
            self._gone.discard(details["worker"])
            self._membership_changes += 1

    def _is_silent(self, address: str) -> bool:
        """Whether a host that stopped answering has still not answered its ping."""
        ping = self._silent.get(address)
        if ping and ping.done() and ping.exception():
            ping = self._silent[address] = self.send(address, _PING)
        return ping is not None and not ping.done()

    def _scheduler_info(self) -> Any:
        try:
            info = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=self.patience
            )
        except OSError as error:
            raise NoScheduler.at(self._address, error) from None
        if is_exposed(info["address"]):
            message = f"the scheduler also listens on {info['address']}, without TLS"
            raise UsageError("tls-required", message, "start it on a tls:// address")
        return info

    def _require_up(self) -> None:
        if not self.is_up:
            raise NoScheduler.at(self._address, "the connection was lost")


def _connect(access: Access) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # real errors are raised
    probe.require_scheduler(access.address, access.context, wait=_CONNECT_SECONDS)
    security = joining.security_for(access)
    versions = joining.require_same_versions(access.address, security.get_connection_args("client"))
    with futures.ThreadPoolExecutor(1) as thread:  # the caller's thread may have an event loop
        thread.submit(asyncio.run, versions).result()
    try:
        return Client(
            access.address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except Exception as error:  # noqa: BLE001 (Dask raises many kinds, and all mean this)
        raise NoScheduler.at(access.address, error) from None


def _decoded(reply: "futures.Future[bytes]", answer: type[M]) -> M:
    """Return a host's answer. Raise if it is an error, a refusal, or not of the expected type."""
    failure = reply.exception()
    if failure:
        raise HostUnfit(f"it failed: {type(failure).__name__}: {failure}")
    try:
        decoded: M | Refusal = msgspec.msgpack.decode(reply.result(), type=answer | Refusal)
    except (msgspec.DecodeError, TypeError) as error:
        raise HostUnfit(f"its reply cannot be read: {error}") from None
    if isinstance(decoded, Refusal):
        if decoded.is_unfit:
            raise HostUnfit(decoded.reason)
        raise HostLost(decoded.reason)
    return decoded
