"""Make exceptions inside writable folders, which Landlock cannot, with private mounts.

Not every system allows this: a default Docker container and Ubuntu 24.04 do not. Run as a program,
this module exits with 0 where it is allowed. The watcher imports it.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))

from agentkit.procs import syscalls

_NEW_MOUNT_NAMESPACE, _NEW_USER_NAMESPACE = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 1 << 12, 1 << 14, 1 << 19
_MOUNT_SETATTR = 442
_CURRENT_FOLDER = -100
_READ_ONLY, _NO_DEVICES = 1, 4


def apply(writable: list[bytes], read_only: list[bytes], covered: list[bytes]) -> None:
    """Give this process its own mounts, with `read_only` unchangeable and `covered` unreadable.

    Those of `writable` that lie in a read-only folder stay writable. A missing path is skipped.
    """
    _enter_namespace()
    inside_read_only = tuple(path + b"/" for path in read_only)
    reopened = [path for path in writable if path.startswith(inside_read_only)]
    for path in sorted((*read_only, *reopened, *covered), key=len):
        if not os.path.exists(path):
            continue
        if path in covered:
            _cover(path)
            continue
        syscalls.call("mount", path, path, None, _BIND | _RECURSIVE, None)
        if path in read_only:
            _change_mount(path, add=_READ_ONLY)
        else:
            _change_mount(path, remove=_READ_ONLY)


def _enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    if user == 0:  # in a user namespace, root would lose its rights to other users' files
        syscalls.call("unshare", _NEW_MOUNT_NAMESPACE)
    else:
        syscalls.call("unshare", _NEW_USER_NAMESPACE | _NEW_MOUNT_NAMESPACE)
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    # Mounts made outside still appear here, and none made here appears outside.
    syscalls.call("mount", None, b"/", None, _SLAVE | _RECURSIVE, None)


def _cover(path: bytes) -> None:
    """Put an empty folder over a folder, or a device that cannot be opened over a file."""
    if os.path.isdir(path):
        syscalls.call("mount", b"tmpfs", path, b"tmpfs", _READ_ONLY, b"mode=000")
    else:
        syscalls.call("mount", b"/dev/null", path, None, _BIND, None)
        _change_mount(path, add=_READ_ONLY | _NO_DEVICES)


def _change_mount(path: bytes, *, add: int = 0, remove: int = 0) -> None:
    change = syscalls.struct(add, remove, 0, 0)
    syscalls.call("syscall", _MOUNT_SETATTR, _CURRENT_FOLDER, path, 0, change, len(change))


def _write(file: str, text: str) -> None:
    with open(file, "w") as opened:
        opened.write(text)


if __name__ == "__main__":
    apply([], [os.fsencode(os.path.dirname(__file__))], [])
