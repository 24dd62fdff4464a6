"""Combine the lines that the target and a task have added at the same place in a changelog.

Entries stay whole and in their order. A heading that both sides added appears once, with the
entries of both below it.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from agentkit.core.changelog.reader import Line, line_ending

_VERSION = re.compile(r"\d+\.\d+|\d{4}-\d\d-\d\d")
_UNRELEASED = re.compile("unreleased", re.IGNORECASE)


class _Section(NamedTuple):
    heading: Line
    body: list[Line]


def combine(
    target: list[Line], task: list[Line], *, above: Sequence[Line], below: Sequence[Line]
) -> list[Line]:
    """Return both sides' lines. `above` and `below` are the lines around the place."""
    is_new_file = not above and not below
    neighbours = [*_first_text(above[::-1]), *_first_text(below)]
    target_entries, target_sections = _split(target)
    task_entries, task_sections = _split(task)
    if all(line.level for line in neighbours):
        lines = _start_section(target_entries, task_entries, is_new_file)
    else:
        first, second = _in_order(target_entries, task_entries)
        lines = first + second
    is_newest_first = bool(below) or is_new_file
    sections = _combine_sections(target_sections, task_sections, is_newest_first, is_new_file)
    return _with_sections(lines, sections)


def _split(lines: list[Line]) -> tuple[list[Line], list[_Section]]:
    """Return the lines before the first heading, and the outermost sections."""
    entries = list(takewhile(lambda line: not line.level, lines))
    sections: list[_Section] = []
    for line in lines[len(entries) :]:
        if not sections or 0 < line.level <= sections[-1].heading.level:
            sections.append(_Section(line, []))
        else:
            sections[-1].body.append(line)
    return entries, sections


def _combine_sections(
    target: list[_Section], task: list[_Section], is_newest_first: bool, is_new_file: bool
) -> list[_Section]:
    """Return the target's sections, with the task's merged into them or placed among them."""
    sections = list(target)
    unmatched = {section.heading.title: section for section in target}
    pending: list[_Section] = []
    for section in task:
        twin = unmatched.pop(section.heading.title, None)
        if twin is None:
            pending.append(section)
            continue
        target_entries, target_inner = _split(twin.body)
        task_entries, task_inner = _split(section.body)
        entries = _start_section(target_entries, task_entries, is_new_file)
        inner = _combine_sections(target_inner, task_inner, is_newest_first, is_new_file)
        index = sections.index(twin)
        sections[index : index + 1] = [
            *pending,
            _Section(twin.heading, _with_sections(entries, inner)),
        ]
        pending = []
    index = len(sections)
    if pending and is_newest_first and _is_release(pending[0].heading):
        released = (n for n, section in enumerate(sections) if _is_released(section.heading))
        index = next(released, index)
    sections[index:index] = pending
    # A deeper heading belongs to a section that starts above the place, so it must come first.
    return sorted(sections, key=lambda section: -section.heading.level)


def _is_release(heading: Line) -> bool:
    return bool(_VERSION.search(heading.text) or _UNRELEASED.search(heading.text))


def _is_released(heading: Line) -> bool:
    return _is_release(heading) and not _UNRELEASED.search(heading.text)


def _with_sections(entries: list[Line], sections: list[_Section]) -> list[Line]:
    lines = list(entries)
    for heading, body in sections:
        if heading.follows_blank and lines and not lines[-1].is_blank:
            lines.append(Line(line_ending(heading.text)))
        lines += [heading, *body]
    return lines


def _start_section(target: list[Line], task: list[Line], is_new_file: bool) -> list[Line]:
    """Join the first entries of a section. The blank lines around them appear once."""
    length = _introduction_length(target, task) if is_new_file else 0
    introduction, target, task = target[:length], target[length:], task[length:]
    before = max(_leading_blanks(target), _leading_blanks(task), key=len)
    if not _first_text(target) and not _first_text(task):
        return introduction + before
    after = max(
        (_leading_blanks(side[::-1]) for side in (target, task) if _first_text(side)), key=len
    )
    first, second = _in_order(_stripped(target), _stripped(task))
    gap = []
    if first and second and not (_is_tight_list(first) and _is_tight_list(second)):
        gap = (before or after or introduction[-1:])[:1]
    return introduction + before + first + [line for line in gap if line.is_blank] + second + after


def _introduction_length(target: list[Line], task: list[Line]) -> int:
    """Count the lines of prose with which both sides begin, such as "All notable changes..."."""
    length = 0
    for index, (ours, theirs) in enumerate(zip(target, task, strict=False)):
        start_paragraphs = all(line.is_prose and line.follows_blank for line in (ours, theirs))
        start_lists = all(line.is_list_item and not line.indent for line in (ours, theirs))
        if start_paragraphs or start_lists:
            length = index
        if ours != theirs or ours.is_list_item:
            return length
    shorter = min(target, task, key=len)
    return len(shorter) if shorter and shorter[-1].is_blank else length


def _in_order(target: list[Line], task: list[Line]) -> tuple[list[Line], list[Line]]:
    """Return the two sides' entries in the order in which to write them, without a repeat.

    The target comes first, with two exceptions. Lines that are indented further continue the entry
    above them. Prose may be a heading of an unknown form, so a list goes before it.
    """
    if _includes(target, task):
        return target, []
    if _includes(task, target):
        return task, []

    def rank(lines: list[Line]) -> tuple[int, bool]:
        indent = sum(line.indent for line in _first_text(lines))
        return -indent, any(line.is_prose for line in lines)

    first, second = sorted((target, task), key=rank)
    return first, second


def _includes(lines: list[Line], items: list[Line]) -> bool:
    """Whether `lines` are the same as `items`, or have all of those list items in a row."""
    if lines == items or not items:
        return True
    if not items[0].is_list_item or items[0].indent:
        return False
    for start in range(len(lines)):
        end = start + len(items)
        if lines[start:end] == items and all(
            line.is_list_item and not line.indent for line in _first_text(lines[end:])
        ):
            return True
    return False


def _is_tight_list(lines: list[Line]) -> bool:
    return lines[0].is_list_item and not any(line.is_blank for line in lines)


def _first_text(lines: Sequence[Line]) -> list[Line]:
    """Return the first line that is not blank, as a list of at most one."""
    start = len(_leading_blanks(lines))
    return list(lines[start : start + 1])


def _leading_blanks(lines: Sequence[Line]) -> list[Line]:
    return list(takewhile(lambda line: line.is_blank, lines))


def _stripped(lines: list[Line]) -> list[Line]:
    end = len(lines) - len(_leading_blanks(lines[::-1]))
    return lines[len(_leading_blanks(lines)) : end]
