"""Run agent CLIs with options such as `--version` and `--help`, which start no turn."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO, NamedTuple

from agentkit.engine.project.project import Project
from agentkit.providers.environment import scrub_environment

_NO_UPDATES = {
    "DISABLE_AUTOUPDATER": "1",
    "GROK_DISABLE_AUTOUPDATER": "1",
    "COPILOT_AUTO_UPDATE": "false",  # it then also runs the same version as for a worker
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
}
_MOST_BYTES = 1 << 18


class Reply(NamedTuple):
    """How a probe ended."""

    succeeded: bool
    output: str
    """Its stdout and stderr, unmasked. If it did not start or did not end in time, the reason."""


def probe(project: Project, commands: Sequence[Sequence[str]], seconds: float) -> list[Reply]:
    """Run the commands in parallel, with no credentials, input or terminal. Return their replies.

    They run in the git folder. There a version manager finds the checkout's choice of version,
    and a program that writes to its working folder changes no file of the user's.
    """
    if not commands:
        return []
    env = scrub_environment(project.env, None, ()) | _NO_UPDATES
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        started: list[_Running | Reply] = []
        for command in commands:
            try:
                # Not a pipe, which a child that the program leaves behind would keep open.
                output = stack.enter_context(tempfile.TemporaryFile())
                process = subprocess.Popen(
                    command,
                    cwd=project.repo.common,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                started.append(Reply(False, str(error)))
            else:
                started.append(_Running(process, output))
                stack.callback(_kill, process)
        return [each if isinstance(each, Reply) else each.reply(deadline) for each in started]


class _Running(NamedTuple):
    process: subprocess.Popen[bytes]
    output: IO[bytes]

    def reply(self, deadline: float) -> Reply:
        try:
            code = self.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            return Reply(False, "it did not answer in time")
        self.output.seek(0)
        return Reply(code == 0, self.output.read(_MOST_BYTES).decode(errors="replace"))


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a probe that is still running, and its children."""
    if process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
