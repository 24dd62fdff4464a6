"""Notice changes to a provider's settings and hooks, which the user's own sessions would load.

A worker must be able to write its provider's home. Only some systems can keep files in it
read-only, and none can keep a new file from being created there.
"""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.core.units import listed
from agentkit.files import private_folder, write_atomically
from agentkit.providers.own_files import ProviderFiles

_RECORD = "provider-settings.json"
_SKIPPED_NAMES = ("node_modules", ".git", "__pycache__", ".DS_Store")


class _Watched(Struct):
    paths: list[str]
    mixed: dict[str, tuple[Sequence[str], Sequence[str]]]
    """The watched and the ignored keys of each `MixedFile`."""
    skipped_names: list[str]


def record(dispatch_folder: Path, files: ProviderFiles) -> None:
    """Record the state of the provider's settings, unless it is on record already."""
    file = dispatch_folder / _RECORD
    if not (files.settings or files.mixed) or file.exists():
        return
    watched = _Watched(
        [str(path) for path in files.settings],
        {str(each.path): (each.keys, each.ignored_keys) for each in files.mixed},
        [*_SKIPPED_NAMES, *files.generated],
    )
    private_folder(dispatch_folder)
    _store(file, watched, _state(watched))


def warning(dispatch_folder: Path) -> str | None:
    """Return a warning that names what has changed since the record, and update the record."""
    file = dispatch_folder / _RECORD
    try:
        stored = json.loads(file.read_bytes())
        watched, before = msgspec.convert(stored, tuple[_Watched, dict[str, str]])
    except (FileNotFoundError, ValueError):
        return None
    now = _state(watched)
    changed = sorted(path for path in {*before, *now} if before.get(path) != now.get(path))
    if not changed:
        return None
    _store(file, watched, now)
    return (
        f"{listed(changed, 20)} changed while the worker ran; "
        "your own agent sessions load these settings, so check the change if you did not make it"
    )


def _store(file: Path, watched: _Watched, state: dict[str, str]) -> None:
    """Use `json`, since msgspec cannot encode a file name that is not UTF-8."""
    write_atomically(file, json.dumps([msgspec.structs.asdict(watched), state]).encode())


def _state(watched: _Watched) -> dict[str, str]:
    """Return a fingerprint of each watched file.

    Folders can hold thousands of files, so those are not read. A file that is named by itself is,
    because a CLI may save it again unchanged.
    """
    state = {}
    for root in watched.paths:
        with suppress(OSError):
            if os.path.isfile(root):
                state[root] = _digest(Path(root).read_bytes())
        for path in _files_below(root, watched.skipped_names):
            with suppress(OSError):
                status = os.stat(path) if os.path.isfile(path) else os.lstat(path)
                state[path] = f"{status.st_size} {status.st_mtime_ns}"
    for path, (keys, ignored_keys) in watched.mixed.items():
        state.pop(path, None)
        with suppress(OSError):
            if os.path.isfile(path):
                state |= _mixed_state(path, keys, ignored_keys)
    return state


def _files_below(root: str, skipped_names: list[str]) -> Iterator[str]:
    def kept(names: list[str]) -> list[str]:
        return [name for name in names if not any(fnmatchcase(name, s) for s in skipped_names)]

    for folder, subfolders, names in os.walk(root):
        subfolders[:] = kept(subfolders)
        links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
        yield from (f"{folder}/{name}" for name in (*kept(names), *links))


def _mixed_state(path: str, keys: Sequence[str], ignored_keys: Sequence[str]) -> dict[str, str]:
    """Return a fingerprint of the file's settings. A file with none counts as missing."""
    content = Path(path).read_bytes()
    try:
        if path.endswith(".toml"):
            document = tomllib.loads(content.decode())
        else:
            document = json.loads(re.sub(rb"(?m)^\s*//.*", b"", content))
    except (ValueError, RecursionError):
        return {path: _digest(content)}
    values = {place: value for key in keys for place, value in _values(document, key.split("."))}
    for key in ignored_keys:
        for place, _ in _values(document, key.split(".")):
            values.pop(place, None)
    return {path: _digest(ascii(sorted(values.items())).encode())} if values else {}


def _values(value: object, key: list[str]) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yield each value at or below a key, with its full key. Empty tables and lists are skipped."""
    if isinstance(value, dict):
        wanted, *rest = key or ["*"]
        for name, child in value.items():
            if wanted in ("*", name):
                yield from (((name, *place), found) for place, found in _values(child, rest))
    elif not key and value != []:
        yield (), value


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
