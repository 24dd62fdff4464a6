"""The outline of a Markdown file: its boxes and titles, and the headings that they are under."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans import ids
from agentkit.plans.markdown import boxes, stray_fences
from agentkit.plans.markdown.blocks import Block, parse_blocks
from agentkit.plans.source import MAX_DEPTH, Source

_MAX_HEADING_LENGTH = 200
_BOLD_LEVEL = 7
"""A bold paragraph ranks below every heading, so any heading ends it."""

_LIST_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
_BOX = lazy_regex(rf"[ \t]*{_LIST_MARKER}[ \t]+{boxes.BOX}")
_BULLET = lazy_regex(rf"{_LIST_MARKER}[ \t]+")
_STAR = lazy_regex(r"\\?\*(?=\s|\d)|\s\\?\*(?=\s\d)")
_ANY_BULLET = rf"[\s>]*(?:(?:{_LIST_MARKER}|[•–—])\s*)?"
_LOOKS_LIKE_BOX = lazy_regex(
    rf"{_ANY_BULLET}\\?\[\s{{0,3}}(?:[xX]|[^\w\s\]])?\s{{0,3}}\\?\](?![(\[:])"
)
_ANY_BRACKETS = lazy_regex(rf"{_ANY_BULLET}\\?\[[^\[\]]{{0,12}}\](?![(\[:])\s*")
_TICK = lazy_regex(rf"^([ \t]*{_LIST_MARKER}[ \t]+\[)[xX]\]", re.MULTILINE)
_TOP_LEVEL_BOX = lazy_regex(rf"^{_LIST_MARKER}[ \t]+\[ \]", re.MULTILINE)
_ODD_SPACE = str.maketrans("\xa0\u202f\u3000", "   ")
_PREFIX_WITH_ODD_SPACE = lazy_regex(
    r"^[-*+#\d.) \t]*[\xa0\u202f\u3000][-*+#\d.) \t\xa0\u202f\u3000]*", re.MULTILINE
)


class Heading(NamedTuple):
    line: int
    level: int
    title: str


class Item(NamedTuple):
    """A list item with a box, or a title that names a task. Lines count from 1."""

    line: int
    end: int
    """The last line of the item and everything in it."""
    lead_end: int
    """The last line of the item's first paragraph."""
    column: int | None
    """The column after the box's opening bracket. None for a title with no box."""
    mark: str
    """The text between the box's brackets."""
    head: str
    """The rest of the first line, after the box."""
    parent_line: int | None
    """The line of the nearest item that contains this one."""
    headings: tuple[Heading, ...]
    """The headings above the item, outermost first."""
    starred: bool = False
    """Whether the box is `[ ]*`, which marks the task as optional."""

    @property
    def done(self) -> bool:
        return boxes.is_ticked(self.mark)

    @property
    def has_box(self) -> bool:
        return self.column is not None


TitleKind = Literal["heading", "bold", "bullet"]


class Title(NamedTuple):
    """A heading, a bold paragraph or a bullet with no box. Any of them may name a task."""

    kind: TitleKind
    line: int
    end: int
    """The last line that can belong to the title."""
    text: str
    headings: tuple[Heading, ...]


class Outline(NamedTuple):
    items: list[Item]
    titles: list[Title]
    fences: list[Block]


def clear_ticks(text: str) -> str:
    """Return `text` with every box empty.

    Ticks do not change a plan's structure, so one cached parse serves every landing of a run.
    """
    return _TICK.sub(r"\1 ]", text)


def with_ticks(source: Source, items: list[Item], done: bool) -> str:
    """Return the file's text with these items' boxes ticked, or emptied."""
    usual_tick = "X" if source.text.count("[X]") > source.text.count("[x]") else "x"
    changed = {}
    for item in items:
        assert item.column is not None
        line, end = source.lines[item.line - 1], item.column + len(item.mark)
        if boxes.is_ticked(line[item.column : end]) != done:
            changed[item.line] = line[: item.column] + (usual_tick if done else " ") + line[end:]
    return source.with_lines(changed)


@lru_cache(maxsize=1)
def read_outline(source: Source) -> Outline:
    """Return the file's outline, and warn of lines that look like boxes but are not read as any."""
    lines, text = source.lines, "\n".join(source.lines)
    if not text.isascii():  # pasted text has no-break spaces where Markdown needs plain ones
        text = _PREFIX_WITH_ODD_SPACE.sub(lambda prefix: prefix[0].translate(_ODD_SPACE), text)
        lines = text.split("\n")
    if stray_fences.QUOTED_MARKDOWN.search(text):
        strays = set(stray_fences.stray_fences(lines))
        text = "\n".join("" if index in strays else line for index, line in enumerate(lines))
    text = clear_ticks(text)
    source.check_task_count(len(_TOP_LEVEL_BOX.findall(text)))  # before the slow parse
    blocks = parse_blocks(text)

    builder = _OutlineBuilder(lines)
    for block, next_block in zip(blocks, blocks[1:] + blocks[-1:], strict=True):
        if block.kind in ("item", "quote") and block.depth >= MAX_DEPTH:
            raise source.depth_error(block.start + 1)
        builder.add(block, next_block)
    _warn_of_unread_boxes(source, blocks, {item.line for item in builder.items})
    fences = [block for block in blocks if block.kind == "fence"]
    return Outline(builder.items, builder.titles, fences)


class _OutlineBuilder:
    """Collects items and titles from a file's blocks, in file order. Block quotes are skipped."""

    def __init__(self, lines: list[str]) -> None:
        self.items: list[Item] = []
        self.titles: list[Title] = []
        self._lines = lines
        self._open_items: list[Item] = []
        self._open_titles: list[tuple[int, int]] = []
        """The level and the index of each title that no heading has ended yet."""
        self._headings: tuple[Heading, ...] = ()
        self._quote_end = 0

    def add(self, block: Block, next_block: Block) -> None:
        """Add a block. After a list item, `next_block` is the item's first paragraph."""
        if block.start < self._quote_end:
            return
        if block.kind == "quote":
            self._quote_end = block.end
        elif block.kind == "heading" and not block.depth:
            self._add_heading(block.start + 1, block.level)
        elif block.kind == "item":
            self._add_item(block.start + 1, block.end, next_block.end)
        elif block.kind == "paragraph":
            for line, text in enumerate(self._lines[block.start : block.end], block.start + 1):
                if text.startswith("**"):
                    title = Title("bold", line, len(self._lines), text, self._headings)
                    self._open_title(title, _BOLD_LEVEL)

    def _add_heading(self, line: int, level: int) -> None:
        while self._open_titles and self._open_titles[-1][0] >= level:
            _, index = self._open_titles.pop()
            self.titles[index] = self.titles[index]._replace(end=line - 1)
        text = self._lines[line - 1].strip("# \t")
        outer = tuple(heading for heading in self._headings if heading.level < level)
        self._open_title(Title("heading", line, len(self._lines), text, outer), level)
        self._headings = (*outer, Heading(line, level, text[:_MAX_HEADING_LENGTH]))

    def _open_title(self, title: Title, level: int) -> None:
        self._open_titles.append((level, len(self.titles)))
        self.titles.append(title)

    def _add_item(self, line: int, end: int, lead_end: int) -> None:
        text = self._lines[line - 1]
        parent = innermost_open(self._open_items, line)
        box = _BOX.match(text)
        if not box:
            bullet = _BULLET.match(text)
            if bullet and not parent:
                self.titles.append(Title("bullet", line, end, text[bullet.end() :], self._headings))
            return
        if self.items and self.items[-1].line == line:  # a second list item on the same line
            return
        star = _STAR.match(text, box.end())
        item = Item(
            line=line,
            end=end,
            lead_end=lead_end,
            column=box.start(1),
            mark=box[1],
            head=text[(star or box).end() :].strip(),
            parent_line=parent.line if parent else None,
            headings=self._headings,
            starred=bool(star),
        )
        self.items.append(item)
        self._open_items.append(item)


def innermost_open(stack: list[Item], line: int) -> Item | None:
    """Pop the items that end before `line`, and return the innermost one that contains it."""
    while stack and stack[-1].end < line:
        stack.pop()
    return stack[-1] if stack else None


def _warn_of_unread_boxes(source: Source, blocks: tuple[Block, ...], item_lines: set[int]) -> None:
    for block in blocks:
        if block.kind == "paragraph":
            for line in range(block.start + 1, block.end + 1):
                if line not in item_lines:
                    _warn_if_mistyped_box(source, line)
        elif block.kind in ("fence", "comment"):
            inside = source.lines[block.start + 1 : block.end]
            if any(map(_BOX.match, inside)) and not re.search(r"```|~~~|-->", inside[-1]):
                message = (
                    f"this {block.kind} is never closed, "
                    "so the checkboxes in it are not read as tasks"
                )
                source.warn(block.start + 1, message)


def _warn_if_mistyped_box(source: Source, line: int) -> None:
    """Warn if a line looks like a box, or starts with any short text in brackets and then an id."""
    text = source.lines[line - 1]
    brackets = _ANY_BRACKETS.match(text)
    id_and_rest = ids.split_id(text[brackets.end() :]) if brackets else None
    if id_and_rest:
        source.unread_ids.setdefault(id_and_rest[0].casefold(), line)
    if id_and_rest or _LOOKS_LIKE_BOX.match(text):
        source.warn(line, "this line is not read as a task; a task starts with `- [ ]` or `- [x]`")
