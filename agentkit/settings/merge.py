"""Merge the defaults and the settings files, and remember where each value came from."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agentkit.core.errors import UsageError
from agentkit.core.settings import Settings
from agentkit.settings.file import repository_file, user_file
from agentkit.settings.schema import Key, dotted

DEFAULT = "default"
DETECTED = "detected"


class Loaded(NamedTuple):
    """The settings in force, with the source of each and the warnings from reading them."""

    settings: Settings
    sources: dict[str, str]
    """For every dotted key: the name of the file that set it, `DETECTED` or `DEFAULT`."""
    warnings: tuple[str, ...]


class Row(NamedTuple):
    """One setting, as `agentkit config show` lists it."""

    key: str
    value: object
    source: str


def load(root: Path, env: Mapping[str, str]) -> Loaded:
    """Load the settings. The repository's file overrides the user's, which overrides the defaults.

    Tables are merged key by key. A list is replaced as a whole.
    """
    merged: dict[str, Any] = {}
    set_by: dict[Key, str] = {}
    warnings: list[str] = []
    for file in (user_file(env), repository_file(root)):
        if file is None:
            continue
        content = file.validate(file.decode(file.read_bytes()))
        warnings += content.warnings
        for key, value in content.values.items():
            _set(merged, key, value)
            set_by[key] = file.name
    try:
        settings = msgspec.convert(merged, Settings) if merged else Settings()
    except msgspec.ValidationError as error:  # a rule that spans keys, or a required key
        files = " and ".join(dict.fromkeys(set_by.values()))
        raise UsageError("invalid-setting", f"{files}: {error}", "correct that table") from error
    sources = {dotted(key): set_by.get(key, DEFAULT) for key, _ in _leaves(settings)}
    return Loaded(settings, sources, tuple(warnings))


def rows(loaded: Loaded) -> list[Row]:
    """Return every setting in force, in the order of the manual."""
    values = ((dotted(key), value) for key, value in _leaves(loaded.settings))
    return [Row(key, value, loaded.sources[key]) for key, value in values]


def _set(merged: dict[str, Any], key: Key, value: object) -> None:
    """Set a nested key. An empty dict only creates a table, and keeps one that exists."""
    table = merged
    for part in key[:-1]:
        table = table[part]
    if value == {}:
        table.setdefault(key[-1], {})
    else:
        table[key[-1]] = value


def _leaves(value: object, key: Key = ()) -> Iterator[tuple[Key, object]]:
    """Yield the key and the value of each setting that is not a table."""
    if isinstance(value, msgspec.Struct):
        names = value.__struct_encode_fields__
        value = dict(zip(names, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*key, name))
    else:
        yield key, value
