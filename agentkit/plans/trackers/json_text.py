"""JSON as plans hold it: numbers read as their digits, and objects that know where they are."""

import json
import re
from bisect import bisect_right
from functools import cached_property, lru_cache

from agentkit.plans import conflicts
from agentkit.plans.source import MAX_DEPTH, Source

_MOST_BRACKETS = 2 * MAX_DEPTH + 16
"""A level of subtasks takes a list and an object; the rest is for what surrounds the tasks."""

_NEXT_BRACKET = re.compile(r'(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])', re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_LINE_END = re.compile(r"\r\n?|\n")
_UNENCODABLE = re.compile("[\0\ud800-\udfff]")


@lru_cache(maxsize=1024)
def folded(key: str) -> str:
    """A key without its letter case and inner separators: `dependsOn` equals `depends_on`."""
    return re.sub(r"(?<=.)[\s_-]", "", key.strip().casefold())


class Record(dict[str, object]):
    """An object of someone else's file. Any member may be absent, or of another type.

    `get`, and the methods built on it, find a key however it is spelt.
    """

    start = 0
    """Where its brace is in the text."""

    def spelling(self, key: str) -> str | None:
        """The key as this record writes it, or None if the record lacks it."""
        return key if key in self else self._spellings.get(folded(key))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {folded(key): key for key in self}

    def get(self, key: str, default: object = None, /) -> object:
        return super().get(self.spelling(key) or key, default)

    def text(self, key: str) -> str:
        return _text(self.get(key))

    def name(self, key: str) -> str:
        """An id, title or status: text on one line."""
        return " ".join(self.text(key).split())

    def entries(self, key: str) -> list[object]:
        """A list's entries. A lone value is a list of one."""
        value = self.get(key)
        return value if isinstance(value, list) else [] if value in (None, "") else [value]

    def names(self, key: str) -> list[str]:
        names = (_text(entry) for entry in self.entries(key) if isinstance(entry, str))
        return [" ".join(name.split()) for name in names if name]


def _decoder(hook: "type[Record] | _Placer" = Record) -> json.JSONDecoder:
    """As a float, the id 31.10 would be 31.1."""
    return json.JSONDecoder(
        object_pairs_hook=hook,
        parse_int=str,
        parse_float=lambda digits: digits.removesuffix(".0"),
        parse_constant=str,
        strict=False,
    )


_PLAIN = _decoder()


class _Placer:
    """Makes records. The decoder finishes objects in the order in which they close."""

    def __init__(self, starts: list[int]) -> None:
        self._starts = iter(starts)

    def __call__(self, members: list[tuple[str, object]]) -> Record:
        record = Record(members)
        record.start = next(self._starts)
        return record


class JsonSource(Source):
    """A file that holds one JSON value."""

    def value(self) -> object:
        conflicts.refuse_markers(self)
        try:
            return _decoder(_Placer(self._object_starts())).decode(self.text)
        except json.JSONDecodeError as error:
            message = f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
            hint = "look for a missing or extra comma or quote, a comment, or a merge conflict"
            raise self.error("invalid-json", self.line_at(error.pos), message, hint) from None

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_ends, offset) + 1

    def with_member(self, record: Record, key: str, value: str) -> bytes | None:
        """The file with one value changed and every other byte kept. None with no such member."""
        span = None
        at = self._after_gap(record.start + 1)
        while self.text[at] != "}":
            name, at = _PLAIN.raw_decode(self.text, at)
            start = self._after_gap(at)
            _, end = _PLAIN.raw_decode(self.text, start)
            span = (start, end) if name == key else span  # of two, readers take the last
            at = self._after_gap(end)
        if span is None:
            return None
        text = self.text[: span[0]] + json.dumps(value) + self.text[span[1] :]
        return self._mark + text.encode(self._encoding)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.end() for match in _LINE_END.finditer(self.text)]

    def _after_gap(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at

    def _object_starts(self) -> list[int]:
        """In the order in which the objects close. Refuses deep nesting before it is decoded."""
        starts: list[int] = []
        opened: list[int] = []
        at = 0
        while bracket := _NEXT_BRACKET.match(self.text, at):
            at = bracket.end()
            if bracket[1] in "{[":
                opened.append(at - 1)
                if len(opened) > _MOST_BRACKETS:
                    excess = f"is nested deeper than the limit of {MAX_DEPTH}"
                    raise self.past_limit(self.line_at(at), excess)
            elif opened:
                start = opened.pop()
                if bracket[1] == "}":
                    starts.append(start)
        return starts


def records_by_line(source: Source) -> list[tuple[int, Record]]:
    """The objects of a JSON Lines file. Any other line is a warning."""
    records = []
    for number, line in enumerate(source.lines, 1):
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            value = _PLAIN.decode(line)
        except (json.JSONDecodeError, RecursionError):
            value = None
        if isinstance(value, Record):
            records.append((number, value))
        else:
            source.warn(number, "this line is not a JSON object, and is ignored")
    return records


def _text(value: object, depth: int = 0) -> str:
    """Prose, which people also write as a list of points or as named parts."""
    if isinstance(value, str):
        return _UNENCODABLE.sub("\ufffd", _LINE_END.sub("\n", value)).strip()
    if depth > MAX_DEPTH:
        return ""
    if isinstance(value, list):
        return "\n".join(f"- {text}" for entry in value if (text := _text(entry, depth + 1)))
    if isinstance(value, dict):
        parts = ((_text(key), _text(part, depth + 1)) for key, part in value.items())
        return "\n".join(f"{key}: {text}" for key, text in parts if text)
    return ""
