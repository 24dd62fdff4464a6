"""Find the tasks that are written as headings, bold paragraphs or bullets instead of boxes."""

import re
from bisect import bisect_left, bisect_right

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans import ids
from agentkit.plans.markdown import boxes
from agentkit.plans.markdown.outline import Item, Outline, Title, TitleKind, innermost_open
from agentkit.plans.source import Source

_BOX = lazy_regex(rf"[#\s]*(?:[-*]\s+)?{boxes.BOX}\s*")
_DONE_MARK = r"(?:\[[✓✔✅x]\ufe0f?\]|[✓✔✅]|[(\[](?:done|completed?)[)\]])"
_DONE = r"(?:done|completed?)"
_END = r"(?:\W{1,9}(?:on )?\d[\d./-]{5,9})?\W{0,9}$"
"""The end of a line, where only a date may still follow."""
_OPENING_MARK = lazy_regex(rf"[\s*_:—–-]{{0,9}}{_DONE_MARK}", re.I)
_CLOSING_MARK = lazy_regex(rf"{_DONE_MARK}(?:\W{{0,9}}{_DONE})?{_END}", re.I)
_DONE_STATUS = lazy_regex(
    rf"[\s*-]{{0,9}}Status\**:[^\w\[]{{0,9}}(?:\[x\](?: {_DONE})?|{_DONE})(?:{_END}|\** \|)", re.I
)
_FURTHER_ID = lazy_regex(r"(?:[-–—~,→&+|/]+|and|to)\s*\**(?:T-?\d|\d+\.\d)")
_COMMENTARY_HEADING = lazy_regex(
    r"\W*(?:task |story |phase )?(?:dependenc(?:y graph|ies)|parallel\w* (?:ex|opp)|notes?\W*$"
    r"|execution order|critical path|summary\W*$|implementation (?:strategy|notes)|change ?log)",
    re.I,
)


def title_items(source: Source, outline: Outline, kind: TitleKind) -> list[Item]:
    """Return an item for each title of this kind that starts with a task's id."""
    titles = _task_titles(outline, kind)
    box_lines = [item.line for item in outline.items]
    items: list[Item] = []
    open_items: list[Item] = []
    for index, title in enumerate(titles):
        end = title.end
        if kind == "bold" and index + 1 < len(titles):  # bold titles have no levels to nest by
            end = min(end, titles[index + 1].line - 1)
        steps = outline.items[bisect_left(box_lines, title.line) : bisect_right(box_lines, end)]
        column, mark = None, " "
        if box := _BOX.match(source.lines[title.line - 1]):
            column, mark = box.start(1), box[1]
        elif _is_done(source, outline, title, end, steps):
            mark = "x"
        parent = innermost_open(open_items, title.line)
        item = Item(
            line=title.line,
            end=end,
            lead_end=title.line,
            column=column,
            mark=mark,
            head=_without_box(title),
            parent_line=parent.line if parent else None,
            headings=title.headings,
        )
        items.append(item)
        open_items.append(item)
    return items


def _task_titles(outline: Outline, kind: TitleKind) -> list[Title]:
    """Return the titles that define a task.

    Under a heading such as "Dependencies", a title only comments on a task. The exception is the
    first heading with that id.
    """
    titles, seen = [], set()
    for title in outline.titles:
        if title.kind != kind:
            continue
        task_id = _task_id(title)
        if not task_id:
            continue
        is_first_heading = kind == "heading" and task_id not in seen
        if is_first_heading or not _is_commentary(title):
            titles.append(title)
        seen.add(task_id)
    return titles


def _without_box(title: Title) -> str:
    text = title.text
    if box := _BOX.match(text):
        text = text[box.end() :]
    return text.removesuffix("[✓]").removesuffix("[x]").removesuffix("[X]").rstrip()


def _task_id(title: Title) -> str | None:
    """Return the id of the task that a title names. `## 1. Group` and `**T1, T2**` name none."""
    head = _without_box(title)
    task_id, rest = ids.split_id(head) or ("", "")
    if not task_id or _FURTHER_ID.match(rest):
        return None
    is_dotted_heading = title.kind == "heading" and re.fullmatch(r"\d+\.[\d.]+[a-z]?", task_id)
    says_task = re.match(r"t(?:ask)?-?\d", task_id, re.I) or re.match(r"\W*task\s", head, re.I)
    return task_id if is_dotted_heading or says_task else None


def _is_commentary(title: Title) -> bool:
    return any(
        heading.level > 1 and _COMMENTARY_HEADING.match(heading.title) for heading in title.headings
    )


def _is_done(source: Source, outline: Outline, title: Title, end: int, steps: list[Item]) -> bool:
    """Whether a task with no box is done, by a mark in its title, its steps or a status line."""
    _, after_id = ids.split_id(_without_box(title)) or ("", "")
    if _OPENING_MARK.match(title.text) or _OPENING_MARK.match(after_id):
        return True
    if _CLOSING_MARK.search(title.text):
        return True
    if steps and all(step.done for step in steps):
        return True
    return any(
        not any(fence.start <= index < fence.end for fence in outline.fences)
        for index in range(title.line, min(end, len(source.lines)))
        if _DONE_STATUS.match(source.lines[index])
    )
