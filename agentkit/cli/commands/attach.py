"""`agentkit attach`: go to a task's tmux window."""

import sys

from agentkit import api
from agentkit.cli import windows
from agentkit.cli.arguments import Json, TaskName
from agentkit.cli.render.output import out


def attach(task: TaskName, json: Json = False) -> None:
    """Work with a task's agent in a tmux window.

    Opens the window of an interactive task, or continues a stopped task in a new window. Without a
    terminal, prints where the window is.

    Example: agentkit attach A.1
    """
    window = api.attach(out.project(), task, _say_waiting)
    if json:
        out.object(window)
    else:
        windows.show(window, enter=True)


def _say_waiting() -> None:
    if out.is_terminal:
        out.line(
            ("The window opens as soon as the run can start another worker.", "dim"), to=sys.stderr
        )
