"""The boxes and titles of a Markdown file, with the headings and items that they are under."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from agentkit.plans import ids
from agentkit.plans.markdown import boxes
from agentkit.plans.source import MAX_DEPTH, Source

if TYPE_CHECKING:
    from agentkit.plans.markdown.blocks import Block

_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
_BOX = re.compile(rf"[ \t]*{_MARKER}[ \t]+{boxes.BOX}")
_BULLET = re.compile(rf"{_MARKER}[ \t]+")
_STAR = re.compile(r"\\?\*(?=\s|\d)|\s\\?\*(?=\s\d)")
_LONGEST_TITLE = 200
_LOOKS_LIKE_BOX = re.compile(
    rf"[\s>]*(?:(?:{_MARKER}|[•–—])\s*)?\\?\[\s{{0,3}}(?:[xX]|[^\w\s\]])?\s{{0,3}}\\?\](?![(\[:])"
)
_ANY_BRACKETS = re.compile(rf"[\s>]*(?:(?:{_MARKER}|[•–—])\s*)?\\?\[[^\[\]]{{0,12}}\](?![(\[:])\s*")
_TICK = re.compile(rf"^([ \t]*{_MARKER}[ \t]+\[)[xX]\]", re.MULTILINE)
_TOP_BOX = re.compile(rf"^{_MARKER}[ \t]+\[ \]", re.MULTILINE)
_ODD_SPACE = str.maketrans("\xa0\u202f\u3000", "   ")
_PREFIX = re.compile(
    r"^[-*+#\d.) \t]*[\xa0\u202f\u3000][-*+#\d.) \t\xa0\u202f\u3000]*", re.MULTILINE
)


class Heading(NamedTuple):
    line: int
    rank: int
    title: str


class Item(NamedTuple):
    line: int
    """Counted from 1."""
    last: int
    """The last line of all that it holds."""
    lead: int
    """The last line of its first paragraph."""
    column: int | None
    """Where the text between its brackets starts, if it has a box."""
    mark: str
    head: str
    """The rest of its first line."""
    parent: int | None
    """The line of the nearest item with a box that holds this one."""
    headings: tuple[Heading, ...]
    """Those above it, outermost first."""
    starred: bool = False
    """Its box is `[ ]*`, which marks it optional."""

    @property
    def done(self) -> bool:
        return boxes.is_ticked(self.mark)


class Title(NamedTuple):
    """A line that is no box, but may name a task all the same."""

    kind: Literal["heading", "bold", "bullet"]
    line: int
    last: int
    """The last line that it can govern."""
    text: str
    headings: tuple[Heading, ...]


class Outline(NamedTuple):
    items: list[Item]
    titles: list[Title]
    fences: "list[Block]"


def unticked(text: str) -> str:
    """Ticks change no structure. Without them, one parse serves every landing of a run."""
    return _TICK.sub(r"\1 ]", text)


@lru_cache(maxsize=1)
def outline(source: Source) -> Outline:
    """Warns of what looks like a box but will not be read as one."""
    from agentkit.plans.markdown.blocks import blocks_of

    lines, text = source.lines, "\n".join(source.lines)
    if not text.isascii():  # pasted text has no-break spaces where Markdown wants plain ones
        text = _PREFIX.sub(lambda prefix: prefix[0].translate(_ODD_SPACE), text)
        lines = text.split("\n")
    text = unticked(text)
    source.check_count(len(_TOP_BOX.findall(text)))
    blocks = blocks_of(text)

    reader = _Reader(lines)
    for index, block in enumerate(blocks):
        if block.kind in ("item", "quote") and block.depth >= MAX_DEPTH:
            excess = f"is nested deeper than the limit of {MAX_DEPTH}"
            raise source.past_limit(block.start + 1, excess)
        reader.take(block, blocks[index + 1] if index + 1 < len(blocks) else block)
    _warn_of_lost_boxes(source, blocks, {item.line for item in reader.items})
    return Outline(reader.items, reader.titles, [b for b in blocks if b.kind == "fence"])


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.items: list[Item] = []
        self.titles: list[Title] = []
        self._lines = lines
        self._holders: list[Item] = []
        self._headings: tuple[Heading, ...] = ()
        self._open: list[tuple[int, int]] = []
        """The rank and index of each title that no heading has ended yet."""
        self._quoted_until = 0

    def take(self, block: "Block", following: "Block") -> None:
        if block.start < self._quoted_until:
            return
        if block.kind == "quote":
            self._quoted_until = block.end
        elif block.kind == "heading" and not block.depth:
            self._heading(block.start + 1, block.rank)
        elif block.kind == "item":
            self._item(block.start + 1, block.end, following.end)
        elif block.kind == "paragraph":
            for line, text in enumerate(self._lines[block.start : block.end], block.start + 1):
                if text.startswith("**"):
                    self._begin(Title("bold", line, len(self._lines), text, self._headings), 7)

    def _heading(self, line: int, rank: int) -> None:
        while self._open and self._open[-1][0] >= rank:
            _, index = self._open.pop()
            self.titles[index] = self.titles[index]._replace(last=line - 1)
        text = self._lines[line - 1].strip("# \t")
        outer = tuple(heading for heading in self._headings if heading.rank < rank)
        self._begin(Title("heading", line, len(self._lines), text, outer), rank)
        self._headings = (*outer, Heading(line, rank, text[:_LONGEST_TITLE]))

    def _begin(self, title: Title, rank: int) -> None:
        self._open.append((rank, len(self.titles)))
        self.titles.append(title)

    def _item(self, line: int, last: int, lead: int) -> None:
        text, holders = self._lines[line - 1], self._holders
        while holders and holders[-1].last < line:
            holders.pop()
        if not (box := _BOX.match(text)):
            if not holders and (bullet := _BULLET.match(text)):
                self.titles.append(
                    Title("bullet", line, last, text[bullet.end() :], self._headings)
                )
        elif not (self.items and self.items[-1].line == line):
            star = _STAR.match(text, box.end())
            head = text[(star or box).end() :].strip()
            parent = holders[-1].line if holders else None
            place = (line, last, lead, box.start(1))
            self.items.append(Item(*place, box[1], head, parent, self._headings, bool(star)))
            holders.append(self.items[-1])


def _warn_if_lost_box(source: Source, line: int) -> None:
    """Any short text in brackets may be meant as a box, if an id follows it."""
    text = source.lines[line - 1]
    brackets = _ANY_BRACKETS.match(text)
    opening = ids.opening(text[brackets.end() :]) if brackets else None
    if opening:
        source.unread_ids.setdefault(opening[0].casefold(), line)
    if opening or _LOOKS_LIKE_BOX.match(text):
        source.warn(line, "not read as a task: a task's line starts `- [ ]` or `- [x]`")


def _warn_of_lost_boxes(source: Source, blocks: "tuple[Block, ...]", read: set[int]) -> None:
    lines = source.lines
    for block in blocks:
        if block.kind == "paragraph":
            for line in range(block.start + 1, block.end + 1):
                if line not in read:
                    _warn_if_lost_box(source, line)
        elif block.kind in ("fence", "comment"):
            inside = lines[block.start + 1 : block.end]
            if any(map(_BOX.match, inside)) and not re.search(r"```|~~~|-->", inside[-1]):
                message = f"this {block.kind} is never closed, so the boxes in it are not tasks"
                source.warn(block.start + 1, message)
