"""Fix the line counts in the hunk headers of a diff that a model wrote.

Git trusts a count that is too low, and silently drops the rest of the hunk. Its own `--recount`
fails on diffs that have no `diff --git` lines.
"""

import re

_HEADER = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,\d+)? @@")


class StrayLine(ValueError):
    """The diff has an added or removed line outside any hunk, which git would not apply."""


def recount_hunks(diff: bytes) -> bytes:
    """Return the diff with correct counts in each hunk header. Raises `StrayLine`."""
    lines, fixed, index = diff.removesuffix(b"\n").split(b"\n"), [], 0
    while index < len(lines):
        line = lines[index]
        if _starts_file(lines, index):
            part = lines[index : index + 2]
        elif header := _HEADER.match(line):
            part = _recount_hunk(lines, index, header)
        elif line.startswith((b"+", b"-")):
            raise StrayLine(f"line {index + 1} of the diff is outside any hunk")
        else:
            part = [line]
        fixed += part
        index += len(part)
    return b"\n".join(fixed) + b"\n"


def _starts_file(lines: list[bytes], index: int) -> bool:
    return [line[:3] for line in lines[index : index + 3]] == [b"---", b"+++", b"@@ "]


def _recount_hunk(lines: list[bytes], index: int, header: re.Match[bytes]) -> list[bytes]:
    """Return the lines of the hunk that starts at `index`, with a corrected header."""
    end = index + 1
    while end < len(lines) and lines[end][:1] in b" +-\\" and not _starts_file(lines, end):
        end += 1
    body = lines[index + 1 : end]
    old_count = sum(line[:1] in b" -" for line in body)
    # An empty line is context that has lost its space, unless it only comes before the next file.
    while body and not body[-1] and old_count > int(header[2] or 1):
        body.pop()
        old_count -= 1
    new_count = sum(line[:1] in b" +" for line in body)
    return [b"@@ -%s,%d +%s,%d @@" % (header[1], old_count, header[3], new_count), *body]
