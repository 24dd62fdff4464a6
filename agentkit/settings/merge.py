"""Lay the settings files over one another, and remember where each value came from."""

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
    settings: Settings
    sources: dict[str, str]
    """For every dotted key, the file that set it, `detected` or `default`."""
    warnings: tuple[str, ...]


class Row(NamedTuple):
    key: str
    value: object
    source: str


def load(root: Path, env: Mapping[str, str]) -> Loaded:
    """Tables are merged key by key. A list replaces the one below it."""
    merged: dict[str, Any] = {}
    given: dict[Key, str] = {}
    warnings: list[str] = []
    for file in filter(None, (user_file(env), repository_file(root))):
        content = file.content(file.read())
        warnings += content.warnings
        for key, value in content.values.items():
            table = merged
            for part in key[:-1]:
                table = table[part]
            if value == {}:
                table.setdefault(key[-1], {})
            else:
                table[key[-1]] = value
            given[key] = file.name
    try:
        settings = msgspec.convert(merged, Settings) if merged else Settings()
    except msgspec.ValidationError as error:  # a rule that spans keys, or a required key
        files = " and ".join(dict.fromkeys(given.values()))
        raise UsageError("invalid-setting", f"{files}: {error}", "correct that table") from error
    sources = {dotted(key): given.get(key, DEFAULT) for key, _ in _leaves(settings)}
    return Loaded(settings, sources, tuple(warnings))


def rows(loaded: Loaded) -> list[Row]:
    """Every setting in force, in the order of the manual."""
    values = ((dotted(key), value) for key, value in _leaves(loaded.settings))
    return [Row(key, value, loaded.sources[key]) for key, value in values]


def _leaves(value: object, key: Key = ()) -> Iterator[tuple[Key, object]]:
    if isinstance(value, msgspec.Struct):
        value = dict(
            zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        )
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*key, name))
    else:
        yield key, value
