"""Mending the line counts of a diff that a model wrote.

Git trusts a count that is too low, and drops the rest of the hunk without a word. Its own
`--recount` gives up on diffs that have no `diff --git` lines.
"""

import re

_HEADER = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,\d+)? @@")


class StrayLine(ValueError):
    """A change that is in no hunk, and so would not be made."""


def recounted(diff: bytes) -> bytes:
    lines, mended, at = diff.removesuffix(b"\n").split(b"\n"), [], 0
    while at < len(lines):
        line = lines[at]
        if _starts_file(lines, at):
            part = lines[at : at + 2]
        elif header := _HEADER.match(line):
            part = _hunk(lines, at, header)
        elif line.startswith((b"+", b"-")):
            raise StrayLine(f"line {at + 1} of the diff is in no hunk")
        else:
            part = [line]
        mended += part
        at += len(part)
    return b"\n".join(mended) + b"\n"


def _starts_file(lines: list[bytes], at: int) -> bool:
    return [line[:3] for line in lines[at : at + 3]] == [b"---", b"+++", b"@@ "]


def _hunk(lines: list[bytes], at: int, header: re.Match[bytes]) -> list[bytes]:
    end = at + 1
    while end < len(lines) and lines[end][:1] in b" +-\\" and not _starts_file(lines, end):
        end += 1
    body = lines[at + 1 : end]
    old = sum(line[:1] in b" -" for line in body)
    # An empty line is context that has lost its space, unless it only comes before the next file.
    while body and not body[-1] and old > int(header[2] or 1):
        body.pop()
        old -= 1
    new = sum(line[:1] in b" +" for line in body)
    return [b"@@ -%s,%d +%s,%d @@" % (header[1], old, header[3], new), *body]
