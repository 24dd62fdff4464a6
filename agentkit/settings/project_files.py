"""What the detectors read, a project's files, and what they return, a toolchain."""

import json
import os
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

_DEEPEST_WILDCARD = 4
_INSTALLED = ("node_modules/", "venv/", "site-packages/", "__pycache__/")


class Toolchain(NamedTuple):
    check: str | None
    program: str
    """What must be on PATH for the setup and the check to run."""
    keep: tuple[str, ...] = ()
    setup: str | None = None
    inputs: tuple[str, ...] = ()
    installed: str | None = None
    """A path that the setup creates and the check needs."""
    check_after_other_setup: str | None = None
    """Replaces `check` if the user has a setup of their own."""


class ProjectFiles(ABC):
    """The files of a checkout or of a commit. Folders are opened one at a time."""

    @abstractmethod
    def names(self, folder: str) -> Collection[str]:
        """What a folder holds. A folder's name ends in a slash, and the top folder's is empty."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    def has(self, path: str) -> bool:
        folder, slash, name = path.removesuffix("/").rpartition("/")
        return name + "/" * path.endswith("/") in self.names(folder + slash)

    def present(self, *paths: str) -> tuple[str, ...]:
        return tuple(filter(self.has, paths))

    def text(self, path: str) -> str:
        return self.read(path).decode("utf-8-sig", "replace") if self.has(path) else ""

    def parsed(self, path: str) -> dict[str, Any]:
        """A JSON or TOML manifest. One that is missing or broken counts as empty."""
        text = self.text(path)
        try:
            return table(json.loads(text) if path.endswith(".json") else tomllib.loads(text))
        except (ValueError, RecursionError):
            return {}

    def glob(self, pattern: str) -> Iterator[str]:
        """Matching files. Wildcards skip hidden folders and installed packages."""
        return self._matches("", [part for part in pattern.split("/") if part not in ("", ".")], 0)

    def _matches(self, folder: str, parts: list[str], depth: int) -> Iterator[str]:
        part, rest = parts[0], parts[1:]
        names = sorted(self.names(folder))
        if not rest:
            files = (name for name in names if not name.endswith("/"))
            yield from (folder + name for name in files if fnmatchcase(name, part))
            return
        folders = [n for n in names if n.endswith("/") and n[0] != "." and n not in _INSTALLED]
        if part == "**":
            yield from self._matches(folder, rest, depth)
            for name in folders if depth < _DEEPEST_WILDCARD else ():
                yield from self._matches(folder + name, parts, depth + 1)
        else:
            for name in folders:
                if fnmatchcase(name[:-1], part):
                    yield from self._matches(folder + name, rest, depth)


class FilesOnDisk(ProjectFiles):
    def __init__(self, root: Path, ignored: Collection[str] = ()) -> None:
        """`ignored` names files that no worktree will have, such as an ignored lock file."""
        self._root = root
        self._ignored = ignored

    def names(self, folder: str) -> Collection[str]:
        try:
            with os.scandir(self._root / folder) as entries:
                names = [e.name + "/" * e.is_dir() for e in entries if e.is_dir() or e.is_file()]
        except OSError:
            return ()
        return [name for name in names if folder + name.removesuffix("/") not in self._ignored]

    def read(self, path: str) -> bytes:
        try:
            return (self._root / path).read_bytes()
        except OSError:
            return b""


def table(document: object, *names: str) -> dict[str, Any]:
    """The table that these names lead to, or an empty one."""
    for name in names:
        document = document.get(name) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def strings(value: object) -> list[str]:
    """The one-line strings in what should be a list of them."""
    items = value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, str) and item and item.isprintable()]
