"""The files that a plan is read from: those of a checkout, or of a commit."""

import os
import posixpath
from abc import ABC, abstractmethod
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.plans.source import MAX_BYTES, Source

Edits = dict[str, bytes | None]
"""The new content of each file that a tick changes. None deletes the file."""


class PlanFiles(ABC):
    """Paths are relative to the repository's root. The size limit applies to all files together."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes | None] = {}
        self._names: dict[str, list[str]] = {}
        self._bytes_read = 0

    @abstractmethod
    def _list(self, folder: str) -> list[str]: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def _load(self, path: str) -> bytes | None: ...

    def names(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, if it exists. A subfolder's name ends in a slash."""
        if folder not in self._names:
            self._names[folder] = sorted(self._list(folder), key=lambda name: name.rstrip("/"))
        return self._names[folder]

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        if path not in self._contents:
            self._contents[path] = content = self._load(path)
            self._bytes_read += len(content or b"")
        if self._bytes_read > MAX_BYTES:
            raise Source(path, b"").size_error()
        return self._contents[path]

    def require(self, path: str) -> bytes:
        content = self.read(path)
        if content is None:
            raise UsageError("unreadable-plan", f"there is no file {path}", "check the path")
        return content

    def source(self, path: str) -> Source:
        return Source(path, self.require(path))

    def files_in(self, folder: str) -> list[str]:
        """Return the paths of the files that are directly in a folder."""
        return [posixpath.join(folder, n) for n in self.names(folder) if not n.endswith("/")]

    def folders_in(self, folder: str) -> list[str]:
        return [posixpath.join(folder, n[:-1]) for n in self.names(folder) if n.endswith("/")]

    def has(self, path: str) -> bool:
        """Whether there is a file at `path`. The file is not read."""
        folder, name = posixpath.split(path)
        return name in self.names(folder)


class CheckoutFiles(PlanFiles):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root.resolve()

    def _list(self, folder: str) -> list[str]:
        try:
            with os.scandir(self._root / folder) as entries:
                return [f"{e.name}/" if os.path.isdir(e) else e.name for e in entries]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise _unreadable(folder, error) from error

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._root / path)

    def _load(self, path: str) -> bytes | None:
        file = self._root / path
        if not Path(os.path.realpath(file)).is_relative_to(self._root):
            message = f"{path} links to a path outside the repository"
            raise UsageError("plan-outside-repository", message)
        if not os.path.isfile(file):
            return None
        try:
            with file.open("rb") as opened:
                return opened.read(MAX_BYTES + 1)
        except OSError as error:
            raise _unreadable(path, error) from error


def _unreadable(path: str, error: OSError) -> UsageError:
    return UsageError("unreadable-plan", f"{path}: {error.strerror}", "make the plan readable")
