"""Separate the diff or the plan in a worker's final message from the prose around it."""

import re
from collections.abc import Iterator

_OPENING_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*(\w*)\s*")
_PLAN_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*(?:markdown|md)[ \t]*\n", re.MULTILINE)
_GIT_HEADER = "diff --git "


def extract_diff(message: str) -> str | None:
    """Return the message's diff, or None if it has none.

    The diff is every fenced block that is labelled or starts as one, and a bare diff at the end.
    """
    lines = [line for is_diff, line in _classify_lines(message) if is_diff]
    if not any(lines):
        return None
    return "\n".join(lines).rstrip("\n") + "\n"


def extract_prose(message: str) -> str:
    """Return the message without its diff and its code fences."""
    return "\n".join(line for is_diff, line in _classify_lines(message) if not is_diff).strip()


def split_off_plan(message: str) -> tuple[str | None, str]:
    """Return the message's last fenced block of Markdown, if it has one, and the rest of it.

    A block in the plan may have the same fence, so one that names a language nests.
    """
    plan, prose, rest = None, "", message
    while opening := _PLAN_FENCE.search(rest):
        fences = re.compile(rf"^{opening[1]}[ \t]*(\w*)[ \t]*$", re.MULTILINE)
        depth = 1
        for fence in fences.finditer(rest, opening.end()):
            depth += 1 if fence[1] else -1
            if depth == 0:
                break
        else:
            break  # never closed, so the message was cut short
        plan = rest[opening.end() : fence.start()]
        prose, rest = prose + rest[: opening.start()], rest[fence.end() :]
    return plan, prose + rest


def _classify_lines(message: str) -> Iterator[tuple[bool, str]]:
    """Yield `(is_diff, line)` for each line that is not a code fence."""
    lines, index = message.split("\n"), 0
    while index < len(lines):
        if _starts_diff(lines[index : index + 2]):
            yield from ((True, line) for line in lines[index:])
            return
        opening = _OPENING_FENCE.fullmatch(lines[index])
        if opening is None:
            yield False, lines[index]
            index += 1
            continue
        # A fence in the diff's own context has a space before it, and so does not end the block.
        ends = (n for n in range(index + 1, len(lines)) if lines[n].rstrip() == opening[1])
        block = lines[index + 1 : next(ends, len(lines))]
        is_diff = opening[2] in ("diff", "patch") or _starts_diff(block[:2])
        yield from ((is_diff, line) for line in block)
        index += len(block) + 2


def _starts_diff(two_lines: list[str]) -> bool:
    if two_lines and two_lines[0].startswith(_GIT_HEADER):
        return True
    return [line[:4] for line in two_lines] == ["--- ", "+++ "]
