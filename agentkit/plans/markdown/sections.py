"""Tasks that are written as headings, bold paragraphs or plain bullets instead of boxes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from agentkit.plans import ids
from agentkit.plans.markdown import boxes
from agentkit.plans.markdown.outline import Item, Outline, Title
from agentkit.plans.source import Source

_BOX = re.compile(rf"[#\s]*(?:[-*]\s+)?{boxes.BOX}\s*")
_MARK = r"(?:\[[✓✔✅x]\ufe0f?\]|[✓✔✅]|[(\[](?:done|completed?)[)\]])"
_DONE = r"(?:done|completed?)"
_END = r"(?:\W{1,9}(?:on )?\d[\d./-]{5,9})?\W{0,9}$"
"""Only a date may follow."""
_OPENING_MARK = re.compile(rf"[\s*_:—–-]{{0,9}}{_MARK}", re.I)
_CLOSING_MARK = re.compile(rf"{_MARK}(?:\W{{0,9}}{_DONE})?{_END}", re.I)
_DONE_STATUS = re.compile(
    rf"[\s*-]{{0,9}}Status\**:[^\w\[]{{0,9}}(?:\[x\](?: {_DONE})?|{_DONE})(?:{_END}|\** \|)", re.I
)
_CITATION = re.compile(r"(?:[-–—~,→&+|/]+|and|to)\s*\**(?:T-?\d|\d+\.\d)")
_COMMENTARY = re.compile(
    r"\W*(?:task |story |phase )?(?:dependenc(?:y graph|ies)|parallel\w* (?:ex|opp)|notes?\W*$"
    r"|execution order|critical path|summary\W*$|implementation (?:strategy|notes)|change ?log)",
    re.I,
)


def titled(source: Source, found: Outline, kind: str) -> list[Item]:
    """The titles of this kind that open with a task's id, each with the lines that it governs."""
    titles, seen = [], set()
    for title in found.titles:
        if title.kind == kind and (name := _id_of(title)):
            is_talk = (name in seen or kind != "heading") and _is_commentary(title)
            titles += [] if is_talk else [title]
            seen.add(name)
    starts = [item.line for item in found.items]
    items: list[Item] = []
    holders: list[Item] = []
    for title, last in zip(titles, _ends(titles), strict=True):
        while holders and holders[-1].last < title.line:
            holders.pop()
        steps = found.items[bisect_left(starts, title.line) : bisect_right(starts, last)]
        if box := _BOX.match(source.lines[title.line - 1]):
            column, mark = box.start(1), box[1]
        else:
            column, mark = None, "x" if _is_done(source, title, last, steps) else " "
        parent = holders[-1].line if holders else None
        line = title.line
        items.append(Item(line, last, line, column, mark, _head(title), parent, title.headings))
        holders.append(items[-1])
    return items


def _head(title: Title) -> str:
    box = _BOX.match(title.text)
    head = title.text[box.end() :] if box else title.text
    return head.removesuffix("[✓]").removesuffix("[x]").removesuffix("[X]").rstrip()


def _id_of(title: Title) -> str | None:
    """`## 1. Group` and `**T001, T002**: together` only speak of tasks."""
    head = _head(title)
    if not (opening := ids.opening(head)) or _CITATION.match(opening[1]):
        return None
    numbered = title.kind == "heading" and re.fullmatch(r"\d+\.[\d.]+[a-z]?", opening[0])
    called_so = re.match(r"t(?:ask)?-?\d", opening[0], re.I) or re.match(r"\W*task\s", head, re.I)
    return opening[0] if numbered or called_so else None


def _is_commentary(title: Title) -> bool:
    return any(heading.rank > 1 and _COMMENTARY.match(heading.title) for heading in title.headings)


def _ends(titles: list[Title]) -> Iterator[int]:
    for title, following in zip(titles, [*titles[1:], None], strict=False):
        cut_short = following and title.kind == "bold" and following.line - 1
        yield min(title.last, cut_short or title.last)


def _is_done(source: Source, title: Title, last: int, steps: list[Item]) -> bool:
    _, after_id = ids.opening(_head(title)) or ("", "")
    return bool(
        any(map(_OPENING_MARK.match, (title.text, after_id)))
        or _CLOSING_MARK.search(title.text)
        or (steps and all(step.done for step in steps))
        or any(map(_DONE_STATUS.match, source.lines[title.line : last]))
    )
