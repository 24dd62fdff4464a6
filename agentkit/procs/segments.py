"""Store a log of bounded size as numbered files of 1 MB. The first and the last 15 are kept.

The watcher imports this module, so it imports as little as possible.
"""

import os

SEGMENT_BYTES = 1 << 20
LAST_KEPT = 15
_LOST = b"\n[agentkit: some output could not be written here]\n"

Folder = str | os.PathLike[str]


def segment_path(folder: Folder, name: str, number: int) -> str:
    return os.path.join(folder, f"{name}.{number:06}")


def segment_numbers(folder: Folder, name: str) -> list[int]:
    try:
        parts = [file.rpartition(".") for file in os.listdir(folder)]
    except FileNotFoundError:
        return []
    return sorted(int(number) for stem, _, number in parts if stem == name and number.isdecimal())


class SegmentWriter:
    """Writes a new log, replacing any old one.

    A write never raises. If the disk is full, the output is lost and the log says so later.
    """

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder = folder
        self._name = name
        self._file: int | None = None
        self._number = 0
        self._size = 0
        self._lost = False
        for number in reversed(segment_numbers(folder, name)):
            os.unlink(segment_path(folder, name, number))

    def write(self, data: bytes) -> None:
        """Append to the log. Empty data updates its modification time, as a sign of activity."""
        if self._lost:
            data = _LOST + data
        rest = memoryview(data)
        try:
            if not rest:
                os.utime(self._segment())
            while rest:
                written = os.write(self._segment(), rest[: SEGMENT_BYTES - self._size])
                self._size += written
                rest = rest[written:]
                self._lost = False
        except OSError:
            self._lost = self._lost or bool(rest)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _segment(self) -> int:
        """Return the descriptor to write to, and start the next segment if this one is full."""
        if self._size == SEGMENT_BYTES:
            self.close()
            self._number += 1
            self._size = 0
            if self._number > LAST_KEPT:
                os.unlink(segment_path(self._folder, self._name, self._number - LAST_KEPT))
        if self._file is None:
            path = segment_path(self._folder, self._name, self._number)
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        return self._file
