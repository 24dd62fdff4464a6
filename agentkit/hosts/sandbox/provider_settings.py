"""Notice changes to a provider's settings and hooks, which the user's own sessions would load.

A worker must be able to write its provider's home. Only some systems can keep files in it
read-only, and none can keep a new file from being created there.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agentkit.core.units import listed
from agentkit.files import private_folder, write_atomically

_RECORD = "provider-settings.json"
_SKIPPED_FOLDERS = ("node_modules", ".git", "__pycache__")
_LARGEST_HASHED = 1 << 18


def record(dispatch_folder: Path, paths: Iterable[Path]) -> None:
    """Record the state of these files and folders, unless it is on record already."""
    file = dispatch_folder / _RECORD
    roots = [str(path) for path in paths]
    if roots and not file.exists():
        private_folder(dispatch_folder)
        _store(file, roots, _state(roots))


def warning(dispatch_folder: Path) -> str | None:
    """Return a warning that names what has changed since the record, and update the record."""
    file = dispatch_folder / _RECORD
    try:
        roots, before = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    now = _state(roots)
    changed = sorted(path for path in {*before, *now} if before.get(path) != now.get(path))
    if not changed:
        return None
    _store(file, roots, now)
    return (
        f"{listed(changed, 20)} changed while the worker ran; your own sessions load such settings "
        "and hooks, so review the change unless you made it"
    )


def _store(file: Path, roots: list[str], state: dict[str, str]) -> None:
    write_atomically(file, json.dumps([roots, state]).encode())


def _state(roots: list[str]) -> dict[str, str]:
    """Return a fingerprint of each file at or below these paths."""
    state = {}
    for root in roots:
        for path in _files(root):
            with suppress(OSError):
                state[path] = _fingerprint(path)
    return state


def _files(root: str) -> Iterator[str]:
    if not os.path.isdir(root):
        yield root
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in _SKIPPED_FOLDERS]
        links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
        yield from (f"{folder}/{name}" for name in (*names, *links))


def _fingerprint(path: str) -> str:
    """Hash a small file, so that a provider may save it again unchanged."""
    if not os.path.isfile(path):
        return os.readlink(path)
    status = os.stat(path)
    if status.st_size > _LARGEST_HASHED:
        return f"{status.st_size} {status.st_mtime_ns}"
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
