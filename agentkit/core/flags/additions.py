"""Find the files to which a change adds much, or adds binary content."""

from collections import Counter
from collections.abc import Sequence

from agentkit.core.changes import Change, Hunk
from agentkit.core.units import format_size

LARGE_BYTES = 100_000


class AdditionScan:
    """Measures the hunks of one change. A file that is only moved or copied adds nothing."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._written = {change.path for change in changes if change.source is None}
        self._moved_to = {c.source: c.path for c in changes if c.status == "R"}
        self._copies = {change.path for change in changes if change.status == "C"}
        self._growth: Counter[str] = Counter()
        self._binary: dict[str, None] = {}

    def add(self, hunk: Hunk) -> None:
        if hunk.path not in self._copies:
            path = self._moved_to.get(hunk.path, hunk.path)  # a move is a removal and an addition
            self._growth[path] += _size(hunk.added) - _size(hunk.removed)
        has_nul = any(b"\0" in line for line in hunk.added)  # git's own test for a binary file
        if has_nul and hunk.path in self._written:
            self._binary[hunk.path] = None

    def large(self) -> list[str]:
        """Describe the files that have grown by more than `LARGE_BYTES`, the largest first."""
        sizes = self._growth.most_common()
        return [f"{path} ({format_size(size)})" for path, size in sizes if size > LARGE_BYTES]

    def binary(self) -> list[str]:
        return list(self._binary)


def _size(lines: tuple[bytes, ...]) -> int:
    return sum(map(len, lines)) + len(lines)
