"""`cluster`: create certificates, and build the command lines of Dask's scheduler and workers.

This is the only command that imports the cluster's code.
"""

import asyncio
import socket
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import UsageError
from agentkit.engine.runners.cluster_access import access_of, certificates_of, users_settings
from agentkit.hosts.cluster import probe
from agentkit.hosts.cluster.access import Access, require_extra
from agentkit.hosts.cluster.server.home import FOLDER_VARIABLE, host_folder, lock_folder

_HOST_PRELOAD = "agentkit.engine.hosting"
_NO_WEB_PAGE = (
    "--no-dashboard",
    "--dashboard-address=127.0.0.1:0",
    "--preload=agentkit.hosts.cluster.preload",
)
"""Dask always opens an HTTP port, which this preload closes."""
_DASK_SETTINGS = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START": "False",
    "DASK_LOGGING__DISTRIBUTED": "warning",
}
"""Less background work. Dask's defaults suit computation, but these tasks only wait."""


class DaskCommand(NamedTuple):
    """The command line and environment of a Dask process, for the caller to execute."""

    address: str
    argv: list[str]
    env: dict[str, str]


def make_certificates(env: Mapping[str, str], days: int) -> Path:
    """Create the cluster's TLS certificates, valid for `days`, and return their folder."""
    require_extra()
    from agentkit.hosts.cluster import certificates  # needs the optional `cryptography`

    files = certificates_of(env, users_settings(env))
    certificates.create(files, days)
    return files.folder


def scheduler_command(
    env: Mapping[str, str], address: str | None, host_timeout: float
) -> DaskCommand:
    """Return the command that starts a cluster's scheduler. Raises if the address is unusable.

    Dask drops a host that has been silent for between one and two times `host_timeout`.
    """
    access = access_of(env, users_settings(env), address)
    _require_bindable(access)
    listen = (f"--host={access.address}", f"--protocol={access.protocol}")
    timeout_setting = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": f"{host_timeout}s"}
    return _dask_command(access, ("scheduler", *listen), timeout_setting | dict(env))


def worker_command(
    env: Mapping[str, str], address: str | None, *, slots: int, name: str | None, folder: str | None
) -> DaskCommand:
    """Return the command that makes this machine a host of a cluster.

    Raises if the scheduler would refuse this host. If there is no scheduler yet, the host waits.
    The worker has no nanny process, with which Dask would take longer to give up a lost host.
    """
    access = access_of(env, users_settings(env), address)
    home = Path(folder).absolute() if folder else host_folder(env)
    name = name or socket.gethostname()
    with ExitStack() as held:
        host_id = lock_folder(home, held)
        with suppress(probe.NoScheduler):
            _require_welcome(access, name, host_id)
    options = [
        f"--preload={_HOST_PRELOAD}",
        f"--name={name}",
        f"--host={_own_address(access)}",  # otherwise Dask listens on every interface
        f"--nthreads={2 * slots}",
        f"--local-directory={home / 'dask'}",
        "--no-nanny",
        "--memory-limit=0",
    ]
    return _dask_command(
        access, ("worker", access.address, *options), {**env, FOLDER_VARIABLE: str(home)}
    )


def _require_welcome(access: Access, name: str, host_id: str) -> None:
    probe.require_scheduler(access.address, access.context)
    from agentkit.hosts.cluster import joining  # it needs Dask, which is optional

    args = joining.security_for(access).get_connection_args("client")
    asyncio.run(joining.prepare_host(access.address, args, name, host_id))


def _own_address(access: Access) -> str:
    """Return this machine's address on the route to the scheduler, by IPv4 if there is one."""
    failure = None
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family, socket.SOCK_DGRAM) as route:
                route.connect((access.host, access.port))  # this sends nothing
                return access._replace(host=route.getsockname()[0], port=0).address
        except OSError as error:
            failure = failure or error.strerror
    raise probe.NoScheduler.at(access.address, failure)


def _dask_command(access: Access, words: tuple[str, ...], env: dict[str, str]) -> DaskCommand:
    program, *options = words
    argv = [sys.executable, "-P", "-m", "dask", program, *_NO_WEB_PAGE, *options]
    if tls := access.tls:
        argv += [f"--tls-ca-file={tls.authority}", f"--tls-cert={tls.certificate}"]
        argv += [f"--tls-key={tls.key}"]
        env = env | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
    return DaskCommand(access.address, argv, _DASK_SETTINGS | env)


def _require_bindable(access: Access) -> None:
    family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
    try:
        socket.create_server((access.host, access.port), family=family).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        hint = "give an address of this machine, with a free port"
        raise UsageError(
            "cannot-listen", f"cannot listen on {access.address}: {cause}", hint
        ) from None
