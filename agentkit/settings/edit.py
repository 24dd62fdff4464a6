"""Change one value in a settings file, and leave the rest of it as its author wrote it."""

import fcntl
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tomlkit
from tomlkit.items import InlineTable

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.text import encode_like
from agentkit.files import private_folder, rewrite
from agentkit.settings import schema
from agentkit.settings.file import SettingsFile, repository_file, user_file
from agentkit.settings.schema import Key

_LOOKS_LIKE_LIST = re.compile(r"""\[\s*["'].*|\[[^\s\[].*\]""", re.DOTALL)
"""Text that is meant as a list, unlike the command `[ -f x ]` or the pattern `[ab]*.py`."""


def set_value(
    root: Path, env: Mapping[str, str], key: str, text: str, *, user: bool, add: bool = False
) -> Path:
    """Set a key in the user's file or the repository's, and return that file.

    With `add`, the items are added to the list in that file.
    """
    if re.search("[\ud800-\udfff]", key + text):
        raise UsageError("invalid-setting", "the key or value is not UTF-8", "type it again")
    parts = _parse_key(key)
    file = _choose_file(root, env, parts, user)
    value = _parse_value(parts, text)
    schema.validate(parts, value)
    if add and not isinstance(value, list):
        raise UsageError("invalid-setting", f"{key} is not a list", "leave out --add")
    try:
        with _lock_folder(Path(os.path.realpath(file.path)).parent):
            original = file.read_bytes()
            before = file.decode(original)
            file.parse(before)  # raises for invalid TOML
            if add and isinstance(value, list):
                present: Any = file.validate(before).values.get(parts, [])
                value = [*present, *(item for item in value if item not in present)]
            after = _with_value(before, parts, value)
            if after is None or file.validate(after).values.get(parts) != value:
                file.validate(before)  # an error in the file explains the failure best
                raise UsageError(
                    "invalid-setting",
                    f"{file.name}: {key} cannot be set automatically, because of the file's layout",
                    "edit the file by hand",
                )
            rewrite(file.path, encode_like(after, original), 0o600 if user else 0o644)
    except OSError as error:
        raise AgentkitError(
            "settings-not-written",
            f"{file.name}: {error.strerror}",
            "check the folder's permissions and the disk's free space",
        ) from error
    return file.path


def _choose_file(root: Path, env: Mapping[str, str], key: Key, user: bool) -> SettingsFile:
    if not user and schema.is_user_only(key):
        raise UsageError(
            "invalid-setting",
            f"{schema.dotted(key)} can be set only in your user settings, not in a repository's",
            "add --user",
        )
    file = user_file(env) if user else repository_file(root)
    if file is None:
        raise UsageError(
            "no-home",
            "cannot find the folder for your user settings",
            "set HOME or XDG_CONFIG_HOME",
        )
    return file


def _parse_key(text: str) -> Key:
    part = r'[\w-]+|"[^"\n]+"'
    if not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", text):
        raise UsageError("unknown-setting", f"{text!r} is not a key", "keys look like run.jobs")
    return tuple(name.strip('"') for name in re.findall(part, text))


def _parse_value(key: Key, text: str) -> object:
    """Convert text from the command line to the type that the key takes, where possible."""
    kind = schema.type_of(key)
    if schema.is_table(kind):
        raise UsageError(
            "invalid-setting",
            f"{schema.dotted(key)} is a table",
            "set one key at a time; run `agentkit config show` to list the keys",
        )
    base = schema.base_type(kind)
    if base is str or (get_origin(base) is Literal and text in get_args(base)):
        return text
    if not schema.is_list(kind):
        parsed = _as_toml(text.lower())
        return text if parsed is None else parsed
    items = _as_toml(text)
    if isinstance(items, list):
        return items
    if _LOOKS_LIKE_LIST.fullmatch(text.strip()):
        raise UsageError(
            "invalid-setting",
            f"{schema.dotted(key)}: {text} is not a valid list",
            """put each item in double quotes, and the list in single quotes: '["one", "two"]'""",
        )
    return [text] if text.strip() else []


def _as_toml(text: str) -> object | None:
    """Parse `text` as one TOML value. Return None if it is not one."""
    try:
        document = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        return None
    return document["value"] if len(document) == 1 else None


def _with_value(text: str, key: Key, value: object) -> str | None:
    """Return the text with the value set, or None if a parent of the key is not a table."""
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table: Any = document
    for depth, name in enumerate(key[:-1], 1):
        if name not in table:
            if isinstance(table, InlineTable):
                table[name] = tomlkit.inline_table()
            else:  # only the innermost table gets a header
                table[name] = tomlkit.table(is_super_table=depth < len(key) - 1)
        table = table[name]
        if not isinstance(table, dict):
            return None
    table[key[-1]] = value
    line_end = "\r\n" if "\r\n" in text else "\n"
    return tomlkit.dumps(document).replace("\n", line_end)


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    """Lock the folder. Writing replaces the file, and a lock file would litter the checkout."""
    descriptor = os.open(private_folder(folder), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
