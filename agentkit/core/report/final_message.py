"""Telling the diff in a worker's final message from the words around it."""

import re
from collections.abc import Iterator

_OPENING = re.compile(r"(`{3,}|~{3,})[ \t]*(\w*)\s*")
_GIT_HEADER = "diff --git "


def diff_in(message: str) -> str | None:
    """Every block that is fenced as a diff or starts as one, and a bare diff at the end."""
    lines = [line for is_diff, line in _sorted(message) if is_diff]
    return "\n".join(lines).rstrip("\n") + "\n" if any(lines) else None


def prose_in(message: str) -> str:
    return "\n".join(line for is_diff, line in _sorted(message) if not is_diff).strip()


def _sorted(message: str) -> Iterator[tuple[bool, str]]:
    lines, at = message.split("\n"), 0
    while at < len(lines):
        if _starts_diff(lines[at : at + 2]):
            yield from ((True, line) for line in lines[at:])
            return
        opening = _OPENING.fullmatch(lines[at])
        if opening is None:
            yield False, lines[at]
            at += 1
            continue
        # A fence in the diff's own context has a space before it, and so does not end the block.
        ends = (n for n in range(at + 1, len(lines)) if lines[n].rstrip() == opening[1])
        block = lines[at + 1 : next(ends, len(lines))]
        is_diff = opening[2] in ("diff", "patch") or _starts_diff(block[:2])
        yield from ((is_diff, line) for line in block)
        at += len(block) + 2


def _starts_diff(pair: list[str]) -> bool:
    heads = [line[:4] for line in pair]
    return heads == ["--- ", "+++ "] or "".join(pair[:1]).startswith(_GIT_HEADER)
