"""Find out which sandbox this machine offers."""

import os
import subprocess
import sys
from functools import cache
from typing import Literal, NamedTuple

from agentkit.core.errors import UsageError
from agentkit.core.sandbox import seatbelt
from agentkit.procs import landlock, mounts

Backend = Literal["landlock", "seatbelt"]

TURN_OFF = "agentkit config set --user sandbox.mode off"
_PROBE_SECONDS = 20


class Unavailable(NamedTuple):
    reason: str
    fix: str


def backend_for(mode: str) -> Backend | None:
    """Return the sandbox to use in this mode, or None. Raise if one is required and missing."""
    if mode == "off":
        return None
    missing = why_unavailable(mode)
    if missing is None:
        return "seatbelt" if sys.platform == "darwin" else "landlock"
    if mode == "require":
        message = f'sandbox.mode is "require", but {missing.reason}'
        hint = f"{missing.fix}, or run: agentkit config set --user sandbox.mode auto"
        raise UsageError("no-sandbox", message, hint)
    return None


def why_unavailable(mode: str) -> Unavailable | None:
    """Return why this machine has no sandbox in this mode, or None if it has one."""
    if sys.platform == "darwin":
        return _why_no_seatbelt(mode)
    version = landlock.abi()
    if version >= landlock.OLDEST_ABI:
        return None
    reason = "this kernel's Landlock is too old" if version else "this system has no Landlock"
    return Unavailable(reason, "use Linux 5.19 or newer, with Landlock enabled")


@cache
def can_mount() -> bool:
    """Whether a command can have mounts of its own.

    Another process tries it, because a try that fails halfway cannot be undone.
    """
    try:
        probe = subprocess.run(
            [sys.executable, "-I", "-S", mounts.__file__],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0


def _why_no_seatbelt(mode: str) -> Unavailable | None:
    if not os.path.exists(seatbelt.PROGRAM):
        return Unavailable(
            f"{seatbelt.PROGRAM} is missing", "use a version of macOS that includes it"
        )
    if mode != "require":
        reason = "the macOS sandbox is untested and off by default"
        return Unavailable(reason, "to try it: agentkit config set --user sandbox.mode require")
    return None
