"""Splitting a task's patch into files, for the page to show one by one."""

import re
from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from agentkit.core.testfiles import is_test_file
from agentkit.core.unprintable import escape_unprintable
from agentkit.git.quoted_paths import unquote_path

_MAX_FILE_CHARACTERS = 200_000
_MAX_TOTAL_CHARACTERS = 1_000_000
_FILE_START = re.compile(r"^diff --git ", re.MULTILINE)
_FIELD = re.compile(
    r"^(new file mode|deleted file mode|old mode|new mode|rename from|rename to|Binary files) (.*)",
    re.MULTILINE,
)

Status = Literal["added", "deleted", "renamed", "modified"]


class FileDiff(Struct, kw_only=True):
    path: str
    old_path: str | None
    """The path before a rename."""
    status: Status
    old_mode: str | None
    """Set only if the mode changed, or the file was deleted."""
    new_mode: str | None
    """Set only if the mode changed, or the file is new."""
    binary: bool
    is_test: bool
    added: int
    removed: int
    hunks: str
    """The patch from its first `@@` line on."""
    cut: bool = False
    """Whether the end of `hunks` is left out. The counts still cover the whole file."""


def split_patch(patch: str, test_paths: Collection[str] = ()) -> list[FileDiff]:
    """Return every file of a git patch, with the tests first.

    `test_paths` are the files that count as tests although they are not named like one.
    """
    files = [_parse_file(part, test_paths) for part in _FILE_START.split(patch)[1:]]
    files.sort(key=lambda file: not file.is_test)
    room = _MAX_TOTAL_CHARACTERS
    for file in files:
        limit = min(room, _MAX_FILE_CHARACTERS)
        file.cut = len(file.hunks) > limit
        file.hunks = escape_unprintable(file.hunks[:limit])
        room = max(room - len(file.hunks), 0)
    return files


def _parse_file(part: str, test_paths: Collection[str]) -> FileDiff:
    header, hunk_start, rest = part.partition("\n@@")
    names, _, field_lines = header.partition("\n")
    fields: dict[str, str] = dict(_FIELD.findall(field_lines))
    old_path = None
    if "rename to" in fields:
        old_path, path = _unquote(fields["rename from"]), _unquote(fields["rename to"])
    else:  # `names` is "a/PATH b/PATH". A path may contain spaces, so split it in the middle.
        path = _unquote(names[: len(names) // 2]).removeprefix("a/")
    paths = [path, old_path] if old_path else [path]
    return FileDiff(
        path=_printable(path),
        old_path=old_path and _printable(old_path),
        status=_status(fields),
        old_mode=fields.get("old mode") or fields.get("deleted file mode"),
        new_mode=fields.get("new mode") or fields.get("new file mode"),
        binary="Binary files" in fields,
        is_test=any(is_test_file(each) or each in test_paths for each in paths),
        added=rest.count("\n+"),
        removed=rest.count("\n-"),
        hunks=hunk_start.lstrip() + rest,
    )


def _status(fields: Collection[str]) -> Status:
    if "new file mode" in fields:
        return "added"
    if "deleted file mode" in fields:
        return "deleted"
    return "renamed" if "rename to" in fields else "modified"


def _unquote(path: str) -> str:
    return unquote_path(path.encode(errors="replace")).decode(errors="replace")


def _printable(path: str) -> str:
    return escape_unprintable(path.replace("\n", "<U+000A>").replace("\t", "<U+0009>"))
