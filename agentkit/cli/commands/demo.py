"""`agentkit demo`: run the sample plan."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out


def demo(
    folder: Annotated[
        str | None,
        Argument(
            metavar="[DIR]", help="The new folder for the repository. Default: a temporary folder."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Try agentkit on a sample plan in a new repository.

    The worker is a script, so the demo needs no account and calls no model.

    Example: agentkit demo /tmp/greeter
    """
    import tempfile  # slow to import, and `--help` does not need it

    path = Path(folder or tempfile.mkdtemp(prefix="agentkit-demo.")).absolute()
    project = api.create_demo(path, os.environ)
    out.use_project(project)
    if not json:
        out.line("In this demo the worker is a script, not an agent. Everything else is real.")
        out.line(f"To look around afterwards: cd {shlex.quote(str(path))}\n")
    progress.launch(project, lambda: api.start(project, api.RunRequest(all=True)), detach=False)
