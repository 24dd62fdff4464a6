"""Named pipes that show whether a process is alive (`Lifeline`), and that wake one (`Bell`).

Neither can go stale, because the kernel closes a dead process's descriptors. A pipe in a copied
folder is independent of the original.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentkit.procs.special_files import create_and_open_pipe, open_pipe
from agentkit.procs.waiting import readable

_PIPE_BYTES = 1 << 16
_RECHECK_SECONDS = 1.0


class Observer:
    """The reading end of a `Lifeline`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def wait(self, timeout: float, *others: int) -> bool:
        """Wait until the last holder is gone, and return whether it is.

        The wait also ends if one of `others` becomes readable. On macOS, one process's read can
        keep the end of a pipe from waking another, so the pipe is also tested every second.
        """
        deadline = time.monotonic() + timeout
        while True:
            left = deadline - time.monotonic()
            ready = readable([self._descriptor, *others], min(left, _RECHECK_SECONDS))
            if not _has_writer(self._descriptor):
                return True
            if left <= _RECHECK_SECONDS or set(ready) & set(others):
                return False


class Lifeline:
    """A named pipe that counts as alive while any process has a descriptor from `hold` open."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def hold(self) -> int:
        """Return a descriptor that keeps the lifeline alive until it is closed."""
        return create_and_open_pipe(self.path)

    def alive(self) -> bool:
        with self.observe() as end:
            return end is not None

    def wait(self, timeout: float) -> bool:
        """Wait until the last holder is gone. Return False if the time runs out first."""
        with self.observe() as end:
            return end is None or end.wait(timeout)

    @contextmanager
    def observe(self) -> Iterator[Observer | None]:
        """Yield an observer to wait on, or None if the last holder is gone already."""
        end = open_pipe(self.path, os.O_RDONLY)
        try:
            yield Observer(end) if end is not None and _has_writer(end) else None
        finally:
            if end is not None:
                os.close(end)


class Listener:
    """The receiving end of a `Bell`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def wait(self, timeout: float) -> bool:
        """Wait for a ring, and return False on timeout. Rings since the last wait count once."""
        if not readable([self._descriptor], timeout):
            return False
        with suppress(BlockingIOError):
            os.read(self._descriptor, _PIPE_BYTES)
        return True


class Bell:
    """A named pipe through which any process can wake one listener.

    A ring is lost while nobody listens. So start listening first, and then check for work.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def ring(self) -> None:
        end = open_pipe(self.path, os.O_WRONLY)
        if end is None:
            return
        try:
            with suppress(BlockingIOError, BrokenPipeError):  # already rung, or the listener left
                os.write(end, b"\0")
        finally:
            os.close(end)

    @contextmanager
    def listen(self) -> Iterator[Listener]:
        descriptor = create_and_open_pipe(self.path)
        try:
            yield Listener(descriptor)
        finally:
            os.close(descriptor)


def _has_writer(end: int) -> bool:
    try:
        return os.read(end, _PIPE_BYTES) != b""
    except BlockingIOError:
        return True
