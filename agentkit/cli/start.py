"""The commands that a newcomer starts with."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli import mcp, progress
from agentkit.cli.render.output import Json, out


def init(
    skill: Annotated[
        bool | None, Option(help="Add a skill file for your agents. Default: ask, at a terminal.")
    ] = None,
    json: Json = False,
) -> None:
    """Write .agentkit.toml, and install the hooks.

    Example: agentkit init
    """
    done = api.init(out.project())
    done.notes.extend(mcp.offer_skill(out.project(), skill))
    if json:
        out.object(done)
        return
    out.line(f"Wrote {done.settings}." if done.created else f"Kept your {done.settings}.")
    out.line(("provider  ", "dim"), done.provider or "none on PATH; install an agent CLI")
    out.line(
        ("checks    ", "dim"),
        "; ".join(done.checks) or "none, so work lands unchecked; set [run] checks",
    )
    for note in done.notes:
        out.line(note)
    out.line(("next: ", "cyan"), 'agentkit run --prompt "what to do"')
    out.line(("  or: ", "cyan"), "agentkit run --all, with a plan such as PLAN.md")


def demo(
    folder: Annotated[
        str | None, Argument(metavar="[DIR]", help="A new folder. Default: a temporary one.")
    ] = None,
    json: Json = False,
) -> None:
    """Run a sample plan in a new repository, with a scripted worker.

    It needs no account and calls no model.

    Example: agentkit demo /tmp/greeter
    """
    import tempfile

    path = Path(folder or tempfile.mkdtemp(prefix="agentkit-demo.")).absolute()
    project = api.create_demo(path, os.environ)
    if not json:
        out.line("The worker here is a script, not an agent. All else is the real thing.")
        out.line(f"To look around afterwards: cd {shlex.quote(str(path))}\n")
    progress.launch(project, lambda: api.start(project, api.RunRequest(all=True)), detach=False)
