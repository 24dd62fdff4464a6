"""Read the few values that agentkit needs from an agent CLI's own files."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec

_Config = TypeVar("_Config")

_STRING_OR_EXTRA = re.compile(
    rb'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n)*[]}])', re.DOTALL
)
"""A JSON string, or else a comment or a trailing comma."""


def read_config(file: Path | None, schema: type[_Config]) -> _Config:
    """Parse TOML, or JSON that may have comments. A missing or broken file counts as empty."""
    try:
        if file is None or not file.is_file():  # reading a named pipe would hang
            return schema()
        content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if file.suffix == ".toml":
            return msgspec.toml.decode(content, type=schema)
        return decode_json(content, schema)
    except (OSError, ValueError, RecursionError):  # the CLI reports it, with a better message
        return schema()


def decode_json(content: bytes, schema: type[_Config]) -> _Config:
    """Parse JSON that may have comments and trailing commas."""
    try:
        return msgspec.json.decode(content, type=schema)
    except ValueError:
        return msgspec.json.decode(_STRING_OR_EXTRA.sub(rb"\1", content), type=schema)
