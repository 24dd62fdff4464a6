"""Take the user's terminal to the tmux window of an interactive task."""

from __future__ import annotations

import os
import shlex
import subprocess

from agentkit import api
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def hand_over(project: api.Project, run: str | None) -> bool:
    """Wait for a run's first window and show it. Return False if the run opens none."""
    try:
        window = api.first_window(project, run)
    except KeyboardInterrupt:
        summary.report_and_exit(api.interrupt(project, run))
        return True
    if window is None:
        return False
    if out.json:
        out.object(api.run_status(project, run))
    else:
        out.warn(api.run_status(project, run).warnings)
        show(window, enter=not window.headless)
    return True


def show(window: api.Window, *, enter: bool) -> None:
    """Enter the window if asked and at a terminal. While its task runs, say how to get there."""
    task = shlex.quote(window.task)
    if enter and out.is_interactive:
        _enter(window)
        status = api.run_status(out.project(), window.run)
        if not any(t.id == window.task and t.state == "running" for t in status.tasks):
            summary.report(status, [window.task])
            return
    out.line(f"{window.task} is in the tmux session {window.session}.")
    out.line(("to go there: ", "cyan"), f"agentkit attach {task}")
    out.line(("to land it:  ", "cyan"), f"agentkit land {task}")


def _enter(window: api.Window) -> None:
    env = dict(os.environ)
    if "switch-client" not in window.command:
        env.pop("TMUX", None)  # tmux refuses to attach if it sees that it is inside another server
    ran = subprocess.run(window.command, env=env, stderr=subprocess.PIPE, text=True)
    if ran.returncode and ran.stderr:
        raise api.AgentkitError(
            "tmux-failed",
            f"tmux could not show the window: {ran.stderr.strip()}",
            f"the window is in the session {window.session} of the tmux server at {window.socket}",
        )
