"""Identify a process by its pid and start time, because the system reuses pids."""

from typing import NamedTuple

from agentkit.procs import kernel


class Process(NamedTuple):
    pid: int
    started: str


def identify(pid: int) -> Process | None:
    """Return the process that has this pid now, or None. A zombie counts as dead."""
    found = kernel.process_info(pid)
    return Process(pid, found.started) if found else None


def is_alive(process: Process) -> bool:
    return identify(process.pid) == process


def send_signal(process: Process, signal: int) -> bool:
    """Signal exactly this process. Return False if it has ended, is another user's, or is pid 1."""
    return kernel.send(process.pid, process.started, signal)
