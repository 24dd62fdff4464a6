"""`agentkit mcp`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from agentkit import api
from agentkit.cli.hooks import AccountName
from agentkit.cli.render.output import Json, out

Providers = Annotated[
    list[str] | None,
    Option("--provider", metavar="NAME", help="The agent that is to call agentkit; repeatable."),
]


def serve(context: Context) -> None:
    if context.invoked_subcommand:
        return
    from agentkit.mcp import server

    if sys.stdin.isatty():
        note = "Waiting for an MCP client on stdin; Ctrl-D ends it. See `agentkit mcp install`."
        out.line(note, to=sys.stderr)
    server.serve(Path.cwd(), dict(os.environ))


def install(providers: Providers = None, account: AccountName = None, json: Json = False) -> None:
    """Register the server with an agent CLI.

    It goes into your user settings there, and so serves all your repositories.

    Example: agentkit mcp install --provider claude
    """
    done = api.install_mcp(out.project_if_any(), os.environ, providers or (), account)
    if json:
        out.object({"installed": done})
    else:
        out.line(f"Registered agentkit with {', '.join(done)}. A new session there has its tools.")


def uninstall(providers: Providers = None, account: AccountName = None, json: Json = False) -> None:
    """Take the server out of an agent CLI's settings.

    Example: agentkit mcp uninstall --provider claude
    """
    done = api.uninstall_mcp(out.project_if_any(), os.environ, providers or (), account)
    if json:
        out.object({"uninstalled": done})
    else:
        out.line(f"agentkit is not registered with {', '.join(done)} now.")


def offer_skill(project: "api.Project", wanted: bool | None) -> list[str]:
    """For `init`: write the skill file if it is wanted, which is asked only at a terminal."""
    missing = api.missing_skills(project)
    if wanted is None and missing and out.is_terminal and sys.stdin.isatty():
        out.write(f"Teach your agents to use agentkit, in {' and '.join(missing)}? [y/N] ")
        wanted = sys.stdin.readline().strip().lower() in ("y", "yes")
    if wanted is None and missing:
        return ["`agentkit init --skill` adds a skill file that teaches an agent to use agentkit"]
    return [f"wrote {name}" for name in api.write_skills(project)] if wanted else []
