"""Locate, read and validate one settings file. Errors name the line."""

import re
import stat
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.text import decode, error_line
from agentkit.settings.schema import Key, dotted, is_table, is_user_only, type_of, validate

_MAX_BYTES = 1 << 20
_LOOKALIKE = re.compile(r"[\xa0\u2018\u2019\u201c\u201d]|\r(?!$)")
"""Characters that a word processor leaves in place of a space, a quote or a line end."""
_SYNTAX_HINT = 'TOML has [tables] and key = value lines, with text in plain "quotes"'
_VALUE_END = re.compile(r"[\]}]|'''|\"\"\"")


class Content(NamedTuple):
    """The valid settings of one file."""

    values: dict[Key, object]
    """The value of each key. A table is listed before its keys, with an empty dict as its value."""
    warnings: list[str]


class SettingsFile(NamedTuple):
    path: Path
    name: str
    """The file's name in messages."""
    is_user_file: bool

    def read_bytes(self) -> bytes:
        """Return the file's bytes. A missing file counts as empty."""
        try:
            status = self.path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise self._error(None, "this is not a file", "move or remove it")
            if status.st_size > _MAX_BYTES:
                raise self._error(
                    None,
                    "the file is larger than the limit of 1 MB",
                    "check that this is the right file",
                )
            return self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise self._error(None, f"{error.strerror}", "make the file readable") from error

    def decode(self, data: bytes) -> str:
        try:
            return decode(data)
        except UnicodeDecodeError as error:
            cause = "the text is not UTF-8"
            raise self._error(error_line(error), cause, "save it as UTF-8") from error

    def parse(self, text: str) -> dict[str, Any]:
        """Parse the text as TOML, without validating its keys and values."""
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise self._syntax_error(text, str(error)) from error
        except (RecursionError, ValueError) as error:
            cause = "a value is too long or too deeply nested"
            raise self._error(None, cause, _SYNTAX_HINT) from error

    def validate(self, text: str) -> Content:
        """Return the settings in the text. Raises `UsageError` at the first invalid one."""
        content = Content({}, [])
        self._collect(self.parse(text), (), text, content)
        return content

    def _collect(self, table: dict[str, Any], table_key: Key, text: str, content: Content) -> None:
        """Add a table's values to `content`, and those of the tables inside it."""
        for name, value in table.items():
            key = (*table_key, name)
            if is_user_only(key) and not self.is_user_file:
                content.warnings.append(
                    f"{self._location(_line_of(key, text))}: {dotted(key)} is ignored: "
                    "it can be set only in your user settings (`agentkit config set --user`)"
                )
                continue
            try:
                validate(key, value)
            except UsageError as error:
                message = f"{self._location(_line_of(key, text))}: {error.message}"
                raise UsageError(error.code, message, error.hint) from None
            if is_table(type_of(key)):
                content.values[key] = {}
                self._collect(value, key, text, content)
            else:
                content.values[key] = value

    def _syntax_error(self, text: str, tomllib_message: str) -> UsageError:
        cause, _, position = tomllib_message.rpartition(" (at ")
        if line_number := re.match(r"line (\d+)", position):
            line = int(line_number[1])
        else:  # at the end of the document
            line = text.rstrip().count("\n") + 1
        hint = _SYNTAX_HINT
        if re.match("Cannot (overwrite|declare)", cause):
            hint = "a key or a [table] may appear only once; merge the duplicates"
        elif lookalike := _LOOKALIKE.search(text.split("\n")[line - 1]):
            hint = f"replace {lookalike[0]!a} in that line with a plain space, quote or line break"
        return self._error(line, f"not valid TOML: {cause}", hint)

    def _location(self, line: int | None) -> str:
        return f"{self.name}:{line}" if line else self.name

    def _error(self, line: int | None, cause: str, hint: str) -> UsageError:
        return UsageError("invalid-setting", f"{self._location(line)}: {cause}", hint)


def repository_file(root: Path) -> SettingsFile:
    return SettingsFile(root / layout.SETTINGS, layout.SETTINGS, is_user_file=False)


def user_file(env: Mapping[str, str]) -> SettingsFile | None:
    """Return the user's own settings file, or None if `env` names no home folder.

    A relative path is ignored, because it could lead into a cloned repository.
    """
    for folder in (Path(env.get("XDG_CONFIG_HOME", "")), Path(env.get("HOME", ""), ".config")):
        if folder.is_absolute():
            path = folder / "agentkit" / "config.toml"
            return SettingsFile(path, str(path), is_user_file=True)
    return None


def _line_of(key: Key, text: str) -> int | None:
    """Return the line of the first statement that sets `key` or a key inside it."""
    for line, value in _statements(text):
        for part in key:
            value = value.get(part) if isinstance(value, dict) else None
        if value is not None:
            return line
    return None


def _statements(text: str) -> Iterator[tuple[int, Any]]:
    """Yield the first line of each TOML statement, and the document that it makes on its own.

    tomllib keeps no positions, so each statement is parsed alone, under its table's header.
    """
    header = statement = ""
    for number, line in enumerate(text.split("\n"), 1):
        if not statement:
            first_line = number
            is_header = line.lstrip().startswith("[")
        statement += line + "\n"
        if number > first_line and not _VALUE_END.search(line):
            continue
        try:
            document = tomllib.loads(statement if is_header else header + statement)
        except tomllib.TOMLDecodeError:
            continue  # the value continues on the next line
        yield first_line, document
        if is_header:
            header = statement
        statement = ""
