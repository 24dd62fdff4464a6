"""Find the files to which a change adds much, or adds binary content."""

from collections import Counter
from collections.abc import Iterable

from agentkit.core.changes import Change, Hunk
from agentkit.core.units import format_size

LARGE_BYTES = 100_000


class AdditionScan:
    """Measures the hunks of one change. A file that is only moved or copied adds nothing."""

    def __init__(self, changes: Iterable[Change]) -> None:
        self._written = {change.path for change in changes if change.source is None}
        self._growth: Counter[str] = Counter()
        self._binary: dict[str, None] = {}

    def add(self, hunk: Hunk) -> None:
        if hunk.path not in self._written:
            return
        self._growth[hunk.path] += _size(hunk.added) - _size(hunk.removed)
        if any(b"\0" in line for line in hunk.added):  # git's own test for a binary file
            self._binary[hunk.path] = None

    def large(self) -> list[str]:
        """Describe the files that have grown by more than `LARGE_BYTES`, the largest first."""
        sizes = self._growth.most_common()
        return [f"{path} ({format_size(size)})" for path, size in sizes if size > LARGE_BYTES]

    def binary(self) -> list[str]:
        return list(self._binary)


def _size(lines: tuple[bytes, ...]) -> int:
    return sum(map(len, lines)) + len(lines)
