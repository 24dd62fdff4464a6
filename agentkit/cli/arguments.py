"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument

from agentkit.cli import completing

TaskName = Annotated[
    str,
    Argument(
        metavar="TASK",
        help="A task, or a dispatch.",
        show_default=False,
        autocompletion=completing.started,
    ),
]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="Default: the latest.", show_default=False)
]
