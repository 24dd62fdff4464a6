"""The input and the output of the detectors: a project's files, and a toolchain."""

import json
import os
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from agentkit.core.text import decode

_MAX_WILDCARD_DEPTH = 4
_INSTALLED_FOLDERS = ("node_modules/", "venv/", "site-packages/", "__pycache__/")


class Toolchain(NamedTuple):
    """How to set up and test the part of a project that is in one language."""

    check: str | None
    program: str
    """The program that must be on PATH for the setup and the check to run."""
    keep: tuple[str, ...] = ()
    """The paths that survive when a slot is reset, such as `node_modules`."""
    setup: str | None = None
    inputs: tuple[str, ...] = ()
    """The files whose change makes the setup run again."""
    installed: str | None = None
    """A path that the setup creates and the check needs."""
    check_after_other_setup: str | None = None
    """The command that replaces `check` if the user has a setup of their own."""


class ProjectFiles(ABC):
    """The files of a checkout or of a commit. Folders are opened one at a time."""

    @abstractmethod
    def names(self, folder: str) -> Collection[str]:
        """List a folder. A folder's name ends in a slash, and the top folder's name is empty."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    def has(self, path: str) -> bool:
        """Whether the file exists or, if `path` ends in a slash, the folder."""
        parent, slash, _ = path.removesuffix("/").rpartition("/")
        folder = parent + slash
        return path.removeprefix(folder) in self.names(folder)

    def present(self, *paths: str) -> tuple[str, ...]:
        """Return those of the paths that exist."""
        return tuple(filter(self.has, paths))

    def text(self, path: str) -> str:
        """Return a file's text. A missing file counts as empty."""
        return decode(self.read(path), "replace") if self.has(path) else ""

    def parsed(self, path: str) -> dict[str, Any]:
        """Parse a JSON or TOML manifest. One that is missing or invalid counts as empty."""
        loads = json.loads if path.endswith(".json") else tomllib.loads
        text = self.text(path)
        try:
            return table(loads(text))
        except (ValueError, RecursionError):
            return {}

    def glob(self, pattern: str) -> Iterator[str]:
        """Yield the matching files. Wildcards skip hidden folders and installed packages."""
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        return self._glob("", parts, depth=0)

    def _glob(self, folder: str, parts: list[str], depth: int) -> Iterator[str]:
        part, rest = parts[0], parts[1:]
        names = sorted(self.names(folder))
        if not rest:
            files = (name for name in names if not name.endswith("/"))
            yield from (folder + name for name in files if fnmatchcase(name, part))
            return
        folders = list(filter(_is_source_folder, names))
        if part == "**":
            yield from self._glob(folder, rest, depth)
            if depth < _MAX_WILDCARD_DEPTH:
                for name in folders:
                    yield from self._glob(folder + name, parts, depth + 1)
        else:
            for name in folders:
                if fnmatchcase(name[:-1], part):
                    yield from self._glob(folder + name, rest, depth)


class FilesOnDisk(ProjectFiles):
    """The files of the checkout at `root`."""

    def __init__(self, root: Path, ignored: Collection[str] = ()) -> None:
        """`ignored` names files that no worktree will have, such as an ignored lock file."""
        self._root = root
        self._ignored = ignored

    def names(self, folder: str) -> Collection[str]:
        names = []
        try:
            with os.scandir(self._root / folder) as entries:
                for entry in entries:
                    if folder + entry.name in self._ignored:
                        continue
                    if entry.is_dir():
                        names.append(entry.name + "/")
                    elif entry.is_file():
                        names.append(entry.name)
        except OSError:
            return ()
        return names

    def read(self, path: str) -> bytes:
        try:
            return (self._root / path).read_bytes()
        except OSError:
            return b""


def table(document: object, *names: str) -> dict[str, Any]:
    """Return the nested table that these names lead to, or an empty one if there is none."""
    for name in names:
        document = document.get(name) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def strings(value: object) -> list[str]:
    """Return the one-line strings in a list, or nothing if `value` is not a list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str) and item and item.isprintable()]


def _is_source_folder(name: str) -> bool:
    return name.endswith("/") and not name.startswith(".") and name not in _INSTALLED_FOLDERS
