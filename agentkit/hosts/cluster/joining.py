"""What a host or a coordinator asks the scheduler before it joins the cluster."""

import asyncio
import pickle
from collections.abc import Mapping
from typing import Any

from distributed import Security
from distributed.core import rpc

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.hosts.cluster import roster
from agentkit.hosts.cluster.access import Access
from agentkit.hosts.cluster.probe import NoScheduler

_ANSWER_SECONDS = 10.0
_PING_SECONDS = 3.0

ConnectionArgs = Mapping[str, Any]
"""The TLS settings of a Dask connection."""


def security_for(access: Access) -> Any:
    """Return Dask's form of the address's certificates."""
    if access.tls is None:
        return Security()
    return Security(
        require_encryption=True,
        tls_ca_file=str(access.tls.authority),
        tls_client_cert=str(access.tls.certificate),
        tls_client_key=str(access.tls.key),
    )


async def require_same_versions(address: str, args: ConnectionArgs) -> None:
    """Raise unless the scheduler has this machine's versions of agentkit and Dask."""
    try:
        reply = await _ask(address, args, "run_function", function=pickle.dumps(roster.versions))
        theirs = reply["result"]
    except (ImportError, AttributeError):  # raised there, by `pickle`
        theirs = "no usable agentkit"
    if theirs != roster.versions():
        raise UsageError(
            "version-mismatch",
            f"the scheduler at {address} has {theirs}, and this machine has {roster.versions()}",
            "install the same versions on every machine, and restart the scheduler and the hosts",
        )


async def prepare_host(address: str, args: ConnectionArgs, name: str, host_id: str) -> None:
    """Raise if the scheduler has other versions, or another host with this name.

    After a power cut, the scheduler still lists this host's earlier process, which is dropped here.
    """
    await require_same_versions(address, args)
    workers = (await _ask(address, args, "identity", n_workers=-1))["workers"]
    for other in roster.hosts_of(workers, allow_local=True):
        if other.id == host_id and not await _answers(other.address, args):
            await _ask(address, args, "unregister", address=other.address, stimulus_id="restart")
        elif other.name == name:
            raise name_taken(name)


def name_taken(name: str) -> AgentkitError:
    message = f"the cluster already has a host named {name}"
    return UsageError("name-taken", message, "give this host another name, with --name")


async def _answers(address: str, args: ConnectionArgs) -> bool:
    try:
        await asyncio.wait_for(_ask(address, args, "identity"), _PING_SECONDS)
    except (NoScheduler, TimeoutError):
        return False
    return True


async def _ask(address: str, args: ConnectionArgs, operation: str, /, **fields: object) -> Any:
    """Send one request to a Dask process, on a connection of its own."""
    try:
        async with asyncio.timeout(_ANSWER_SECONDS), rpc(address, connection_args=args) as node:
            return await getattr(node, operation)(**fields)
    except OSError as error:
        raise NoScheduler.at(address, str(error) or "timed out") from None
    except (MemoryError, OverflowError):  # Dask has read another program's greeting as a length
        raise NoScheduler.at(address, "another program uses that port") from None
