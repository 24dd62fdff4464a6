"""An inventory of installed files, and finding what has changed since it was taken.

As with git's index, a file is read again only if its status has changed. The status includes the
ctime, which no program can set back.
"""

import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from agentkit.core import kept

_PATH_IN_LAUNCHER = re.compile(rb'"\$basedir/(\.\./[^"$`\\\0]*)"')
_MAX_LAUNCHER_BYTES = 1 << 16


class Item(Struct, frozen=True, array_like=True, gc=False):
    """A file, a link or a folder."""

    mode: int
    size: int = 0
    content: bytes = b""
    """A file's digest, or a link's target."""
    inode: int = 0
    ctime: int | None = None
    """None if the file was so new that a further write could have left its ctime the same."""


Inventory = dict[bytes, Item]
"""The items by their paths in the slot. Those are bytes, since a name need not be UTF-8."""


class Difference(NamedTuple):
    added: list[str]
    """The new paths, without those that are inside a new folder."""
    changed: list[str]
    """The paths that are gone, or have another type, mode or content."""
    touched: bool
    """Whether any file had to be read. A new inventory would save reading it again."""


def take(slot: Path, roots: Iterable[str], earlier: Inventory) -> Inventory:
    """Return the inventory of these files and folders. Digests in `earlier` are reused."""
    statuses = dict(_walk(slot, roots))
    for path, status in statuses.items():
        if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
            file = slot / os.fsdecode(path)
            with suppress(PermissionError, FileNotFoundError):
                _unshare(file)
                statuses[path] = file.lstat()
    os.utime(slot)
    now = slot.stat().st_ctime_ns  # the file system's clock is coarser than the system's
    inventory = {}
    for path, status in statuses.items():
        item = earlier.get(path)
        if item is None or not _is_untouched(item, status):
            item = _read_item(slot, path, status, now)
        inventory[path] = item
    return inventory


def compare(slot: Path, roots: Iterable[str], inventory: Inventory) -> Difference:
    """Return how these files and folders differ from the inventory."""
    added, changed, touched = set(), [], False
    missing = set(inventory)
    for path, status in _walk(slot, roots):
        item = inventory.get(path)
        if item is None:
            added.add(path)
            continue
        missing.discard(path)
        if _is_untouched(item, status):
            continue
        touched = True
        if item.mode != status.st_mode or item.content != _content(slot, path, status):
            changed.append(path)
    outermost = (path for path in added if os.path.dirname(path) not in added)
    return Difference(_decoded(outermost), _decoded((*changed, *missing)), touched)


def _walk(slot: Path, roots: Iterable[str]) -> Iterator[tuple[bytes, os.stat_result]]:
    """Yield the roots and all below them, except what tools write. Links are not followed."""
    top = os.fsencode(slot) + b"/"
    is_skipped: dict[bytes, bool] = {}  # most names occur many times
    pending = [os.fsencode(root) for root in roots]
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(top + path)
            yield path, status
            names = os.listdir(top + path) if stat.S_ISDIR(status.st_mode) else ()
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            continue
        for name in names:
            if name not in is_skipped:
                is_skipped[name] = kept.is_written_by_tools(os.fsdecode(name))
            if not is_skipped[name]:
                pending.append(path + b"/" + name)


def _is_untouched(item: Item, status: os.stat_result) -> bool:
    if item.mode != status.st_mode:
        return False
    if stat.S_ISDIR(item.mode):
        return True  # its entries are items of their own
    return (
        item.ctime == status.st_ctime_ns
        and item.inode == status.st_ino
        and item.size == status.st_size
    )


def _read_item(slot: Path, path: bytes, status: os.stat_result, now: int) -> Item:
    if stat.S_ISDIR(status.st_mode):
        return Item(status.st_mode)
    ctime = status.st_ctime_ns if status.st_ctime_ns < now else None
    return Item(status.st_mode, status.st_size, _content(slot, path, status), status.st_ino, ctime)


def _content(slot: Path, path: bytes, status: os.stat_result) -> bytes:
    """Return a file's digest or a link's target. It is empty for a pipe or an unreadable file."""
    location = os.fsencode(slot) + b"/" + path
    with suppress(PermissionError, FileNotFoundError):
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(location)
        if stat.S_ISREG(status.st_mode):
            is_launcher = b"/.bin/" in path and status.st_size <= _MAX_LAUNCHER_BYTES
            return _launcher_digest(location) if is_launcher else _digest(location)
    return b""


def _digest(location: bytes) -> bytes:
    digest = hashlib.sha256()
    with open(location, "rb", buffering=0) as file:
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.digest()


def _launcher_digest(location: bytes) -> bytes:
    """Return the digest of a script in `.bin`, with its relative paths resolved.

    A second `pnpm install` writes these scripts again, with other paths to the same programs.
    """

    def resolve(found: re.Match[bytes]) -> bytes:
        return b'"%s"' % os.path.realpath(os.path.join(os.path.dirname(location), found[1]))

    with open(location, "rb") as file:
        return hashlib.sha256(_PATH_IN_LAUNCHER.sub(resolve, file.read())).digest()


def _unshare(file: Path) -> None:
    """Replace a hard link by a copy.

    uv and pnpm link files from a store. An edit in place would change the store too, so it would
    reach other slots and the user's checkout, and come back with the next `setup`.
    """
    descriptor, name = tempfile.mkstemp(dir=file.parent)
    os.close(descriptor)
    copy = Path(name)
    try:
        shutil.copy2(file, copy)
        copy.replace(file)
    finally:
        copy.unlink(missing_ok=True)


def _decoded(paths: Iterable[bytes]) -> list[str]:
    return sorted(map(os.fsdecode, paths))
