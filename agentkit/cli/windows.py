"""`agentkit attach`, and the end of a `run` that opens windows."""

import os
import shlex
import subprocess
import sys

from agentkit import api
from agentkit.cli.arguments import TaskName
from agentkit.cli.render import summary
from agentkit.cli.render.output import Json, out


def attach(task: TaskName, json: Json = False) -> None:
    """Go to a task's tmux window, or take a stopped task over in one.

    Without a terminal, it only says where the window is.

    Example: agentkit attach A.1
    """
    window = api.attach(out.project(), task, _say_waiting)
    if json:
        out.object(window)
    else:
        _visit(window, go=True)


def hand_over(project: "api.Project", run: str | None) -> bool:
    """Leave a run to its user once it has a window. False if it gets none."""
    try:
        window = api.first_window(project, run)
    except KeyboardInterrupt:
        summary.conclude(api.interrupt(project, run))
        return True
    if window and out.json:
        out.object(api.status(project, run))
    elif window:
        out.warn(api.status(project, run).warnings)
        _visit(window, go=not window.headless)
    return window is not None


def _say_waiting() -> None:
    if out.is_terminal:
        out.line(("Opening its window, as soon as the run has a free job.", "dim"), to=sys.stderr)


def _visit(window: "api.Window", *, go: bool) -> None:
    task = shlex.quote(window.task)
    if go and out.is_terminal and sys.stdin.isatty():
        _go_there(window)
        status = api.status(out.project(), window.run)
        if not any(t.id == window.task and t.state == "running" for t in status.tasks):
            summary.report(status, [window.task])
            return
    out.line(f"{window.task} is in the tmux session {window.session}.")
    out.line(("to go there: ", "cyan"), f"agentkit attach {task}")
    out.line(("to land it:  ", "cyan"), f"agentkit land {task}")


def _go_there(window: "api.Window") -> None:
    """Inside another server, tmux attaches only if it is not told of that one."""
    is_switch = "switch-client" in window.command
    env = {name: value for name, value in os.environ.items() if is_switch or name != "TMUX"}
    ran = subprocess.run(window.command, env=env, stderr=subprocess.PIPE, text=True)
    if ran.returncode and ran.stderr:
        raise api.AgentkitError(
            "tmux-failed",
            f"tmux could not show the window: {ran.stderr.strip()}",
            f"it is in the session {window.session} of the server at {window.socket}",
        )
