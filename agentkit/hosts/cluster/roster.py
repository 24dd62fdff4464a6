"""The list of a cluster's hosts, and why any of them cannot be used.

It comes from the scheduler, so nothing is run on a host before that host has been accepted.
"""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from msgspec import Struct

from agentkit import __version__
from agentkit.hosts.cluster import machine
from agentkit.hosts.cluster.access import is_exposed
from agentkit.hosts.cluster.messages import PROTOCOL

INFO_KEY = "agentkit"
"""The key of a host's `HostInfo` in Dask's description of a worker."""
SLOTS = "slots"
CHECKS = "checks"
"""A separate Dask resource, so that a landing never waits for a long turn to end."""
PROVIDER = "provider:"
ACCOUNT = "account:"


class HostInfo(Struct, frozen=True, kw_only=True):
    """What a host tells the scheduler about itself when it starts."""

    versions: str
    id: str = ""
    """The id of the host's folder. Like its sessions and slots, it survives a restart."""
    machine: str | None = None


class Problem(Struct, frozen=True):
    code: str
    message: str
    hint: str


class Host(Struct, frozen=True, kw_only=True):
    name: str
    address: str
    id: str
    slots: int
    providers: tuple[str, ...]
    accounts: tuple[str, ...]
    problem: Problem | None
    """Why the host cannot be used. None if it can."""

    def offers(self, resource: str) -> bool:
        """Whether the host has this Dask resource."""
        named = (*(PROVIDER + p for p in self.providers), *(ACCOUNT + a for a in self.accounts))
        return resource in (SLOTS, CHECKS, *named)


@cache
def versions() -> str:
    """Return the versions that all machines must share. Other versions call this by its name."""
    return f"agentkit {__version__} (protocol {PROTOCOL}) with distributed {version('distributed')}"


def hosts_of(workers: Mapping[str, Mapping[str, Any]], *, allow_local: bool) -> list[Host]:
    """Return the hosts, sorted by name, from the scheduler's description of its workers."""
    own = HostInfo(versions=versions(), machine=machine.identity())
    found = (_host(address, worker, own, allow_local) for address, worker in workers.items())
    return sorted(found, key=lambda host: host.name)


def _host(address: str, worker: Mapping[str, Any], own: HostInfo, allow_local: bool) -> Host:
    try:
        info = msgspec.convert(worker.get(INFO_KEY), HostInfo)
    except msgspec.ValidationError:
        info = None
    name = str(worker.get("name") or address)
    resources = worker.get("resources") or {}

    def offered(kind: str) -> tuple[str, ...]:
        return tuple(sorted(r.removeprefix(kind) for r in resources if r.startswith(kind)))

    return Host(
        name=name,
        address=address,
        id=info.id if info else "",
        slots=int(resources.get(SLOTS, 0)),
        providers=offered(PROVIDER),
        accounts=offered(ACCOUNT),
        problem=_problem(name, address, info, own, allow_local),
    )


def _problem(
    name: str, address: str, info: HostInfo | None, own: HostInfo, allow_local: bool
) -> Problem | None:
    if is_exposed(address):
        message = (
            f"host {name} listens on {address}, which is not a loopback address and has no TLS"
        )
        return Problem("tls-required", message, "start the cluster on a tls:// address")
    if info is None:
        hint = "start it with `agentkit cluster worker`"
        return Problem("not-a-host", f"the Dask worker {name} does not run agentkit", hint)
    if info.versions != own.versions:
        message = f"host {name} has {info.versions}, and this machine has {own.versions}"
        return Problem("version-mismatch", message, "install the same versions on every machine")
    if allow_local:
        return None
    hint = "pass --allow-local to use it anyway"
    if info.machine is None or own.machine is None:
        unknown = "this machine" if info.machine else "the host"
        message = f"host {name} may be this machine: {unknown} has no machine id"
        return Problem("unknown-host", message, hint)
    if info.machine == own.machine:
        return Problem("local-host", f"host {name} is this machine", hint)
    return None
