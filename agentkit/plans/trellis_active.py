"""Which task Trellis calls active."""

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

TIME_LIMIT = 10.0
_MOST_BYTES = 4096


def active_task(root: Path, plan: Plan, env: Mapping[str, str]) -> Task | None:
    """Older versions keep a pointer file. Newer ones keep one for each session, and are asked."""
    if plan.tasks and (root / plan.path / "task.json").exists():
        return plan.tasks[0]
    return _named_in(_pointer(root), plan) or _named_in(_asked(root, env), plan)


def _named_in(output: bytes, plan: Plan) -> Task | None:
    """The task whose folder ends a line, as in `Current task: .trellis/tasks/05-30-login/`."""
    folders = {task.namespace: task for task in plan.tasks}
    text = re.sub(r"\x1b\[[\d;]*m", "", output.decode("utf-8-sig", "replace"))
    names = (re.split(r"[/\\]|: ", line.strip().rstrip("/\\"))[-1] for line in text.splitlines())
    return next((folders[name] for name in names if name in folders), None)


def _pointer(root: Path) -> bytes:
    pointer = root / ".trellis" / ".current-task"
    if not (os.path.isfile(pointer) and os.access(pointer, os.R_OK)):
        return b""
    with pointer.open("rb") as file:
        return file.read(_MOST_BYTES)


def _asked(root: Path, env: Mapping[str, str]) -> bytes:
    """What `task.py current` prints. It goes to a file, which no stray child can hold open."""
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
        output.seek(0)
        return b"" if process.returncode else output.read(_MOST_BYTES)
