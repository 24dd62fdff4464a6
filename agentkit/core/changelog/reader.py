"""Recognise a changelog by its name, and read its lines and headings."""

import io
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentkit.core.lazy_regex import lazy_regex

_NAMES = r"change[-_ ]?logs?|changes|history|news|releases|release[-_ ]?notes|whats[-_ ]?new"
_VERSION_OR_LANGUAGE = r"[-_.](v?\d[\w.]*|[a-z]{2}([-_][a-z]{2,4})?|unreleased|next|dev)"
_EXTENSIONS = r"md|mdx|markdown|rst|txt|text|adoc|asciidoc|org|rdoc|textile"
_FILE_NAME = lazy_regex(rf"({_NAMES})(({_VERSION_OR_LANGUAGE})?\.({_EXTENSIONS}))?", re.IGNORECASE)

_LIST_ITEM = lazy_regex(r"\s*([-*+•]|\d+[.)])\s")
_FENCE = lazy_regex(r" {0,3}(```|~~~)")
_MARKED_HEADING = lazy_regex(r"(#{1,6}|={1,6})[ \t]+\S")
_RULE = lazy_regex(r"([-=~^+*#\"'])\1{2,}\s*$")
_RULE_LEVELS = "=-~^+*#\"'"
"""The characters that underline a heading, in their usual order from the outermost."""
_PLAIN_RELEASE = lazy_regex(
    r"(\*\*)?((version|release|changes in( version)?) )?\[?(v?\d+\.\d+|unreleased\W*$)",
    re.IGNORECASE,
)
_PLAIN_RELEASE_LEVEL = 2


@dataclass(frozen=True)
class Line:
    """A line with its line ending. A heading and the rules below and above it are one `Line`."""

    text: str
    level: int = field(default=0, compare=False)
    """For a heading, its depth, counted from 1. Otherwise 0."""
    follows_blank: bool = field(default=False, compare=False)

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def is_list_item(self) -> bool:
        return bool(_LIST_ITEM.match(self.text))

    @property
    def is_prose(self) -> bool:
        """Whether this is unindented text that is neither a heading nor a list item."""
        return not (self.level or self.is_blank or self.indent or self.is_list_item)

    @property
    def indent(self) -> int:
        text = self.text.expandtabs()
        return len(text) - len(text.lstrip(" "))

    @property
    def title(self) -> tuple[int, str]:
        """What identifies a heading, whatever its line ending, rules, brackets and letter case."""
        rows = [row.strip() for row in self.text.splitlines() if not _RULE.match(row)]
        return self.level, re.sub(r"[\[\]]", "", "".join(rows)).casefold()


def is_changelog(path: str) -> bool:
    """Whether a file has one of the usual names of a changelog, such as `docs/NEWS.rst`."""
    return bool(_FILE_NAME.fullmatch(posixpath.basename(path)))


def line_ending(text: str) -> str:
    """Return the first line ending in a text, or LF if there is none."""
    found = re.search(r"\r\n|\r|\n", text)
    return found[0] if found else "\n"


def read_lines(text: str) -> list[Line]:
    """Split Markdown, reStructuredText, AsciiDoc or plain text into lines, and mark headings."""
    rows = io.StringIO(text, newline="").readlines()
    lines: list[Line] = []
    is_in_code = False
    index = 0
    while index < len(rows):
        previous = lines[-1] if lines else Line("")
        length, level = 1, 0
        if _FENCE.match(rows[index]):
            is_in_code = not is_in_code
        elif not is_in_code:
            length, level = _heading_at(rows[index : index + 3], previous)
        follows_blank = bool(lines) and previous.is_blank
        lines.append(Line("".join(rows[index : index + length]), level, follows_blank))
        index += length
    return lines


def _heading_at(rows: Sequence[str], previous: Line) -> tuple[int, int]:
    """Return how many rows the next `Line` takes, and its level."""
    first, second, third = [*rows, "", ""][:3]
    if marks := _MARKED_HEADING.match(first):
        return 1, len(marks[1])
    if _RULE.match(first):
        has_two_rules = second.strip() and third.strip() == first.strip()
        return (3, _RULE_LEVELS.index(first[0]) + 1) if has_two_rules else (1, 0)
    if not Line(first).is_prose:
        return 1, 0
    if _RULE.match(second) and not previous.is_prose:
        return 2, _RULE_LEVELS.index(second[0]) + 1
    if _PLAIN_RELEASE.match(first):
        return 1, _PLAIN_RELEASE_LEVEL
    return 1, 0
