"""Create named pipes and sockets, also on a file system that refuses them, such as WSL's /mnt/c.

There, the file is created in a private folder, and a symlink takes its place. Every other process
follows the link, so it finds the file whatever its own environment is.
"""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from agentkit.files import private_folder

if TYPE_CHECKING:
    import socket

_REFUSALS = (errno.EOPNOTSUPP, errno.ENOTSUP, errno.EPERM, errno.ENOSYS, errno.EINVAL, errno.EACCES)
_BOTH_ENDS = os.O_RDWR | os.O_NONBLOCK
_UNUSED_SECONDS = 3600.0


def create_and_open_pipe(path: Path) -> int:
    """Open both ends of the named pipe at `path`. It is created if there is none."""
    private_folder(path.parent)
    if not path.is_symlink() and _create_pipe_in_place(path):
        return os.open(path, _BOTH_ENDS)
    with _locked_folder(path.parent):
        pipe = _linked_pipe(path)
        if pipe:
            with suppress(FileNotFoundError), _locked_folder(pipe.parent):
                return os.open(pipe, _BOTH_ENDS)
        pipe = _create_elsewhere(path, lambda place: os.mkfifo(place, 0o600))
    _remove_unused(pipe.parent)
    return os.open(pipe, _BOTH_ENDS)


def open_pipe(path: Path, mode: int) -> int | None:
    """Open a named pipe. Return None if it is missing, or if `mode` writes and it has no reader."""
    try:
        if path.is_symlink() and not _linked_pipe(path):
            return None
        descriptor = os.open(path, mode | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENXIO):
            return None
        raise
    if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        return descriptor
    os.close(descriptor)
    return None


@contextmanager
def listening(listener: "socket.socket", path: Path) -> Iterator[None]:
    """Make a Unix socket listen at `path` within this block."""

    def bind(place: Path) -> None:
        with chdir(place.parent):  # a socket's path is limited to about 100 bytes
            listener.bind(place.name)
        listener.listen()

    with ExitStack() as cleanup:
        try:
            bind(path)
        except OSError as error:
            if error.errno not in _REFUSALS:
                raise
            cleanup.callback(_create_elsewhere(path, bind).unlink, missing_ok=True)
        yield


def _create_pipe_in_place(path: Path) -> bool:
    """Create a pipe, unless there is one. Return False if the file system refuses."""
    try:
        if path.is_file():  # some archivers restore a FIFO as an empty file
            path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
    except OSError as error:
        if error.errno not in (errno.EEXIST, *_REFUSALS):
            raise
    return path.is_fifo() and not path.is_symlink()


def _linked_pipe(link: Path) -> Path | None:
    """Return the pipe that a link names. None if the link was copied here from another folder."""
    if not link.is_symlink():
        return None
    pipe = link.readlink()
    return pipe if pipe.name.startswith(_name_prefix(link)) and pipe.is_fifo() else None


def _name_prefix(link: Path) -> str:
    """The inode of the link's folder stays the same when that is moved, and differs in a copy."""
    return f"{link.parent.stat().st_ino}-{link.name}-"


def _create_elsewhere(link: Path, create: Callable[[Path], None]) -> Path:
    """Create a file in the first private folder that allows it, link to it, and return its path."""
    name = _name_prefix(link) + os.urandom(6).hex()
    for folder in _private_folders():
        try:
            create(folder / name)
        except OSError:
            continue
        link.unlink(missing_ok=True)
        link.symlink_to(folder / name)
        return folder / name
    message = "cannot create a pipe or a socket here, in the home folder or in /tmp"
    raise OSError(errno.EOPNOTSUPP, message, str(link))


def _private_folders() -> Iterator[Path]:
    """Yield folders that only this user can enter.

    The home folder is first, since a sandboxed worker may delete files in /tmp. A sandboxed process
    cannot write there, and uses its own TMPDIR.
    """
    for parent in (os.path.expanduser("~/.local/state"), os.environ.get("TMPDIR", ""), "/tmp"):
        if not os.path.isabs(parent):
            continue
        try:
            folder = private_folder(Path(parent, f"agentkit-pipes-{os.geteuid()}"))
            status = folder.lstat()
        except OSError:
            continue
        if status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            yield folder


@cache
def _remove_unused(folder: Path) -> None:
    """Delete a private folder's old pipes that no process has open. This runs once per process."""
    cutoff = time.time() - _UNUSED_SECONDS
    with _locked_folder(folder):
        for file in folder.iterdir():
            with suppress(FileNotFoundError):
                if file.is_fifo() and file.stat().st_mtime < cutoff:
                    end = open_pipe(file, os.O_WRONLY)
                    if end is None:
                        file.unlink()
                    else:
                        os.close(end)


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
