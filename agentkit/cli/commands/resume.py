"""`agentkit resume`: continue a run or a task."""

from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render.output import out

Detach = Annotated[
    bool,
    Option("--detach", help="Continue the run in the background, and return once it has started."),
]


def resume(name: RunOrTask = None, detach: Detach = False, json: Json = False) -> None:
    """Continue a stopped run, or retry a failed task.

    Continues a run after a pause, a cancel, Ctrl-C or a crash. A task that failed, or that you
    cancelled or paused by its id, continues only if you give its id.

    Example: agentkit resume --detach
    """
    project = out.project()
    progress.launch(project, lambda: api.resume(project, name), detach=detach)
