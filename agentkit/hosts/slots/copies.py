"""Finding what a worker has done to the copies of the user's ignored files, such as `.env`."""

import os
import posixpath
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from agentkit.core import ignored
from agentkit.core.secrets.plaintext import stripped_lines
from agentkit.files import private_folder
from agentkit.hosts.slots import supplies

Stamp = tuple[int, int]
"""A file's size, and when it was last modified."""

_MAX_COMPARED_BYTES = 1 << 20


def stamps(slot: Path, names: Iterable[str]) -> dict[str, Stamp]:
    """Return the stamp of each copy that exists, except for files of installed packages."""
    found = {name: _stamp(slot / name) for name in names if not supplies.is_installed(name)}
    return {name: stamp for name, stamp in found.items() if stamp}


class Copies:
    """Compares a slot's copies with their recorded stamps and with the user's files."""

    def __init__(self, checkout: Path, slot: Path, recorded: Mapping[str, Stamp]) -> None:
        self._checkout = checkout
        self._slot = slot
        self._stamps = recorded
        self._by_file_name = defaultdict(list)
        for name in recorded:
            self._by_file_name[posixpath.basename(name)].append(name)

    def edited(self) -> list[str]:
        """Return the copies that were written to, and now differ from the user's file."""
        now = stamps(self._slot, self._stamps)
        written = [name for name in now if now[name] != self._stamps[name]]
        return [name for name in written if not self._matches_checkout(name)]

    def is_moved(self, path: str) -> bool:
        """Whether a new file is a copy in another folder, with at least half of its lines.

        A file such as `.env` also counts if the first copy is still in its place.
        """
        for name in self._by_file_name.get(posixpath.basename(path), ()):
            if os.path.lexists(self._slot / name) and not ignored.is_private(name):
                continue
            before, now = stripped_lines(self._original(name)), stripped_lines(self._content(path))
            shares_lines = bool(before) and len(before & now) * 2 >= len(before)
            if shares_lines or _stamp(self._slot / path) == self._stamps[name]:
                return True
        return False

    def _matches_checkout(self, name: str) -> bool:
        content = self._content(name)
        return len(content) < _MAX_COMPARED_BYTES and content == self._original(name)

    def _content(self, path: str) -> bytes:
        return supplies.read_regular_file(self._slot / path, _MAX_COMPARED_BYTES)

    def _original(self, name: str) -> bytes:
        return supplies.read_regular_file(
            Path(os.path.realpath(self._checkout / name)), _MAX_COMPARED_BYTES
        )


def save(slot: Path, paths: Iterable[str], folder: Path) -> None:
    """Copy a slot's files to a folder that only the user can read. Links are not followed."""
    for path in paths:
        file, copy = slot / path, folder / path
        if os.path.realpath(file) == str(file) and file.is_file() and os.access(file, os.R_OK):
            private_folder(copy.parent)
            shutil.copyfile(file, copy)


def _stamp(file: Path) -> Stamp | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
