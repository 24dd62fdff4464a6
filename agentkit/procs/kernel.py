"""Ask the operating system about processes: through /proc on Linux, and psutil elsewhere.

psutil is not used on Linux, where importing it would more than double a watcher's start-up time.

The watcher imports this module. So it avoids `typing` and `contextlib`, and imports psutil, ctypes
and signal only in the functions that need them.
"""

import os
import sys

from agentkit.procs import syscalls

LINUX = sys.platform == "linux"
_PR_SET_CHILD_SUBREAPER = 36


class ProcessInfo:
    """A living process. `started` tells it apart from every other process with the same pid."""

    __slots__ = ("group", "parent", "pid", "started")

    def __init__(self, pid: int, parent: int, group: int, started: str) -> None:
        self.pid = pid
        self.parent = parent
        self.group = group
        self.started = started


def process_info(pid: int) -> ProcessInfo | None:
    """Return the living process with this pid, or None. A zombie counts as dead."""
    if pid <= 0:
        return None
    return _from_proc(pid) if LINUX else _from_psutil(pid)


def process_table() -> list[ProcessInfo]:
    """Return every living process."""
    if LINUX:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    else:
        import psutil

        pids = psutil.pids()
    return [process for process in map(process_info, pids) if process]


def descendants(pids: set[int], table: list[ProcessInfo]) -> list[ProcessInfo]:
    """Return all descendants of these processes, with parents before their children."""
    children: dict[int, list[ProcessInfo]] = {}
    for process in table:
        children.setdefault(process.parent, []).append(process)
    found = [child for pid in pids for child in children.pop(pid, ())]
    for process in found:
        found += children.pop(process.pid, ())
    return found


def environment(pid: int) -> dict[str, str]:
    """Return the variables that a process was started with. Empty if they cannot be read."""
    try:
        if not LINUX:
            return _environment_from_psutil(pid)
        text = os.fsdecode(_read(f"/proc/{pid}/environ"))
    except OSError:
        return {}
    assignments = (each.partition("=") for each in text.split("\0") if each)
    return {name: value for name, _, value in assignments}


def has_variable(pid: int, name: str, value: str) -> bool:
    """Whether the process is this user's, and was started with that variable and value."""
    return _owner(pid) == os.geteuid() and environment(pid).get(name) == value


def open_pidfd(pid: int) -> int | None:
    """Return a pidfd, if the system has them. Unlike a pid, it is never reused."""
    if sys.platform == "linux" and LINUX:
        try:
            return os.pidfd_open(pid)
        except (AttributeError, OSError):
            return None
    return None


def send(pid: int, started: str, signal_number: int) -> bool:
    """Send a signal if the pid still belongs to the same process. Return whether it was sent."""
    if pid <= 1:
        return False
    pidfd = open_pidfd(pid)
    try:
        found = process_info(pid)
        if found is None or found.started != started:
            return False
        if sys.platform == "linux" and pidfd is not None:
            import signal

            signal.pidfd_send_signal(pidfd, signal_number)
        else:
            os.kill(pid, signal_number)
    except (ProcessLookupError, PermissionError):
        return False
    finally:
        if pidfd is not None:
            os.close(pidfd)
    return True


def load_ctypes() -> bool:
    """Import ctypes for `adopt_orphans`, and return whether it is available.

    A process calls this before it forks watchers, so that each need not import it again.
    """
    try:
        import ctypes  # noqa: F401
    except ImportError:
        return False
    return True


def adopt_orphans() -> bool:
    """Become the parent of every orphaned descendant. Return whether the system allows that."""
    if not LINUX or not load_ctypes():
        return False
    try:
        syscalls.call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    except OSError:
        return False
    return True


def _read(path: str) -> bytes:
    """Return a file in /proc. It is empty if the process has ended or is hidden from this user."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


_BOOT_ID = _read("/proc/sys/kernel/random/boot_id").decode().strip()


def _from_proc(pid: int) -> ProcessInfo | None:
    # The program's name comes first, in brackets, and may itself hold brackets and spaces.
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    state, parent, group, threads, ticks = (fields[index] for index in (0, 1, 2, 17, 19))
    # A process whose first thread has ended shows as a zombie while the others run on.
    if state in b"ZX" and int(threads) <= 1:
        return None
    return ProcessInfo(pid, int(parent), int(group), f"{_BOOT_ID}:{ticks.decode()}")


def _owner(pid: int) -> int | None:
    if LINUX:
        try:
            return os.stat(f"/proc/{pid}").st_uid
        except OSError:
            return None

    import psutil

    try:
        return psutil.Process(pid).uids().effective
    except (psutil.Error, OSError):
        return None


def _environment_from_psutil(pid: int) -> dict[str, str]:
    import psutil

    try:
        return psutil.Process(pid).environ()
    except psutil.Error:
        return {}


def _from_psutil(pid: int) -> ProcessInfo | None:
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # `create_time()` shifts when the clock is set. The hash is of the kernel's own start time.
        return ProcessInfo(pid, process.ppid(), os.getpgid(pid), str(hash(process)))
    except (psutil.Error, ProcessLookupError, PermissionError):
        return None
