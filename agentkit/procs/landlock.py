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
    except OSError:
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
        _allow(ruleset, path, rights)
    for path in _readable_around(hidden, above_hidden):
        _allow(ruleset, path, read)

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


def _readable_around(hidden: list[bytes], above_hidden: set[bytes]) -> list[bytes]:
    """Return the paths that together hold every file except the hidden ones.

    Landlock can only allow. So a path is hidden by allowing all of its siblings, at each level.
    """
    skipped = above_hidden.union(hidden)
    readable: list[bytes] = []
    for folder in above_hidden:
        if any((folder + b"/").startswith(path + b"/") for path in hidden):
            continue
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        # A symlink needs no rule: the file that it leads to has one, unless that file is hidden.
        readable += (e.path for e in entries if e.path not in skipped and not e.is_symlink())
    return readable


def _allow(ruleset: int, path: bytes, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        rule = syscalls.struct(rights) + descriptor.to_bytes(4, sys.byteorder)
        syscalls.call("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
    except OSError:  # such as a namespace's file, which no rule can name; it stays denied
        return
    finally:
        os.close(descriptor)
