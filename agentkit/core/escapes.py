"""Remove terminal codes and JSON escapes from text, and map positions back to the original.

Every repetition in these patterns is bounded or cannot restart inside itself, so the time is
linear.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from agentkit.core.lazy_regex import lazy_regex

_TERMINAL_SEQUENCE = lazy_regex(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
)
_SEQUENCE_OR_CONTROL = lazy_regex(_TERMINAL_SEQUENCE.pattern + rb"|[\x00-\x08\x0b-\x1f\x7f]")
_CONTROLS = bytes([*range(9), *range(11, 32), 127])
_UNPRINTABLE = lazy_regex("\x9b[0-?]*[ -/]*[@-~]|[\x80-\x9f\u202a-\u202e\u2066-\u2069]")

# JSON inside JSON doubles the backslashes, so a run of them counts as one.
_JSON_ESCAPE = lazy_regex(rb"""\\\\{0,7}(u00[0-7][0-9a-fA-F]|x1[bB]|033|[nrt"'/]|)""")
_MEANINGS = {
    b"": b"\\",
    b'"': b'"',
    b"'": b"'",
    b"/": b"/",
    b"n": b"\n",
    b"r": b"\r",
    b"t": b"\t",
    **dict.fromkeys((b"x1b", b"x1B", b"033"), b"\x1b"),
    **{form % code: bytes([code]) for form in (b"u%04x", b"u%04X") for code in range(128)},
}


def encode(text: str) -> bytes:
    """Encode as UTF-8, keeping lone surrogates so that `decode` restores the text exactly."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    """Reverse `encode`."""
    return data.decode("utf-8", "surrogatepass")


def strip_controls(text: str) -> str:
    """Return the text without escape sequences and controls, except newlines and tabs."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("", _without_controls(text.encode("utf-8", "replace")).decode())


class View:
    """Bytes to search for secrets, with a way back to their place in the original data."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """Return where `data[start:end]` is in the original data."""
        return start, end


class _RewrittenView(View):
    """A view of another view, in which each match of a pattern became one byte or none."""

    def __init__(
        self, data: bytes, source: View, pattern: re.Pattern[bytes], replacement_size: int
    ) -> None:
        super().__init__(data)
        self._source, self._pattern, self._replacement_size = source, pattern, replacement_size

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """Offsets in this view, and how many bytes were removed before each. Seldom needed."""
        offsets, removed = [0], [0]
        for match in self._pattern.finditer(self._source.data):
            removed.append(removed[-1] + len(match[0]) - self._replacement_size)
            offsets.append(match.end() - removed[-1])
        return offsets, removed

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        offsets, removed = self._shifts
        first, last = (at + removed[bisect_right(offsets, at) - 1] for at in (start, end - 1))
        match = self._pattern.match(self._source.data, last)
        if match:  # the last byte was written as an escape
            return self._source.original_span(first, match.end())
        return self._source.original_span(first, last + 1)


def views(data: bytes) -> Sequence[View]:
    """Return the data without JSON escapes and then, if it has controls, without those too.

    A secret may be split by a colour code, or be inside a terminal link, so both views are
    searched. Removing the controls also turns UTF-16 into ASCII.
    """
    view = View(data)
    if b"\\" in data:
        view = _RewrittenView(_unescaped(data), view, _JSON_ESCAPE, replacement_size=1)
    stripped = _without_controls(view.data)
    if len(stripped) == len(view.data):
        return (view,)
    return view, _RewrittenView(stripped, view, _SEQUENCE_OR_CONTROL, replacement_size=0)


def readable(data: bytes) -> bytes:
    """Return the data without JSON escapes and controls: the last of its `views`."""
    return views(data)[-1].data


# Logs are full of escapes and controls, so these two functions run no Python for each match.


def _unescaped(data: bytes) -> bytes:
    parts = _JSON_ESCAPE.split(data)
    parts[1::2] = map(_MEANINGS.__getitem__, parts[1::2])
    return b"".join(parts)


def _without_controls(data: bytes) -> bytes:
    """Remove what `_SEQUENCE_OR_CONTROL` matches, in two steps, which is much faster."""
    if b"\x1b" in data:
        data = _TERMINAL_SEQUENCE.sub(b"", data)
    return data.translate(None, _CONTROLS)
