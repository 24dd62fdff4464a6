"""List and measure the files that `gc` may delete, without following symlinks."""

import os
from collections.abc import Iterator
from pathlib import Path


def children(folder: Path) -> list[Path]:
    """Return a folder's entries, sorted. A file or a symlink has none."""
    if folder.is_symlink() or not folder.is_dir():
        return []
    return sorted(folder.iterdir())


def total_size(path: Path) -> int:
    return sum(stat.st_size for stat in stats_below(path))


def stats_below(top: Path) -> Iterator[os.stat_result]:
    """Yield the status of `top` and of everything below it. Unreadable paths are skipped."""
    paths = [top]
    while paths:
        path = paths.pop()
        try:
            yield path.lstat()
            paths += children(path)
        except (FileNotFoundError, PermissionError):
            continue
