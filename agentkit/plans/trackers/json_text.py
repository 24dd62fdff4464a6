"""Parse a plan's JSON so that each object knows its position, and edit one value in place."""

import json
import re
from collections.abc import Callable

from agentkit.plans import conflicts
from agentkit.plans.source import MAX_DEPTH, Source
from agentkit.plans.trackers.json_object import JsonObject

_MAX_BRACKETS = 2 * MAX_DEPTH + 16
"""Each level of subtasks takes a list and an object. The rest is for what surrounds the tasks."""

_NEXT_BRACKET = re.compile(r'(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")

_Members = list[tuple[str, object]]


def _decoder(make_object: Callable[[_Members], JsonObject]) -> json.JSONDecoder:
    """Return a decoder that keeps numbers as strings. As a float, the id 31.10 would be 31.1."""
    return json.JSONDecoder(
        object_pairs_hook=make_object,
        parse_int=str,
        parse_float=lambda digits: digits.removesuffix(".0"),
        parse_constant=str,
        strict=False,
    )


_DECODER = _decoder(JsonObject)


class JsonSource(Source):
    """A plan file that holds one JSON value."""

    def parse(self) -> object:
        """Return the file's value. Each object in it is a `JsonObject` with its `start` set."""
        conflicts.refuse_markers(self)
        starts = iter(self._object_starts())

        def make_object(members: _Members) -> JsonObject:
            made = JsonObject(members)
            made.start = next(starts)
            return made

        try:
            return _decoder(make_object).decode(self.text)
        except json.JSONDecodeError as error:
            message = f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
            hint = "look for a missing or extra comma or quote, a comment, or a merge conflict"
            raise self.error("invalid-json", self.line_at(error.pos), message, hint) from None

    def replace_value(self, owner: JsonObject, key: str, value: str | bool) -> bytes | None:
        """Return the file with one value of `owner` replaced, or None if it has no such key."""
        span = None
        offset = self._skip_separators(owner.start + 1)
        while self.text[offset] != "}":
            name, offset = _DECODER.raw_decode(self.text, offset)
            start = self._skip_separators(offset)
            _, end = _DECODER.raw_decode(self.text, start)
            if name == key:  # keep looking: if a key repeats, JSON readers take the last
                span = (start, end)
            offset = self._skip_separators(end)
        if span is None:
            return None
        start, end = span
        return self.encode(self.text[:start] + json.dumps(value) + self.text[end:])

    def _skip_separators(self, offset: int) -> int:
        separators = _SEPARATORS.match(self.text, offset)
        return separators.end() if separators else offset

    def _object_starts(self) -> list[int]:
        """Return the offset of each object, in the order in which the objects close.

        That is the order in which the decoder creates them. Deep nesting is refused here, before
        it can overflow the decoder's stack.
        """
        starts: list[int] = []
        open_brackets: list[int] = []
        offset = 0
        while bracket := _NEXT_BRACKET.match(self.text, offset):
            offset = bracket.end()
            if bracket[1] in "{[":
                open_brackets.append(offset - 1)
                if len(open_brackets) > _MAX_BRACKETS:
                    raise self.depth_error(self.line_at(offset))
            elif open_brackets:
                start = open_brackets.pop()
                if bracket[1] == "}":
                    starts.append(start)
        return starts


def objects_by_line(source: Source) -> dict[int, JsonObject]:
    """Return the objects of a JSON Lines file by line number, and warn of any other line."""
    objects = {}
    for number, line in enumerate(source.lines, 1):
        text = line.lstrip("\ufeff").strip()  # joined files have a byte order mark in the middle
        if not text:
            continue
        try:
            value = _DECODER.decode(text)
        except (json.JSONDecodeError, RecursionError):
            value = None
        if isinstance(value, JsonObject):
            objects[number] = value
        else:
            source.warn(number, "this line is not a JSON object, and is ignored")
    return objects
