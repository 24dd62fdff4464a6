"""Ask Linux whether a process and all its descendants are asleep."""

import os
import time


class ProcessTree:
    def __init__(self, root):
        self._root = root
        self._cpu_times = {}

    def pids(self):
        return {pid for pid, _ in self._threads()}

    def resting_threads(self):
        """Return all threads if each is asleep until something outside wakes it, or else None.

        Each thread is seen asleep, and no process has used the CPU since before the first was
        seen. So none has woken another meanwhile.
        """
        if self._has_run():
            return None
        threads = set()
        try:
            for pid, thread in self._threads():
                self._cpu_times.setdefault(pid, 0)  # a new process spoils this pass
                if not _is_asleep(thread):
                    return None
                threads.add(thread)
        except (FileNotFoundError, ProcessLookupError):
            return None
        return None if self._has_run() else threads

    def _has_run(self):
        """Whether a process that was seen before has run or ended since the last call."""
        now = {pid: _cpu_time(pid) for pid in self._cpu_times}
        has_run = now != self._cpu_times
        self._cpu_times = {pid: used for pid, used in now.items() if used is not None}
        return has_run

    def _threads(self):
        """Each thread's pid and folder in /proc. Its children are read after it is yielded."""
        pids = [self._root]
        while pids:
            pid = pids.pop()
            for name in os.listdir(f"/proc/{pid}/task"):
                thread = f"/proc/{pid}/task/{name}"
                yield pid, thread
                pids += map(int, _read(f"{thread}/children").split())


def _cpu_time(pid):
    """Return a process's CPU time in nanoseconds, or None if it has gone."""
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives
    except OSError:
        return None


def _is_asleep(thread):
    state = _read(f"{thread}/stat").rpartition(b") ")[2][:1]
    if state == b"S":  # a plain sleep, such as SQLite's wait for a lock, ends by itself
        return b"nanosleep" not in _read(f"{thread}/wchan")
    return state in (b"T", b"Z")


def _read(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
