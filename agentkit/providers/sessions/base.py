"""Add up the usage in a CLI's session files, which hold one JSON record in each line."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from agentkit.providers.base import Usage

_MAX_LINE_BYTES = 8 << 20
_MAX_FILE_BYTES = 1 << 30


@dataclass
class SessionFile:
    """One session's file, and how far it has been read."""

    path: Path
    offset: int = 0
    is_elsewhere: bool | None = None
    """Whether the session began outside the worktree. None until a record names its folder."""

    def new_lines(self) -> Iterator[bytes]:
        """Yield the complete lines that were added since the last call. Skip overlong lines."""
        if not self.path.is_file():  # reading a named pipe would hang
            return
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while self.offset < _MAX_FILE_BYTES:
                line = file.readline(_MAX_LINE_BYTES)
                is_complete = line.endswith(b"\n")
                if not is_complete and len(line) < _MAX_LINE_BYTES:  # the CLI is still writing it
                    return
                self.offset += len(line)
                if is_complete:
                    yield line


class SessionLog(ABC):
    """Counts the requests that a CLI has made in `worktree` since a time.

    It goes by the folder and the time, not by a session's id, because the user can start or resume
    other sessions in the same window.
    """

    pattern: str
    """A glob for the session files in `folder`."""

    def __init__(self, folder: Path, worktree: Path, since: float) -> None:
        self._folder = folder
        self._worktree = worktree
        self._since = since
        self._files: dict[Path, SessionFile] = {}
        self._requests: dict[str, Usage] = {}

    @staticmethod
    def folder(home: Path, hook_state: Path, env: Mapping[str, str]) -> Path:
        """Return the folder to search, given the CLI's home and the drain hook's folder."""
        return home

    def read(self) -> Usage:
        """Read what the CLI has written since the last call, and return the usage so far."""
        with suppress(OSError, ValueError):  # the next call searches again
            for path in self._paths():
                with suppress(OSError):  # the other files still count
                    if path.stat().st_mtime >= self._since - 2:  # some file systems round times
                        self._read_file(self._files.setdefault(path, SessionFile(path)))
        return self._total()

    @abstractmethod
    def _read_record(self, line: bytes, file: SessionFile) -> None:
        """Pass a record's usage to `_count`. Raise `ValueError` for a line of another kind."""

    def _paths(self) -> Iterable[Path]:
        return self._folder.glob(self.pattern)

    def _total(self) -> Usage:
        return sum(self._requests.values(), Usage())

    def _count(self, request: str, time: datetime, tokens: int, cost: float | None = None) -> None:
        """Count a request once, however often it is recorded, unless it is from before `since`."""
        if self._is_recent(time):
            self._requests[request] = Usage(max(tokens, 0), cost or None, measured=True)

    def _is_recent(self, time: datetime) -> bool:
        return time.timestamp() >= self._since

    def _locate(self, file: SessionFile, cwd: str | None) -> None:
        """Note where the session began, if this is the first record that names a folder."""
        if cwd and file.is_elsewhere is None:
            file.is_elsewhere = not self._is_worktree(cwd)

    def _is_worktree(self, folder: str) -> bool:
        return Path(os.path.realpath(folder)).is_relative_to(self._worktree)

    def _read_file(self, file: SessionFile) -> None:
        for line in file.new_lines():
            if file.is_elsewhere:
                return
            with suppress(ValueError, OverflowError, RecursionError):
                self._read_record(line, file)
