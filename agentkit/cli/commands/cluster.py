"""`agentkit cluster`: set up and list the machines of a Dask cluster.

The cluster's code is reached only through `api`, so `--help` works without it.
"""

from __future__ import annotations

import os
from typing import Annotated

import typer
from typer import Argument, Option

from agentkit import api
from agentkit.cli.arguments import AllowLocal, Json
from agentkit.cli.group import Group
from agentkit.cli.render.output import out
from agentkit.core.units import counted, parse_duration

Address = Annotated[
    str | None,
    Argument(
        metavar="[ADDRESS]", help="The scheduler's address. Default: the setting cluster.address."
    ),
]


def hosts(address: Address = None, allow_local: AllowLocal = False, json: Json = False) -> None:
    """List the cluster's hosts, with their providers and accounts.

    Says why a host cannot be used. Exits with 1 if no host can be used.

    Example: agentkit cluster hosts tls://10.0.0.1:8786
    """
    found = api.cluster_hosts(os.environ, address, allow_local=allow_local)
    if json:
        out.object({"hosts": found})
    else:
        _print_hosts(found)
    if not any(host.problem is None for host in found):
        raise typer.Exit(1)


def certs(
    days: Annotated[
        int,
        Option(
            metavar="N", min=1, max=36500, help="Make the certificates valid for this many days."
        ),
    ] = 825,
    json: Json = False,
) -> None:
    """Create the TLS certificates that all machines of a cluster share.

    Anyone who has the certificates can run commands on all of those machines.

    Example: agentkit cluster certs
    """
    folder = api.make_certificates(os.environ, days)
    if json:
        out.object({"folder": str(folder)})
    else:
        out.line(f"Wrote {folder}. Copy it to the same place on each host, and keep it secret.")


def scheduler(
    address: Address = None,
    host_timeout: Annotated[
        str, Option(metavar="TIME", help="Drop a host that does not respond for this long.")
    ] = "60s",
    json: Json = False,
) -> None:
    """Run the cluster's Dask scheduler on this machine, until Ctrl-C.

    Example: agentkit cluster scheduler tls://10.0.0.1:8786
    """
    command = api.scheduler_command(
        os.environ, address, parse_duration(host_timeout, "--host-timeout")
    )
    _exec_dask(command, f"Starting the scheduler at {command.address}.")


def worker(
    address: Address = None,
    slots: Annotated[
        int,
        Option(
            metavar="N", min=1, max=100, help="Run at most this many tasks at once on this host."
        ),
    ] = 4,
    name: Annotated[
        str | None,
        Option(
            "--name", metavar="NAME", help="Give the host this name. Default: the machine's name."
        ),
    ] = None,
    folder: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Keep cached repositories and worktrees in this folder. Default: "
            "~/.local/share/agentkit/host.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Make this machine a host of the cluster, until Ctrl-C.

    The host runs tasks with its own agent CLIs and logins.

    Example: agentkit cluster worker tls://10.0.0.1:8786 --slots 8
    """
    command = api.worker_command(os.environ, address, slots=slots, name=name, folder=folder)
    _exec_dask(command, f"Joining {command.address} to run up to {counted(slots, 'task')} at once.")


def _exec_dask(command: api.DaskCommand, message: str) -> None:
    """Print the message, and replace this process with Dask's."""
    if out.json:
        out.object({"address": command.address, "pid": os.getpid()})
    else:
        out.line(message)
    os.execve(command.argv[0], command.argv, command.env)


def _print_hosts(found: list[api.Host]) -> None:
    width = max((len(host.name) for host in found), default=0)
    for host in found:
        offers = ", ".join(
            (f"{counted(host.slots, 'task')} at once", *host.providers, *host.accounts)
        )
        out.line(
            (f"{host.name:{width}}  ", "bold"),
            ("refused  ", "yellow") if host.problem else ("ready    ", "green"),
            offers,
            (f"  {host.address}", "dim"),
        )
        if host.problem:
            out.line((f"  {host.problem.message}; {host.problem.hint}", "dim"))
    if not found:
        out.line("The cluster has no host. Start one with `agentkit cluster worker ADDRESS`.")


cluster = Group(
    "Set up a cluster, to run tasks on several machines.",
    {"hosts": hosts, "certs": certs, "scheduler": scheduler, "worker": worker},
)
