"""Validate the keys and values of settings against the Structs in `core.settings`."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.race.lineup import parse_lineup
from agentkit.core.settings import Duration, Settings
from agentkit.core.units import parse_duration

Key = tuple[str, ...]
"""The parts of a setting's name, such as ("run", "jobs")."""

_BARE_KEY = re.compile(r"[\w-]+", re.ASCII)
_USER_ONLY = (
    "run.notify",
    "env.pass",
    "cluster.*",
    "sandbox.*",
    "providers.*.bypass_sandbox",
    "providers.*.accounts",
    "providers.*.account",
    "providers.*.auth",
    "providers.*.credentials",
)
_REPOSITORY_PATHS = {("worktree", "copy"), ("worktree", "keep"), ("worktree", "setup_inputs")}
_NEVER_BLANK = {("run", "notify"), ("run", "onto")}
_MAY_BE_ZERO = {("run", "question_wait")}
_MACHINE_PATHS = {("sandbox", "write"), ("sandbox", "hide")}


def dotted(key: Key) -> str:
    """Return a key as TOML spells it, such as `run.jobs` or `providers."my agent".model`."""
    return ".".join(part if _BARE_KEY.fullmatch(part) else format_value(part) for part in key)


def format_value(value: object) -> str:
    """Return a value as JSON, which spells strings, numbers and lists as TOML does."""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def is_user_only(key: Key) -> bool:
    """Whether the key counts only in the user's own file.

    A cloned repository could use such a key to reach the user's credentials or files.
    """
    return any(_starts_with(key, pattern.split(".")) for pattern in _USER_ONLY)


def type_of(key: Key) -> Any:
    """Return the type that a key takes. Raises `UsageError` for an unknown key."""
    kind: Any = Settings
    for depth, part in enumerate(key):
        table = base_type(kind)
        if get_origin(table) is dict:
            kind = get_args(table)[1]
        elif part in _fields(table):
            kind = _fields(table)[part]
        else:
            unknown = key[: depth + 1]
            hint = _unknown_key_hint(unknown, table)
            raise UsageError("unknown-setting", f"unknown setting {dotted(unknown)}", hint)
    return kind


def base_type(kind: Any) -> Any:
    """Return a type without its constraints and its `| None`."""
    kind = _without_none(kind)
    if get_origin(kind) is Annotated:
        return base_type(get_args(kind)[0])
    return kind


def is_table(kind: Any) -> bool:
    return get_origin(base_type(kind)) is dict or bool(_fields(base_type(kind)))


def is_list(kind: Any) -> bool:
    return get_origin(base_type(kind)) in (tuple, list, frozenset)


def validate(key: Key, value: object) -> None:
    """Raise `UsageError` if the key does not take this value. A table's own keys are skipped."""
    kind = type_of(key)
    if is_table(kind):
        if not isinstance(value, dict):
            raise _value_error(key, "a table", value, f"put its keys under [{dotted(key)}]")
        return
    if is_list(kind) and isinstance(value, str):
        words = value.split() if key[-1] == "command" else [value]
        raise _value_error(key, "a list", value, f"write {key[-1]} = {format_value(words)}")
    if _without_none(kind) == Duration:
        _validate_duration(key, value)
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise _value_error(key, _describe_type(kind), value, _value_hint(kind, value)) from None
    if key == ("run", "race_on_retry") and isinstance(value, list):
        _validate_lineup(key, value)
    items = value if isinstance(value, list) else [value]
    for item in items:
        if isinstance(item, str) and "\0" in item:
            raise _value_error(key, "text without NUL characters", item, "remove the \\u0000")
        if key in _NEVER_BLANK and not str(item).strip():
            raise _value_error(key, "some text", item, "give it a value, or remove the key")
        if key in _REPOSITORY_PATHS:
            _validate_path(key, str(item))
        if key in _MACHINE_PATHS:
            _validate_machine_path(key, str(item))


def _starts_with(key: Key, pattern: list[str]) -> bool:
    """Whether the key's first parts match the pattern, in which `*` matches any part."""
    if len(key) < len(pattern):
        return False
    return all(wanted in ("*", part) for wanted, part in zip(pattern, key, strict=False))


def _without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        others = [each for each in get_args(kind) if each is not NoneType]
        if len(others) == 1:
            return others[0]
    return kind


@cache
def _fields(kind: Any) -> dict[str, Any]:
    """Return the type of each field of a Struct, by the field's name in a settings file."""
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
    return {}


def _all_keys(kind: Any = Settings, above: Key = ()) -> Iterator[Key]:
    """Yield every key that exists. `NAME` stands for a part that the user chooses."""
    if get_origin(kind) is dict:
        yield from _all_keys(base_type(get_args(kind)[1]), (*above, "NAME"))
    for name, inner in _fields(kind).items():
        yield (*above, name)
        yield from _all_keys(base_type(inner), (*above, name))


def _unknown_key_hint(key: Key, table: Any) -> str:
    """Suggest the same name in another table, or a similar name in this one, or list its keys."""
    namesakes = [dotted(other) for other in _all_keys() if other[-1] == key[-1]]
    if namesakes:
        complete = [name for name in namesakes if ".NAME." not in name]
        return f"did you mean {' or '.join(complete or namesakes)}?"
    names = _fields(table)
    if suggestion := did_you_mean(key[-1], names):
        if len(key) == 1:
            return suggestion
        return suggestion.replace("mean ", f"mean {dotted(key[:-1])}.", 1)
    if names:
        return f"the valid keys are {', '.join(names)}"
    return f"{dotted(key[:-1])} is a single value, not a table"


def _validate_duration(key: Key, value: object) -> None:
    may_be_zero = key in _MAY_BE_ZERO
    try:
        valid = isinstance(value, str) and (parse_duration(value) > 0 or may_be_zero)
    except UsageError:
        valid = False
    if not valid:
        wanted = "a duration" if may_be_zero else "a duration above zero"
        raise _value_error(key, wanted, value, 'write it as "90s", "20m" or "2h"')


def _validate_lineup(key: Key, entrants: list[str]) -> None:
    try:
        parse_lineup(entrants, dotted(key))
    except UsageError as error:
        hint = 'list the entrants, such as ["claude", "codex:gpt-5"]'
        raise UsageError("invalid-setting", error.message, hint) from None


def _validate_path(key: Key, text: str) -> None:
    path = PurePosixPath(text.strip())
    parts = [part.casefold() for part in path.parts]
    if not parts or path.is_absolute() or parts[0] == "~" or {"..", ".git"} & set(parts):
        wanted = "paths inside the repository and outside .git"
        raise _value_error(
            key, wanted, text, 'use paths relative to the repository root, such as "web/.env"'
        )


def _validate_machine_path(key: Key, text: str) -> None:
    if text != "~" and not text.startswith(("/", "~/")):
        hint = 'start each path with / or ~/, such as "~/.cache/tool"; variables are not expanded'
        raise _value_error(key, "absolute paths", text, hint)
    if "*" in text:
        raise _value_error(
            key,
            "paths without wildcards",
            text,
            "name the folder instead; that includes everything in it",
        )


def _describe_type(kind: Any) -> str:
    """Return a type in words, such as "a whole number, at least 1"."""
    base = base_type(kind)
    if get_origin(base) is Literal:
        return " or ".join(map(format_value, get_args(base)))
    if is_list(kind):
        return f"a list in which each item is {_describe_type(get_args(base)[0])}"
    names = {str: "a string", bool: "true or false", int: "a whole number", float: "a number"}
    text = names.get(base, "of another type")
    for constraints in getattr(_without_none(kind), "__metadata__", ()):
        for bound, words in (("ge", "at least"), ("gt", "above"), ("le", "at most")):
            limit = getattr(constraints, bound, None)
            if limit is not None:
                text += f", {words} {limit}"
    return text


def _value_hint(kind: Any, value: object) -> str:
    base = base_type(kind)
    if isinstance(value, str):
        choices = [choice for choice in get_args(base) if isinstance(choice, str)]
        if suggestion := did_you_mean(value, choices):
            return suggestion
        if base in (int, float, bool) and re.fullmatch(r"[\d.]+|true|false", value):
            return "write it without quotes"
    elif base is str and not isinstance(value, list | dict):
        return "put it in quotes"
    return "change the value, or remove the key to get its default"


def _value_error(key: Key, wanted: str, value: object, hint: str) -> UsageError:
    found = format_value(value)
    if len(found) > 80:
        found = f"{found[:77]}..."
    if isinstance(value, str):
        found = f"the string {found}"
    return UsageError("invalid-setting", f"{dotted(key)} must be {wanted}, not {found}", hint)
