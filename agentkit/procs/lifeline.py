"""Named pipes that show whether a process is alive (`Lifeline`), and that wake one (`Bell`).

Neither can go stale, because the kernel closes a dead process's descriptors. A pipe in a copied
folder is independent of the original.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentkit.files import private_folder
from agentkit.procs.waiting import readable

_PIPE_BYTES = 1 << 16


class Lifeline:
    """A named pipe that counts as alive while any process has a descriptor from `hold` open."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def hold(self) -> int:
        """Return a descriptor that keeps the lifeline alive until it is closed."""
        return _open_both_ends(self.path)

    def alive(self) -> bool:
        with self.observe() as end:
            return end is not None

    def wait(self, timeout: float) -> bool:
        """Wait until the last holder is gone. Return False if the time runs out first."""
        with self.observe() as end:
            return end is None or bool(readable([end], timeout))

    @contextmanager
    def observe(self) -> Iterator[int | None]:
        """Yield a descriptor that turns readable when the last holder is gone, or None if it is."""
        end = _open_existing(self.path, os.O_RDONLY)
        try:
            is_held = end is not None and _has_writer(end)
            yield end if is_held else None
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
        end = _open_existing(self.path, os.O_WRONLY)
        if end is None:
            return
        try:
            with suppress(BlockingIOError, BrokenPipeError):  # already rung, or the listener left
                os.write(end, b"\0")
        finally:
            os.close(end)

    @contextmanager
    def listen(self) -> Iterator[Listener]:
        descriptor = _open_both_ends(self.path)
        try:
            yield Listener(descriptor)
        finally:
            os.close(descriptor)


def _open_both_ends(path: Path) -> int:
    private_folder(path.parent)
    try:
        os.mkfifo(path, 0o600)
    except FileExistsError:
        if not path.is_fifo():  # some archivers restore a FIFO as an empty file
            path.unlink()
            os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def _open_existing(path: Path, mode: int) -> int | None:
    """Open a named pipe. Return None if it is missing, or if `mode` writes and it has no reader."""
    try:
        descriptor = os.open(path, mode | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENXIO):
            return None
        raise
    if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        return descriptor
    os.close(descriptor)
    return None


def _has_writer(end: int) -> bool:
    try:
        return os.read(end, _PIPE_BYTES) != b""
    except BlockingIOError:
        return True
