"""`agentkit mcp`: run the MCP server, or register it with an agent CLI."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from agentkit import api
from agentkit.cli.arguments import AccountName, Json
from agentkit.cli.group import Group
from agentkit.cli.render.output import out

Providers = Annotated[
    list[str] | None,
    Option(
        "--provider",
        metavar="NAME",
        help="Change this agent CLI's settings. Repeatable. Default: the provider that a "
        "run would use.",
    ),
]


def serve(context: Context) -> None:
    if context.invoked_subcommand:
        return
    from agentkit.mcp import server  # the MCP library is slow to import

    if sys.stdin.isatty():
        note = "Waiting for an MCP client on stdin; Ctrl-D ends it. See `agentkit mcp install`."
        out.line(note, to=sys.stderr)
    server.serve(Path.cwd(), dict(os.environ))


def install(providers: Providers = None, account: AccountName = None, json: Json = False) -> None:
    """Register the MCP server with an agent CLI.

    The server is added to that CLI's user settings, so it is available in all your repositories.

    Example: agentkit mcp install --provider claude
    """
    labels = api.install_mcp(out.project_if_any(), os.environ, providers or (), account)
    if json:
        out.object({"installed": labels})
    else:
        out.line(
            f"Registered agentkit with {', '.join(labels)}. Start a new session to use its tools."
        )


def uninstall(providers: Providers = None, account: AccountName = None, json: Json = False) -> None:
    """Remove the MCP server from an agent CLI's settings.

    Example: agentkit mcp uninstall --provider claude
    """
    labels = api.uninstall_mcp(out.project_if_any(), os.environ, providers or (), account)
    if json:
        out.object({"uninstalled": labels})
    else:
        out.line(f"agentkit is no longer registered with {', '.join(labels)}.")


mcp = Group(
    "Run an MCP server on stdio, so that an agent can use agentkit.",
    {"install": install, "uninstall": uninstall},
    callback=serve,
)
