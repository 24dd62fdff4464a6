"""Measuring what `gc` may remove, without following symlinks."""

import os
from collections.abc import Iterator
from pathlib import Path


def children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []


def total_size(path: Path) -> int:
    return sum(stat.st_size for stat in stats_below(path))


def stats_below(top: Path) -> Iterator[os.stat_result]:
    """Of everything at and below a path, following no symlink."""
    paths = [top]
    while paths:
        path = paths.pop()
        try:
            yield path.lstat()
            paths += children(path)
        except (FileNotFoundError, PermissionError):
            continue
