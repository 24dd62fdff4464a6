"""Restrict this process and its descendants with Landlock, the sandbox that Linux gives any user.

The watcher imports this module.
"""

import os
import sys

from agentkit.procs import syscalls

OLDEST_ABI = 2
"""That of Linux 5.19. Under ABI 1, no file can be moved to another folder."""

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_RULE_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))
"""The rights to create, delete and move each kind of file."""
_TRUNCATE, _TRUNCATE_ABI = 1 << 14, 3
_SCOPE_SIGNALS, _SCOPE_ABI = 1 << 1, 6


def abi() -> int:
    """Return the version of Landlock that the kernel offers, or 0 if it offers none."""
    if sys.platform != "linux":
        return 0
    try:
        return syscalls.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except (OSError, ImportError):  # Python can be built without ctypes
        return 0


def restrict(writable: list[bytes], hidden: list[bytes]) -> None:
    """Deny all writing outside `writable`, reading in `hidden`, and signals to other processes.

    A path that does not exist is skipped.
    """
    version = abi()
    hidden = [path for path in hidden if os.path.exists(path)]
    read = _READ_FILE if hidden else 0
    write = _WRITE_FILE | _CHANGE_FOLDER
    if version >= _TRUNCATE_ABI:
        write |= _TRUNCATE
    scope = _SCOPE_SIGNALS if version >= _SCOPE_ABI else 0
    handled = syscalls.struct(read | write, 0, scope)
    ruleset = syscalls.call("syscall", _CREATE_RULESET, handled, len(handled), 0)

    above_hidden = _folders_above(hidden)
    for path in writable:
        rights = write if path in above_hidden else write | read
        if not os.path.isdir(path):
            rights &= ~_CHANGE_FOLDER
        _allow(ruleset, [path], rights)
    _allow_reading_around(ruleset, hidden, above_hidden)

    syscalls.call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    syscalls.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _folders_above(paths: list[bytes]) -> set[bytes]:
    folders = set()
    for path in paths:
        while path != b"/":
            path = os.path.dirname(path)
            folders.add(path)
    return folders


def _allow_reading_around(ruleset: int, hidden: list[bytes], above_hidden: set[bytes]) -> None:
    """Allow reading every file except the hidden ones.

    Landlock can only allow. So a path is hidden by allowing all of its siblings, at each level.
    """
    inside_hidden = tuple(path + b"/" for path in hidden)
    for folder in above_hidden:
        if (folder + b"/").startswith(inside_hidden):
            continue
        try:
            names = os.listdir(folder)
            opened = os.open(folder, os.O_PATH)
        except OSError:
            continue
        prefix = os.path.join(folder, b"")
        skipped = {path.removeprefix(prefix) for path in (*hidden, *above_hidden)}
        _allow(ruleset, [name for name in names if name not in skipped], _READ_FILE, opened)
        os.close(opened)


def _allow(ruleset: int, paths: list[bytes], rights: int, folder: int | None = None) -> None:
    """Add a rule for each path, which may be relative to `folder`. This runs hundreds of times.

    A path that gets no rule, such as one that has just been deleted, stays denied. A symlink is
    not followed, so its rule allows nothing: the file that it leads to has its own.
    """
    syscall, packed_rights = syscalls.library().syscall, syscalls.struct(rights)
    for path in paths:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        except OSError:
            continue
        rule = packed_rights + descriptor.to_bytes(4, sys.byteorder)
        syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
        os.close(descriptor)
