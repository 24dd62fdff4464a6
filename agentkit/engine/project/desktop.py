"""Desktop notifications, which a detached run shows if it has no notify command."""

import html
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from agentkit.engine.project.project import Project
from agentkit.files import private_folder

_MAX_CHARACTERS = 300
_TIME_LIMIT = 10.0
_APPLESCRIPT = """\
on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


def set_wanted(project: Project, run_id: str, wanted: bool) -> None:
    """Record whether a run is to show notifications.

    This is not in the run's request, because `--detach` does not make a command a different one.
    """
    marker = _marker(project, run_id)
    if wanted:
        private_folder(marker.parent)
        marker.touch()
    else:
        marker.unlink(missing_ok=True)


def is_wanted(project: Project, run_id: str) -> bool:
    return _marker(project, run_id).exists()


def show(project: Project, text: str) -> None:
    """Show a notification with plain text. Do nothing if there is no desktop."""
    text = " ".join(text.split())
    if len(text) > _MAX_CHARACTERS:
        text = text[:_MAX_CHARACTERS] + "…"
    argv = _command(f"agentkit: {project.repo.home.name}", text, project.env.get("PATH", ""))
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            argv,
            env=project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_TIME_LIMIT,
        )


def _command(title: str, text: str, path: str) -> list[str]:
    if shutil.which("osascript", path=path):
        return ["osascript", "-e", _APPLESCRIPT, title, text]
    # notify-send expands backslash escapes in the body, and the desktop then reads its markup.
    body = html.escape(text, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=agentkit", "--", title, body]


def _marker(project: Project, run_id: str) -> Path:
    return project.run_folder(run_id) / "notify-desktop"
