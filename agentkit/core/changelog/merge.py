"""Merge two versions of a changelog that conflict only where both added lines at one place."""

from difflib import SequenceMatcher
from itertools import takewhile
from math import inf
from typing import NamedTuple

from agentkit.core import text
from agentkit.core.changelog.additions import combine
from agentkit.core.changelog.reader import Line, line_ending, read_lines

_LINE_ENDS = ("\n", "\r")


class _Edit(NamedTuple):
    """Replaces the base's lines from `start` up to `end` with `lines`."""

    start: int
    end: int
    lines: list[Line]

    @property
    def only_adds(self) -> bool:
        return self.start == self.end


def merge(base: bytes, target: bytes, task: bytes) -> bytes | None:
    """Return the file with the changes of both sides, or None if someone has to decide.

    `base` is empty if both sides created the file.
    """
    sides = (base, target, task)
    if len({b"\0" in side for side in sides if side}) > 1:  # one side changed to or from UTF-16
        return None
    has_new_encoding = text.encode_like("", task) != text.encode_like("", base)
    model = task if has_new_encoding else target
    try:
        merged = _merge_text(*(text.decode(side, "surrogateescape") for side in sides))
        return None if merged is None else text.encode_like(merged, model, "surrogateescape")
    except UnicodeError:
        return None


def _merge_text(base: str, target: str, task: str) -> str | None:
    sides = (base, target, task)
    if any("\0" in side or side.startswith("#!") for side in sides):  # binary, or a script
        return None
    ending = line_ending(base + target + task)
    merged = _merge_lines(*(read_lines(_normalized(side, ending)) for side in sides))
    base_ends, target_ends, task_ends = (side.endswith(_LINE_ENDS) for side in sides)
    has_final_ending = target_ends if task_ends == base_ends else task_ends
    if merged is None or has_final_ending:
        return merged
    return merged.removesuffix(ending)


def _normalized(side: str, ending: str) -> str:
    """End the last line, and drop a byte order mark that new lines have pushed off the top."""
    if side and not side.endswith(_LINE_ENDS):
        side += ending
    return side.replace("\n\ufeff", "\n")


def _merge_lines(base: list[Line], target: list[Line], task: list[Line]) -> str | None:
    edits: list[_Edit] = []
    # The sort is stable, so at any one place the target's edit comes before the task's.
    for edit in sorted(_edits(base, target) + _edits(base, task), key=lambda edit: edit.start):
        if not edits or edit.start > edits[-1].end:
            edits.append(edit)
        elif edit.only_adds and edits[-1].only_adds:
            above, below = base[: edit.start], base[edit.start :]
            both = combine(edits[-1].lines, edit.lines, above=above, below=below)
            edits[-1] = edit._replace(lines=both)
        elif edit != edits[-1]:
            return None
    lines = list(base)
    for edit in reversed(edits):
        lines[edit.start : edit.end] = edit.lines
    merged = "".join(line.text for line in lines)
    # Each new line must still be under the headings that its author put it under. It is not if the
    # other side has meanwhile turned "Unreleased" into a version.
    added = (_with_headings(target) | _with_headings(task)) - _with_headings(base)
    return merged if added <= _with_headings(read_lines(merged)) else None


def _edits(base: list[Line], side: list[Line]) -> list[_Edit]:
    """Return what a side changed, in order."""
    # Without the common start and end, lines that were added at one place are always one edit.
    top = _common_length(base, side)
    bottom = _common_length(base[top:][::-1], side[top:][::-1])
    old, new = base[top : len(base) - bottom], side[top : len(side) - bottom]
    edits = [
        _Edit(top + start, top + end, new[new_start:new_end])
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]
    aligned: list[_Edit] = []
    for index, edit in enumerate(edits):
        if not edit.only_adds:
            aligned.append(edit)
            continue
        lowest = aligned[-1].end + 1 if aligned else 0
        highest = edits[index + 1].start - 1 if index + 1 < len(edits) else len(base)
        aligned += _split_at_heading(_aligned(edit, base, lowest, highest), base, highest)
    return aligned


def _common_length(one: list[Line], other: list[Line]) -> int:
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _aligned(edit: _Edit, base: list[Line], lowest: int, highest: int) -> _Edit:
    """Shift added lines to where they begin with a heading or an entry, with the same result.

    If new lines begin or end like their neighbours, a diff may place them in mid-entry.
    """
    start, lines = edit.start, edit.lines
    while start < highest and base[start] == lines[0]:
        start, lines = start + 1, [*lines[1:], lines[0]]
    choices = [_Edit(start, start, lines)]
    while start > lowest and base[start - 1] == lines[-1]:
        start, lines = start - 1, [lines[-1], *lines[:-1]]
        choices.append(_Edit(start, start, lines))

    def rank(choice: _Edit) -> tuple[float, bool, int, bool]:
        first = choice.lines[0]
        return first.level or inf, first.is_blank, first.indent, not first.is_list_item

    return min(choices, key=rank)


def _split_at_heading(edit: _Edit, base: list[Line], highest: int) -> list[_Edit]:
    """Split added entries from the new sections after them, if blank lines in the base allow it.

    The entries then meet the other side's entries above the blank lines, and the sections meet its
    sections below them.
    """
    start, lines = edit.start, edit.lines
    gap = list(takewhile(lambda line: line.is_blank, base[start:highest]))
    heading = next((index for index, line in enumerate(lines) if line.level), 0)
    cut, below = heading - len(gap), start + len(gap)
    if not gap or cut <= 0 or lines[cut:heading] != gap:
        return [edit]
    return [_Edit(start, start, lines[:cut]), _Edit(below, below, lines[heading:] + gap)]


def _with_headings(lines: list[Line]) -> set[tuple[object, ...]]:
    """Return each line of text, together with the titles of the sections that it is in."""
    found: set[tuple[object, ...]] = set()
    titles: list[tuple[int, str]] = []
    for line in lines:
        if line.level:
            titles = [(level, name) for level, name in titles if level < line.level]
            titles.append(line.title)
        elif not line.is_blank:
            found.add((*titles, line.text))
    return found
