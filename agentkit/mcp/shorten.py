"""Shorten JSON values until a reply is small enough for every client.

Sizes are the bytes that a value adds to a reply, which has it twice: as text, and structured.
"""

import json
from bisect import bisect_right
from typing import Any

REPLY_SIZE = 18_000
"""The room for a result. The rest of 20 KB is for the protocol, and for the note of what is cut."""

_LEAST_FOR_TEXT = 150
"""No text is cut below this size, so that ids and states stay whole."""
_LEAST_FOR_ITEM = 900
"""The size to which the items of a list are cut before any of them is left out."""
_LOGS = ("log", "log_tail", "failure_output")
"""The keys whose text keeps only its end."""
_GAP = " [...] "


def size_of(value: Any) -> int:
    text = json.dumps(value)
    return len(text) + len(json.dumps(text))


def shorten(value: Any, room: int, key: str = "") -> Any:
    """Return the value with its longest texts and lists cut, so that it fits in `room`.

    An object keeps all of its keys. So the result may still be too large, if `room` is small.
    """
    if size_of(value) <= room:
        return value
    if isinstance(value, dict):
        return _shorten_object(value, room)
    if isinstance(value, list) and value:
        room = max(room, _LEAST_FOR_ITEM)
        return first_items(value, room, max(room // len(value), _LEAST_FOR_ITEM) - 10)
    if isinstance(value, str):
        return _shorten_text(value, max(room, _LEAST_FOR_TEXT), keeps_start=key not in _LOGS)
    return value


def first_items(items: list[Any], room: int, room_for_each: int) -> list[Any]:
    """Return as many items as fit in `room`, each of them shortened to `room_for_each`."""
    kept = []
    for item in items:
        short = shorten(item, room_for_each)
        room -= size_of(short) + len(", ")
        if room < 0:
            break
        kept.append(short)
    return kept


def cut_lengths(whole: dict[str, Any], short: dict[str, Any]) -> dict[str, int]:
    """Return the full length of each text or list that `short` has only in part."""
    return {key: len(value) for key, value in whole.items() if short[key] != value}


def _shorten_object(members: dict[str, Any], room: int) -> dict[str, Any]:
    """Share the room equally. What a small member does not need goes to the larger ones."""
    room -= size_of(dict.fromkeys(members, 0))
    short = dict(members)
    by_size = sorted(members, key=lambda key: size_of(members[key]))
    for index, key in enumerate(by_size):
        short[key] = shorten(members[key], room // (len(members) - index), key)
        room -= size_of(short[key]) - size_of(0)
    return short


def _shorten_text(text: str, room: int, *, keeps_start: bool) -> str:
    if size_of(text) <= room:
        return text

    def cut_to(length: int) -> str:
        start = length * 3 // 4 if keeps_start else 0
        return (text[:start] + _GAP + text[len(text) - length + start :]).lstrip(" ")

    lengths = range(min(len(text), room))
    return cut_to(bisect_right(lengths, room, key=lambda length: size_of(cut_to(length))) - 1)
