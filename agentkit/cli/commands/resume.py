"""`agentkit resume`: continue a run or a task."""

from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render.output import out

Detach = Annotated[bool, Option("--detach", help="Return once the run is going.")]


def resume(name: RunOrTask = None, detach: Detach = False, json: Json = False) -> None:
    """Continue after a pause, a crash or a stop.

    A task that has failed, or that you cancelled or paused by name, needs its name.

    Example: agentkit resume --detach
    """
    project = out.project()
    progress.launch(project, lambda: api.resume(project, name), detach=detach)
