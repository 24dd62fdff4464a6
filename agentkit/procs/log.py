"""Read and write logs while they grow. `segments` defines how they are stored."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from agentkit.files import private_folder
from agentkit.procs.segments import LAST_KEPT, SegmentWriter, segment_numbers, segment_path

LINE_BYTES = 1 << 20
DROPPED = b"[agentkit: output dropped here; a log keeps its first 1 MB and last 15 MB]\n"


class LogReader:
    """Follows a log line by line, in one thread. Lines are truncated to `LINE_BYTES`."""

    def __init__(self, folder: Path, name: str = "output") -> None:
        self._folder = folder
        self._name = name
        self._number = 0
        self._offset = 0
        self._line = bytearray()
        self._skipping = False

    def read(self, final: bool = False) -> Iterator[bytes]:
        """Yield the lines completed since the last call, each with its newline.

        With `final`, also yield an unfinished last line.
        """
        last = max(segment_numbers(self._folder, self._name), default=-1)
        in_gap = False
        while self._number <= last:
            file = _open_segment(self._folder, self._name, self._number)
            if file is None:
                # Drop the lines that the gap cuts, since half of a secret cannot be masked.
                self._line.clear()
                self._skipping = True
                self._move_to(max(self._number + 1, last - LAST_KEPT + 1))
                if not in_gap:
                    yield DROPPED
                in_gap = True
                continue
            in_gap = False
            with file:
                yield from self._lines(file)
            if self._number == last:
                break
            self._move_to(self._number + 1)
        if final and self._line:
            yield self._take_line()

    def _move_to(self, number: int) -> None:
        self._number = number
        self._offset = 0

    def _lines(self, file: BinaryIO) -> Iterator[bytes]:
        file.seek(self._offset)
        while piece := file.readline(LINE_BYTES - len(self._line)):
            self._offset += len(piece)
            ended = piece.endswith(b"\n")
            if self._skipping:
                self._skipping = not ended
                continue
            self._line += piece
            if ended:
                yield self._take_line()
            elif len(self._line) == LINE_BYTES:
                self._skipping = True
                yield self._take_line()[:-1] + b"\n"

    def _take_line(self) -> bytes:
        line = bytes(self._line)
        self._line.clear()
        return line


class LogWriter(SegmentWriter):
    """Writes a log in a private folder. Threads may share a writer."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(private_folder(folder), name)
        self._lock = threading.RLock()

    def write(self, data: bytes) -> None:
        with self._lock:
            super().write(data)

    def close(self) -> None:
        with self._lock:
            super().close()


def tail(folder: Path, size: int, name: str = "output") -> bytes:
    """Return the last `size` bytes, or all that follow the log's gap. They may start mid-line."""
    end = b""
    number = max(segment_numbers(folder, name), default=-1)
    while number >= 0 and len(end) < size:
        file = _open_segment(folder, name, number)
        if file is None:
            break
        with file:
            wanted = size - len(end)
            file.seek(max(0, os.fstat(file.fileno()).st_size - wanted))
            end = file.read(wanted) + end
        number -= 1
    return end


def _open_segment(folder: Path, name: str, number: int) -> BinaryIO | None:
    try:
        return open(segment_path(folder, name, number), "rb")
    except FileNotFoundError:
        return None
