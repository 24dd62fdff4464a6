"""Mask secrets. All text passes through here before agentkit commits, prints or serves it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from agentkit.core.errors import UsageError
from agentkit.core.escapes import View, decode, encode, readable, views
from agentkit.core.secrets import rules
from agentkit.core.secrets.assignments import may_be_secret
from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.names import is_secret_variable
from agentkit.core.secrets.patterns import compiled
from agentkit.core.secrets.rules import GUESS_RULE, Detection

_MARK = MARK.encode()
_MAX_CACHED_LENGTH = 256


class Masker:
    """Finds secrets by their shape, by the name they are given, or by their `known` value.

    A value that one of the `allow` patterns matches is not a secret. Threads may share a masker.
    """

    def __init__(self, known: Iterable[str] = (), allow: Iterable[str] = ()) -> None:
        self._known = {value for value in known if len(value) >= 4 and value not in MARK}
        self._allow_patterns = tuple(allow)
        self._allow = [_compile_allow_pattern(pattern) for pattern in self._allow_patterns]
        self._mask_short = lru_cache(maxsize=16_384)(self.mask)

    def with_known_values(self, values: Iterable[str]) -> "Masker":
        """Return a copy of this masker that also knows these values."""
        return Masker(self._known.union(values), self._allow_patterns)

    def find(self, data: bytes) -> list[Detection]:
        """Return the secrets in the data, in order. Those of different rules may overlap."""
        return self._find_in_views(views(data))

    def _find_in_views(self, data_views: Sequence[View]) -> list[Detection]:
        found: dict[tuple[int, int], str] = {}
        for_context = _views_for_context_rule(data_views)
        for view in data_views:
            detections = [*rules.detect_by_pattern(view.data), *self._find_known(view.data)]
            if view in for_context:
                detections += rules.detect_by_context(view.data)
            for rule, start, end in detections:
                if not self._is_allowed(view.data[start:end]):
                    span = view.original_span(start, end)
                    if found.get(span, GUESS_RULE) == GUESS_RULE:  # the first sure rule names it
                        found[span] = rule
        return [Detection(found[span], *span) for span in sorted(found)]

    def mask(self, text: str) -> str:
        """Return the text with each secret replaced by `[masked]`, and nothing else changed."""
        data = encode(text)
        return self._mask_views(data, views(data), 0)

    def mask_from(self, data: bytes, start: int) -> str:
        """Return `data[start:]` masked. The data before `start` may name a secret after it."""
        return self._mask_views(data, views(data), start)

    def mask_lines(self, data: bytes, start: int) -> str | None:
        """Like `mask_from`, but return None if the lines may end inside a multi-line secret."""
        data_views = views(data)
        if self._may_continue(data_views[-1].data):
            return None
        return self._mask_views(data, data_views, start)

    def _mask_views(self, data: bytes, data_views: Sequence[View], start: int) -> str:
        # A mark ends a word, which can uncover a secret that was glued to the one before it.
        for _ in range(4):
            detections = self._find_in_views(data_views)
            found = [detection for detection in detections if detection.end > start]
            masked = data[:start] + _replace_spans(data, _merged_spans(found), start, len(data))
            if masked == data:
                break
            data, data_views = masked, views(masked)
        return decode(data[start:])

    def mask_json(self, value: Any) -> Any:
        """Return a copy of decoded JSON with every string and key masked."""
        return self._mask_json_item(value, None)

    def _mask_json_item(self, item: Any, key: object) -> Any:
        if isinstance(item, str):
            if self._is_secret_member(key, item):
                return MARK
            # Keys, paths and ids repeat, within a document and from one to the next.
            if len(item) <= _MAX_CACHED_LENGTH:
                return self._mask_short(item)
            return self.mask(item)
        walk = self._mask_json_item
        if isinstance(item, list | tuple):
            return [walk(element, None) for element in item]
        if isinstance(item, dict | Mapping):  # the first is the quicker test
            return {walk(name, None): walk(member, name) for name, member in item.items()}
        return item

    def stream(self) -> "MaskStream":
        return MaskStream(self)

    def may_continue(self, data: bytes) -> bool:
        """Whether these whole lines may end in the middle of a secret of several lines."""
        return self._may_continue(readable(data))

    def _may_continue(self, plainest: bytes) -> bool:
        return plainest.endswith(self._partial_needles) or rules.ends_inside_key(plainest)

    def _is_allowed(self, value: bytes) -> bool:
        return any(pattern.search(value) for pattern in self._allow)

    def _is_secret_member(self, key: object, value: str) -> bool:
        """Whether a JSON string is a secret because of its key."""
        # A result envelope's `token` numbers an attempt.
        if not isinstance(key, str) or key == "token" or not is_secret_variable(key):
            return False
        return may_be_secret(key, value[:256]) and not self._is_allowed(encode(value))

    @property
    def has_known_values(self) -> bool:
        """Whether the masker was given any known value."""
        return bool(self._known)

    def contains_known_value(self, data: bytes) -> bool:
        """Whether the data contains one of the known values."""
        return any(self._find_known(data))

    def _find_known(self, data: bytes) -> Iterator[Detection]:
        if not self._needles or not self._any_needle.search(data):
            return
        for needle in self._needles:
            start = data.find(needle)
            while start >= 0:
                yield Detection("known-secret", start, start + len(needle))
                start = data.find(needle, start + len(needle))

    @cached_property
    def _needles(self) -> set[bytes]:
        """The byte strings to search for: each known value, in every spelling and view."""
        spellings = (spelling for value in self._known for spelling in _spellings(value))
        needles = (view.data.rstrip(b"\\") for spelling in spellings for view in views(spelling))
        return {needle for needle in needles if len(needle) >= 4}

    @cached_property
    def _any_needle(self) -> Any:
        """A pattern for the start of any needle, which rules out most text in one pass."""
        starts = ("".join(f"\\x{byte:02x}" for byte in needle[:12]) for needle in self._needles)
        return compiled("|".join(starts).encode())

    @cached_property
    def _partial_needles(self) -> tuple[bytes, ...]:
        """Each multi-line needle, cut after each of its lines except the last."""
        return tuple(
            needle[: newline.end()]
            for needle in self._needles
            for newline in re.finditer(rb"\n(?!\Z)", needle)
        )


class MaskStream:
    """Masks text that arrives in pieces.

    It holds text back until a line is complete, and releases a very long line in parts.
    """

    _MAX_HELD = 64 * 1024
    _LOOK_AHEAD = 16 * 1024
    _LOOK_BACK = 512

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._context = b""
        """Text that was already released, and may be needed to recognise what follows."""
        self._held = bytearray()

    def feed(self, text: str) -> str:
        """Take the next piece, and return the masked text that is now safe to release."""
        self._held += encode(text)
        if "\n" not in text and len(self._held) <= self._MAX_HELD:
            return ""
        data = self._context + self._held
        cut = data.rfind(b"\n") + 1
        has_lines = cut > len(self._context) and len(data) - cut <= self._MAX_HELD
        if has_lines:
            masked = self._masker.mask_lines(data[:cut], len(self._context))
            if masked is not None:
                self._context = data[:cut][-self._LOOK_BACK :]
                self._held = bytearray(data[cut:])
                return masked
        if len(self._held) > self._MAX_HELD:
            return self._release_part(data)
        return ""

    def flush(self) -> str:
        """Return all the text that is still held back, masked."""
        data, start = self._context + self._held, len(self._context)
        self._context, self._held = b"", bytearray()
        return self._masker.mask_from(data, start)

    def _release_part(self, data: bytes) -> str:
        """Release the start of text that has no safe place to cut.

        Enough is kept on both sides of the cut to recognise a secret that spans it.
        """
        cut = len(data) - self._LOOK_AHEAD
        while data[cut] & 0xC0 == 0x80:  # inside a character
            cut -= 1
        spans = _merged_spans(self._masker.find(data))
        context = data[cut - self._LOOK_BACK : cut]
        for start, end in spans:
            if start < cut <= end + self._LOOK_BACK:
                # The secret may be endless. Keep its beginning, which identifies it.
                cut = max(cut, end)
                head = data[max(0, start - self._LOOK_BACK) : min(end, start + self._LOOK_BACK)]
                context = head + data[end:cut]
                if cut == end:
                    break
        text = decode(_replace_spans(data, spans, len(self._context), cut))
        self._context, self._held = context, bytearray(data[cut:])
        return text


def _views_for_context_rule(data_views: Sequence[View]) -> Sequence[View]:
    """Return the views in which to look for random literals near a name."""
    written = data_views[0].data
    if b"\0" not in written:
        return data_views[-1:]
    # It may be UTF-16. But without its control bytes, a binary file is full of random text.
    if b"\0\0\0" in written:
        return data_views[:1]
    return data_views


def _merged_spans(detections: Iterable[Detection]) -> list[tuple[int, int]]:
    """Return the spans of sorted detections, joining those that touch or overlap."""
    spans: list[tuple[int, int]] = []
    for _, start, end in detections:
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _replace_spans(data: bytes, spans: Iterable[tuple[int, int]], first: int, last: int) -> bytes:
    """Return `data[first:last]` with a mark for each span.

    A span that began before `first` already has its mark.
    """
    parts, position = [], first
    for start, end in spans:
        if end > first and start < last:
            if start >= first:
                parts += [data[position:start], _MARK]
            position = end
    return b"".join([*parts, data[position:last]])


def _spellings(value: str) -> set[bytes]:
    """Return the value as it is, escaped for JSON, and percent-encoded in each usual way."""
    data = encode(value)
    if data.replace(b"-", b"").replace(b"_", b"").isalnum():
        return {data}
    # Imported late, since the commit hook seldom needs them.
    import json
    from urllib.parse import quote, quote_plus

    encoded = [quote(data), quote(data, safe=""), quote_plus(data)]
    encoded += [re.sub("%..", lambda code: code[0].lower(), text) for text in encoded]
    return {data, json.dumps(value)[1:-1].encode(), *map(str.encode, encoded)}


def _compile_allow_pattern(pattern: str) -> Any:
    import re2  # slow to import; see `patterns`

    try:
        return compiled(encode(pattern))
    except re2.error as error:
        cause = error.args[0].decode("utf-8", "replace")
        raise UsageError(
            "invalid-pattern",
            f"secrets.allow: {pattern!r} is not a regular expression: {cause}",
            "use RE2's syntax, which has no look-around and no back-references",
        ) from error
