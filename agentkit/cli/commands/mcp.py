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
    Option("--provider", metavar="NAME", help="The agent that is to call agentkit; repeatable."),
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
    """Register the server with an agent CLI.

    It goes into your user settings there, and so serves all your repositories.

    Example: agentkit mcp install --provider claude
    """
    labels = api.install_mcp(out.project_if_any(), os.environ, providers or (), account)
    if json:
        out.object({"installed": labels})
    else:
        out.line(
            f"Registered agentkit with {', '.join(labels)}. A new session there has its tools."
        )


def uninstall(providers: Providers = None, account: AccountName = None, json: Json = False) -> None:
    """Take the server out of an agent CLI's settings.

    Example: agentkit mcp uninstall --provider claude
    """
    labels = api.uninstall_mcp(out.project_if_any(), os.environ, providers or (), account)
    if json:
        out.object({"uninstalled": labels})
    else:
        out.line(f"agentkit is not registered with {', '.join(labels)} now.")


mcp = Group(
    "Serve agentkit's tools to another agent, over stdio.",
    {"install": install, "uninstall": uninstall},
    callback=serve,
)
