"""Decide which parts of a Markdown file are tasks, and which task holds which."""

import re
from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from agentkit.plans import ids
from agentkit.plans.markdown.outline import Item, outline
from agentkit.plans.markdown.sections import titled
from agentkit.plans.source import Source

_CRITERIA = re.compile(
    r"(?:\b(?:success|acceptance|completion|exit) (?:criteria|metrics)|definition of done"
    r"|\b(?:validation|verification|review|quality|completion|launch) (?:checklist|gates?)"
    r"|constitution (?:check|compliance)|^\W*legend"
    r"|成功(?:基準|标准)|完了条件|验收标准|검증 체크\w*)"
    r"(?: (?:check|checklist|validation|verification))?"
    r"(?:\W+(?:for )?(?:phase |(?:user )?story |US)\d+)?\W*(?:[(（][^()]*[)）]\W*)?$",
    re.I,
)
_VERSION = re.compile(r"v\d|V\d+\.\d")
_NO_TASK = re.compile(rf"{ids.REQUIREMENT}|CHK-?\d+")


class Entry(NamedTuple):
    """An item that is a task."""

    item: Item
    id: str | None
    head: str
    """Its first line, after the box and the id."""
    subtasks: list[Item]
    """Those written within its lines."""
    parent: int | None = None
    """The line of the task that it is part of."""
    details: Item | None = None
    """A section elsewhere that is headed by the same id."""


def with_ids(items: list[Item]) -> list[Entry]:
    """The items that open with an id, in a plan where even one `T1` is surely meant as such."""
    named = _named(items)
    is_sure = any(ids.UNMISTAKABLE.match(entry.id or "") for entry in named)
    return named if is_sure else _if_enough(named, items)


def without_ids(items: list[Item]) -> list[Entry]:
    top = (item for item in items if item.parent is None and (item.head or item.last > item.line))
    return [Entry(item, None, item.head, []) for item in top]


@lru_cache(maxsize=1)
def likely(source: Source) -> list[Entry]:
    """The tasks of a file that may also hold criteria, steps, and tasks with no box."""
    found = outline(source)
    work = likely_work(found.items)
    named = [entry for entry in _named(work) if not _VERSION.match(entry.id or "")]
    boxed = _without_strays(_if_enough(named, work))
    if boxed:
        boxed = _in_order(boxed + _continuing(boxed, _named(found.items)))
    others = _named(titled(source, found, "heading"))
    boxed = _with_details(boxed, others)
    others += _unlike(others, _named(titled(source, found, "bold")))
    if boxed:
        return _mixed(boxed, _unlike(boxed, others))
    others = others or _named(titled(source, found, "bullet"))
    plain = without_ids(work)
    loose = ignored(others, [entry.item for entry in plain if not _is_criterion(entry.item)])
    # One `## 2.1 Notes` does not turn the rest of a checklist into something to ignore.
    return _in_order(others) if 2 * len(loose) < len(plain) + len(others) and others else plain


def likely_work(items: list[Item]) -> list[Item]:
    """Without the boxes that say how to judge the work, unless there are no others."""
    return [item for item in items if not _is_criterion(item)] or items


def nested(entries: list[Entry]) -> list[Entry]:
    """With parents, which an id such as `1.2` names more surely than indentation does."""
    placed: list[Entry] = []
    holders: list[Entry] = []
    ancestors: list[Entry] = []
    for written in entries:
        item = written.item
        while holders and holders[-1].item.last < item.line:
            holders.pop()
        holder = holders[-1] if holders else None
        stem = (written.id or "").rpartition(".")[0]
        namesakes = (e for e in reversed(ancestors) if e.id == stem and _is_below(item, e.item))
        parent = next(namesakes, holder)
        entry = written._replace(subtasks=[], parent=parent.item.line if parent else None)
        if holder:
            holder.subtasks.append(item)
        while ancestors and ancestors[-1] is not parent:
            ancestors.pop()
        for stack in (placed, holders, ancestors):
            stack.append(entry)
    return placed


def ignored(entries: list[Entry], items: list[Item]) -> list[int]:
    """The lines of the boxes that are neither tasks nor part of one."""
    held = _held_by(entries, items)
    return [item.line for item in items if item.line not in held]


def _named(items: list[Item]) -> list[Entry]:
    return [Entry(item, *opening, []) for item in items if (opening := ids.opening(item.head))]


def _if_enough(named: list[Entry], items: list[Item]) -> list[Entry]:
    """`S3 uploads` and `T5 fine-tuning` on a checklist are no reason to ignore its other items."""
    words = [entry.id or "" for entry in named]
    top = sum(item.parent is None for item in items)
    in_a_series = len(set(map(ids.series, words))) < len(set(words))
    weight = len(words) * (5 if in_a_series else 2)
    wins_a_tie = any(map(ids.UNMISTAKABLE.match, words))
    return named if weight > top or (weight == top and wins_a_tie) else []


def _in_order(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.item.line)


def _is_below(item: Item, other: Item) -> bool:
    return item.headings[: len(other.headings)] == other.headings


def _is_criterion(item: Item) -> bool:
    return any(heading.rank > 1 and _judges(heading.title) for heading in item.headings)


@lru_cache(maxsize=64)
def _judges(title: str) -> bool:
    return bool(_CRITERIA.search(title))


def _without_strays(entries: list[Entry]) -> list[Entry]:
    """Without `SC-001`, a lone `S3` among `T` ids, and the numbered steps of a task."""
    counts = Counter(ids.series(entry.id or "") for entry in entries)
    lines = {entry.item.line for entry in entries}
    most = max(counts.values(), default=0)

    def is_stray(name: str, item: Item) -> bool:
        lone = counts[ids.series(name)] == 1 and most > 2 and not ids.UNMISTAKABLE.match(name)
        return lone or bool(_NO_TASK.fullmatch(name)) or (name.isdigit() and item.parent in lines)

    return [entry for entry in entries if not is_stray(entry.id or "", entry.item)]


def _continuing(tasks: list[Entry], named: list[Entry]) -> list[Entry]:
    """Boxes under a heading like `Verification checklist` that go on with the tasks' own ids."""
    taken = {entry.id for entry in tasks}
    known = {ids.series(name or "") for name in taken}
    new = (entry for entry in named if entry.id not in taken and _is_criterion(entry.item))
    return [entry for entry in new if ids.series(entry.id or "") in known]


def _mixed(boxed: list[Entry], others: list[Entry]) -> list[Entry]:
    """Among more boxes, a title is a task only if it is of their series, and not a bare number."""
    if len(others) <= len(boxed):
        known = {ids.series(entry.id or "") for entry in boxed}
        others = [
            entry
            for entry in others
            if ids.series(entry.id or "") in known and not entry.item.head.lstrip("*")[0].isdigit()
        ]
    steps = _held_by(others, [entry.item for entry in boxed])
    return _in_order([entry for entry in boxed if entry.item.line not in steps] + others)


def _with_details(tasks: list[Entry], sections: list[Entry]) -> list[Entry]:
    """A plan may list its tasks as boxes, and describe each one under a heading further down."""
    lines = [entry.item.line for entry in tasks]
    apart = {entry.id: entry.item for entry in sections if not _holds_any(entry.item, lines)}
    return [
        task._replace(details=apart.pop(task.id)) if task.id in apart else task for task in tasks
    ]


def _holds_any(item: Item, lines: list[int]) -> bool:
    return bisect_left(lines, item.line) < bisect_left(lines, item.last + 1)


def _unlike(tasks: list[Entry], others: list[Entry]) -> list[Entry]:
    """The others, but for those that repeat a task's id or are a heading over such tasks."""
    taken = {entry.id for entry in tasks}
    lines = [entry.item.line for entry in tasks if not (entry.id or "").isdigit()]  # not steps
    return [e for e in others if e.id not in taken and not _holds_any(e.item, lines)]


def _held_by(entries: list[Entry], items: list[Item]) -> set[int]:
    parts = (part for entry in entries for part in (entry.item, entry.details) if part)
    spans = sorted(((part.line, part.last) for part in parts), reverse=True)
    held, until = set(), 0
    for item in items:
        while spans and spans[-1][0] <= item.line:
            until = max(until, spans.pop()[1])
        if item.line <= until:
            held.add(item.line)
    return held
