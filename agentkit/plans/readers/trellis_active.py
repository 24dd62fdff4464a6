"""Find the task that Trellis calls active."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agentkit.core.plan.task import Plan, Task
from agentkit.core.text import decode

TIME_LIMIT = 10.0
_MAX_BYTES = 4096
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def active_task(root: Path, plan: Plan, env: Mapping[str, str]) -> Task | None:
    """Return the active task, if any. If the plan is one task's folder, that task is active.

    Older versions of Trellis keep one pointer file. Newer ones keep a pointer for each session,
    so their script has to be asked.
    """
    if plan.tasks and (root / plan.path / "task.json").exists():
        return plan.tasks[0]
    pointed_at = _task_named_in(_read_pointer(root), plan)
    return pointed_at or _task_named_in(_ask_trellis(root, env), plan)


def _task_named_in(output: bytes, plan: Plan) -> Task | None:
    """Return the task whose folder ends a line: `Current task: .trellis/tasks/05-30-login/`."""
    by_folder = {task.namespace: task for task in plan.tasks}
    for line in _COLOUR_CODE.sub("", decode(output, "replace")).splitlines():
        folder = re.split(r"[/\\]|: ", line.strip().rstrip("/\\"))[-1]
        if folder in by_folder:
            return by_folder[folder]
    return None


def _read_pointer(root: Path) -> bytes:
    pointer = root / ".trellis" / ".current-task"
    if not (os.path.isfile(pointer) and os.access(pointer, os.R_OK)):
        return b""
    with pointer.open("rb") as file:
        return file.read(_MAX_BYTES)


def _ask_trellis(root: Path, env: Mapping[str, str]) -> bytes:
    """Return what `task.py current` prints, or nothing if it fails or takes too long.

    The output goes to a file, because a stray child process could hold a pipe open.
    """
    script = root / ".trellis" / "scripts" / "task.py"
    if not os.path.isfile(script):
        return b""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [sys.executable, "-B", script, "current"],
            cwd=root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(TIME_LIMIT)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode != 0:
            return b""
        output.seek(0)
        return output.read(_MAX_BYTES)
