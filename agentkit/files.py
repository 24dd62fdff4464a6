"""File operations that stay correct when a process is killed, or races with another."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def shipped_folder(folder: str) -> Path:
    """Return the folder `hooks` or `templates`: in the package, or beside it in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parent / folder


def private_folder(path: Path) -> Path:
    """Create a folder and its missing parents, accessible only to this user. Return `path`."""
    if not path.is_dir():
        if path.name == ".git":  # the repository was moved: do not create it again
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


def write_new(path: Path, data: bytes) -> None:
    """Create one of the user's files, and its folders. Raise `FileExistsError` if it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    rewrite(path, data)


def rewrite(path: Path, data: bytes, new_mode: int = 0o644) -> None:
    """Atomically replace one of the user's files, keeping its mode and any symlink to it."""
    real = Path(os.path.realpath(path))
    mode = new_mode
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(real.stat().st_mode)
    write_atomically(real, data, mode, sync=True)


def with_line(text: bytes, line: str) -> bytes:
    """Return a file's content with a line appended, using the file's own line endings."""
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    if text and not text.endswith(b"\n"):
        text += newline
    return text + line.encode() + newline


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold an exclusive lock against other threads and processes.

    The kernel frees the lock when its holder dies. Without `wait`, a lock that is already held
    raises `BlockingIOError`.

    This uses the same `flock` as filelock, so the two exclude each other. Use this one where time
    counts: filelock is slow to import, and its waiters poll instead of blocking in the kernel.
    """
    private_folder(path.parent)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def make_folders_writable(folder: Path) -> None:
    """Give the owner full access to a folder and all folders below it. Follow no symlink."""
    folder.chmod(stat.S_IRWXU | folder.stat().st_mode)
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(stat.S_IRWXU | path.stat().st_mode)


def remove_tree(path: Path) -> None:
    """Delete the file, symlink or folder at `path`, if there is one. Follow no symlink."""
    import shutil  # for the hooks' start-up time

    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        make_folders_writable(path)
        shutil.rmtree(path)


def nearest_existing(path: Path) -> Path:
    """Return `path` if it exists, or else its nearest parent that does."""
    return next(place for place in (path, *path.parents) if os.path.exists(place))


def is_disk_full(folder: Path) -> bool:
    """Whether the folder's file system has less than 1 MB free."""
    disk = os.statvfs(folder)
    is_sized = disk.f_blocks > 0  # some network and FUSE file systems report no size at all
    return is_sized and disk.f_bavail * disk.f_frsize < 1 << 20
