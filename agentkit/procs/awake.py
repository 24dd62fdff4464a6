"""Keep the machine from going to sleep, with `systemd-inhibit` or macOS's `caffeinate`."""

import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NO_PROMPT = "--no-ask-password"


@contextmanager
def keep_awake(reason: str) -> Iterator[None]:
    """Keep the machine awake within this block, if it has a program for that and allows it.

    That program runs `cat` on a pipe from this process. So it also ends if this process is killed.
    """
    reader, writer = os.pipe()
    threading.Thread(target=_inhibit, args=(reason, reader), name="awake", daemon=True).start()
    try:
        yield
    finally:
        os.close(writer)


def _inhibit(reason: str, reader: int) -> None:
    """Try each program in turn, until one has lasted to the end of the pipe."""
    systemd = ["systemd-inhibit", "--who=agentkit", f"--why={reason}", "--mode=block"]
    with open(reader, "rb"):
        for what in ("idle:sleep", "idle"):  # over SSH, systemd allows only the second
            error = _hold([*systemd, f"--what={what}", _NO_PROMPT], reader)
            if error and _NO_PROMPT in error:  # a version that lacks the option never prompts
                error = _hold([*systemd, f"--what={what}"], reader)
            if error is None:
                return
        _hold(["caffeinate", "-i"], reader)


def _hold(program: list[str], reader: int) -> str | None:
    """Run `cat` under a program until the pipe ends. Return the error if that fails."""
    try:
        done = subprocess.run(
            [*program, "cat"], cwd="/", stdin=reader, capture_output=True, start_new_session=True
        )
    except OSError as error:
        return str(error)
    return done.stderr.decode(errors="replace") if done.returncode else None
