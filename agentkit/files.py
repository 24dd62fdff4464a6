"""File operations that stay correct when a process is killed or another one races it."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def shipped(folder: str) -> Path:
    """`hooks` or `templates`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parent / folder


def private_folder(path: Path) -> Path:
    """Make a folder, and its missing parents, for this user alone."""
    if not path.is_dir():
        if path.name == ".git":  # the repository was moved; nothing may appear in its old place
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, sync: bool = False) -> None:
    """Replace a file by rename, so that readers see all of the old content or all of the new."""
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def rewrite(path: Path, data: bytes, new_mode: int = 0o644) -> None:
    """Replace a file of the user's, keeping its mode and any symlink that leads to it."""
    real = Path(os.path.realpath(path))
    mode = new_mode
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(real.stat().st_mode)
    write_atomically(real, data, mode, sync=True)


def with_line(text: bytes, line: str) -> bytes:
    """A file's content with one more line, which ends as the others do."""
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    gap = newline if text and not text.endswith(b"\n") else b""
    return text + gap + line.encode() + newline


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Exclude other threads and processes. The kernel frees the lock when its holder dies.

    Without `wait`, a lock that is taken raises `BlockingIOError`.
    """
    private_folder(path.parent)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def unprotect(folder: Path) -> None:
    """Give the owner back the right to empty every folder below, following no symlink."""
    folder.chmod(stat.S_IRWXU | folder.stat().st_mode)
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(stat.S_IRWXU | path.stat().st_mode)


def remove_tree(path: Path) -> None:
    """Remove whatever is at a path, if anything is, following no symlink."""
    import shutil

    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        unprotect(path)
        shutil.rmtree(path)


def is_disk_full(folder: Path) -> bool:
    disk = os.statvfs(folder)
    is_sized = disk.f_blocks > 0  # some network and FUSE file systems report no size at all
    return is_sized and disk.f_bavail * disk.f_frsize < 1 << 20
