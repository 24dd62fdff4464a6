"""The commands that steer a run."""

from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli import completing, progress
from agentkit.cli.render import summary
from agentkit.cli.render.output import Json, out

Subject = Annotated[
    str | None,
    Argument(
        metavar="[RUN|TASK]",
        help="Default: the run that is at work, or last was.",
        show_default=False,
        autocompletion=completing.started,
    ),
]
Detach = Annotated[bool, Option("--detach", help="Return once the run is going.")]


def pause(name: Subject = None, json: Json = False) -> None:
    """Keep a run's tasks from starting, or one task from starting and landing.

    Example: agentkit pause
    """
    summary.report(api.pause(out.project(), name))


def resume(name: Subject = None, detach: Detach = False, json: Json = False) -> None:
    """Continue after a pause, a crash or a stop.

    A task that has failed, or that you cancelled or paused by name, needs its name.

    Example: agentkit resume --detach
    """
    project = out.project()
    progress.launch(project, lambda: api.resume(project, name), detach=detach)


def cancel(name: Subject = None, json: Json = False) -> None:
    """Stop workers and keep their work.

    Example: agentkit cancel A.1
    """
    summary.report(api.cancel(out.project(), name))
