"""The one masker that everything passes through before agentkit commits, prints or serves it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from agentkit.core.errors import UsageError
from agentkit.core.escapes import View, decode, encode, readable, views
from agentkit.core.secrets import rules
from agentkit.core.secrets.assignments import may_be_secret
from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.names import is_secret_name
from agentkit.core.secrets.patterns import compiled
from agentkit.core.secrets.rules import GUESS, Sighting

_MARK = MARK.encode()
_SHORT = 256


class Masker:
    """Finds secrets by their shape, by the name they are given, or by their `known` value.

    A value in which one of the `allow` patterns is found is no secret. Threads may share a masker.
    """

    def __init__(self, known: Iterable[str] = (), allow: Iterable[str] = ()) -> None:
        self._known = {value for value in known if len(value) >= 4 and value not in MARK}
        self._allow_patterns = tuple(allow)
        self._allow = [_allow_pattern(pattern) for pattern in self._allow_patterns]
        self._mask_short = lru_cache(maxsize=16_384)(self.mask)

    def also_knowing(self, values: Iterable[str]) -> "Masker":
        return Masker(self._known.union(values), self._allow_patterns)

    def find(self, data: bytes) -> list[Sighting]:
        """The secrets in the data, in order. Findings of different rules may overlap."""
        return self._find(views(data))

    def _find(self, seen: Sequence[View]) -> list[Sighting]:
        found: dict[tuple[int, int], str] = {}
        for_context = _for_context(seen)
        for view in seen:
            sightings = [*rules.findings(view.data), *self._find_known(view.data)]
            if view in for_context:
                sightings += rules.findings_by_context(view.data)
            for rule, start, end in sightings:
                if not self._is_allowed(view.data[start:end]):
                    span = view.original(start, end)
                    if found.get(span, GUESS) == GUESS:  # the first sure rule names it
                        found[span] = rule
        return [Sighting(found[span], *span) for span in sorted(found)]

    def mask(self, text: str) -> str:
        """Replace each secret, and change nothing else."""
        data = encode(text)
        return self._masked(data, views(data), 0)

    def mask_from(self, data: bytes, start: int) -> str:
        """Mask `data[start:]`. What comes before it may name a secret in it."""
        return self._masked(data, views(data), start)

    def mask_lines(self, data: bytes, start: int) -> str | None:
        """The same for whole lines. None if they may end within a secret of several lines."""
        seen = views(data)
        return None if self._may_continue(seen[-1].data) else self._masked(data, seen, start)

    def _masked(self, data: bytes, seen: Sequence[View], start: int) -> str:
        # A mark ends a word, which can uncover a secret that was glued to the one before it.
        for _ in range(4):
            found = [sighting for sighting in self._find(seen) if sighting.end > start]
            masked = data[:start] + _replace(data, _spans(found), start, len(data))
            if masked == data:
                break
            data, seen = masked, views(masked)
        return decode(data[start:])

    def mask_json(self, value: Any) -> Any:
        """Mask every string and key of decoded JSON."""
        return self._masked_json(value, None)

    def _masked_json(self, item: Any, key: object) -> Any:
        if isinstance(item, str):
            if self._is_secret_member(key, item):
                return MARK
            # Keys, paths and ids repeat, within a document and from one to the next.
            return self._mask_short(item) if len(item) <= _SHORT else self.mask(item)
        walk = self._masked_json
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
        return plainest.endswith(self._first_lines) or rules.ends_inside_key(plainest)

    def _is_allowed(self, value: bytes) -> bool:
        return any(pattern.search(value) for pattern in self._allow)

    def _is_secret_member(self, key: object, value: str) -> bool:
        # A result envelope's `token` numbers an attempt.
        if not isinstance(key, str) or key == "token" or not is_secret_name(key):
            return False
        return may_be_secret(key, value[:256]) and not self._is_allowed(encode(value))

    @property
    def knows_any(self) -> bool:
        return bool(self._known)

    def holds_known(self, data: bytes) -> bool:
        return any(self._find_known(data))

    def _find_known(self, data: bytes) -> Iterator[Sighting]:
        if not self._needles or not self._any_needle.search(data):
            return
        for needle in self._needles:
            start = data.find(needle)
            while start >= 0:
                yield Sighting("known-secret", start, start + len(needle))
                start = data.find(needle, start + len(needle))

    @cached_property
    def _needles(self) -> set[bytes]:
        """Each known value as the views show it, in every spelling."""
        spellings = (spelling for value in self._known for spelling in _spellings(value))
        needles = (view.data.rstrip(b"\\") for spelling in spellings for view in views(spelling))
        return {needle for needle in needles if len(needle) >= 4}

    @cached_property
    def _any_needle(self) -> Any:
        starts = ("".join(f"\\x{byte:02x}" for byte in needle[:12]) for needle in self._needles)
        return compiled("|".join(starts).encode())

    @cached_property
    def _first_lines(self) -> tuple[bytes, ...]:
        return tuple(
            needle[: newline.end()]
            for needle in self._needles
            for newline in re.finditer(rb"\n(?!\Z)", needle)
        )


class MaskStream:
    """Masks text that arrives in pieces. It lets whole lines go, and parts of an endless one."""

    _MOST_HELD = 64 * 1024
    _LOOK_AHEAD = 16 * 1024
    _LOOK_BACK = 512

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._context = b""
        """Text that has gone out, and may still be needed to recognise what follows."""
        self._held = bytearray()

    def feed(self, text: str) -> str:
        self._held += encode(text)
        if "\n" not in text and len(self._held) <= self._MOST_HELD:
            return ""
        data = self._context + self._held
        cut = data.rfind(b"\n") + 1
        has_lines = cut > len(self._context) and len(data) - cut <= self._MOST_HELD
        masked = self._masker.mask_lines(data[:cut], len(self._context)) if has_lines else None
        if masked is not None:
            self._context, self._held = data[:cut][-self._LOOK_BACK :], bytearray(data[cut:])
            return masked
        return self._spill(data) if len(self._held) > self._MOST_HELD else ""

    def flush(self) -> str:
        data, start = self._context + self._held, len(self._context)
        self._context, self._held = b"", bytearray()
        return self._masker.mask_from(data, start)

    def _spill(self, data: bytes) -> str:
        """Cut where there is no safe place to, keeping enough of both sides."""
        cut = len(data) - self._LOOK_AHEAD
        while data[cut] & 0xC0 == 0x80:  # inside a character
            cut -= 1
        spans = _spans(self._masker.find(data))
        context = data[cut - self._LOOK_BACK : cut]
        for start, end in spans:
            if start < cut <= end + self._LOOK_BACK:
                # The secret may go on without end; its beginning is what identifies it.
                cut = max(cut, end)
                head = data[max(0, start - self._LOOK_BACK) : min(end, start + self._LOOK_BACK)]
                context = head + data[end:cut]
                if cut == end:
                    break
        text = decode(_replace(data, spans, len(self._context), cut))
        self._context, self._held = context, bytearray(data[cut:])
        return text


def _for_context(seen: Sequence[View]) -> Sequence[View]:
    """The views in which names and values are worth matching."""
    written = seen[0].data
    if b"\0" not in written:
        return seen[-1:]
    # It may be UTF-16. But without its control bytes, a binary file is full of random text.
    return seen[:1] if b"\0\0\0" in written else seen


def _spans(findings: Iterable[Sighting]) -> list[tuple[int, int]]:
    """Where sorted findings are, with those that touch joined."""
    spans: list[tuple[int, int]] = []
    for _, start, end in findings:
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _replace(data: bytes, spans: Iterable[tuple[int, int]], first: int, last: int) -> bytes:
    """`data[first:last]`, masked. A span that began before `first` already has its mark."""
    parts, position = [], first
    for start, end in spans:
        if end > first and start < last:
            if start >= first:
                parts += [data[position:start], _MARK]
            position = end
    return b"".join([*parts, data[position:last]])


def _spellings(value: str) -> set[bytes]:
    data = encode(value)
    if data.replace(b"-", b"").replace(b"_", b"").isalnum():
        return {data}
    import json
    from urllib.parse import quote, quote_plus

    encoded = [quote(data), quote(data, safe=""), quote_plus(data)]
    encoded += [re.sub("%..", lambda code: code[0].lower(), text) for text in encoded]
    return {data, json.dumps(value)[1:-1].encode(), *map(str.encode, encoded)}


def _allow_pattern(pattern: str) -> Any:
    import re2

    try:
        return compiled(encode(pattern))
    except re2.error as error:
        cause = error.args[0].decode("utf-8", "replace")
        raise UsageError(
            "invalid-pattern",
            f"secrets.allow: {pattern!r} is not a regular expression: {cause}",
            "use RE2's syntax, which has no look-around and no back-references",
        ) from error
