"""Edits to JSON text that leave every other byte alone. Comments and trailing commas may occur.

`without_item` undoes `with_item` exactly, so no copy of a user's settings need be kept.
"""

import json
import re
from typing import NamedTuple

_GAP = re.compile(r"(?:[ \t\r\n\ufeff]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_BLANK = " \t\r\n"
_SCALARS = json.JSONDecoder()


class Node(NamedTuple):
    value: object
    key: str | None
    start: int
    """Of its key, if it has one."""
    opening: int
    end: int
    items: tuple["Node", ...] = ()
    comma: int | None = None
    """The place of the comma that follows it."""

    def member(self, key: str) -> "Node | None":
        """The last of that name, as JSON readers have it."""
        return next((item for item in reversed(self.items) if item.key == key), None)


def parse(text: str) -> Node:
    """Raises `json.JSONDecodeError`."""
    try:
        root = _value(text, _skip(text, 0))
    except RecursionError:
        raise json.JSONDecodeError("Nested too deeply", text, 0) from None
    if _skip(text, root.end) < len(text):
        raise json.JSONDecodeError("Extra data", text, _skip(text, root.end))
    return root


def with_item(text: str, container: Node, key: str | None, value: object) -> str:
    """Append to an object or an array, in the file's own indentation and line ends."""
    newline, step = _style(text)
    outer = _indent_at(text, container.start)
    at = len(text[: container.end - 1].rstrip(_BLANK))
    last = container.items[-1] if container.items else None
    inner = outer + step
    if last and "\n" in text[container.opening : last.start]:
        inner = _indent_at(text, last.start)
    item = (f"{json.dumps(key)}: " if key else "") + json.dumps(value, indent=step)
    item = f"\n{item}".replace("\n", newline + inner)
    if last is None:
        closing = newline + outer if at == container.opening + 1 else ""
        return text[:at] + item + closing + text[at:]
    if last.comma is not None:
        return f"{text[:at]}{item},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{item}{text[at:]}"


def without_item(text: str, container: Node, item: Node) -> str:
    before, after = text[: item.start].rstrip(_BLANK), text[item.end :]
    if item.comma is not None:
        after = text[item.end : item.comma] + text[item.comma + 1 :]
    elif len(container.items) > 1:
        comma = container.items[-2].comma
        assert comma is not None
        before = before[:comma] + before[comma + 1 :]
    elif len(before) == container.opening + 1:
        after = after.removeprefix(_style(text)[0] + _indent_at(text, container.start))
    if "//" in before.rpartition("\n")[2] and _ends_in_comment(before, container.opening):
        after = after if after.lstrip(" \t").startswith(("\r", "\n")) else _style(text)[0] + after
    return before + after


def with_value(text: str, node: Node, value: object) -> str:
    return text[: node.opening] + json.dumps(value) + text[node.end :]


def _ends_in_comment(text: str, start: int) -> bool:
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|//[^\r\n]*', text[start:], re.DOTALL)
    return bool(tokens) and tokens[-1].startswith("//") and text.endswith(tokens[-1])


def _style(text: str) -> tuple[str, str]:
    indented = re.search(r'\n([ \t]+)"', text)
    return "\r\n" if "\r\n" in text else "\n", indented[1] if indented else "  "


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _value(text: str, start: int) -> Node:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _SCALARS.raw_decode(text, start)
        return Node(value, None, start, start, end)
    items: list[Node] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        if items and items[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
        item = _member(text, at) if closer == "}" else _value(text, at)
        at = _skip(text, item.end)
        if text.startswith(",", at):
            item, at = item._replace(comma=at), _skip(text, at + 1)
        items.append(item)
    whole = {i.key: i.value for i in items} if closer == "}" else [i.value for i in items]
    return Node(whole, None, start, start, at + 1, tuple(items))


def _member(text: str, start: int) -> Node:
    key, end = _SCALARS.raw_decode(text, start)
    colon = _skip(text, end)
    if not isinstance(key, str) or not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting a name and ':'", text, start)
    return _value(text, _skip(text, colon + 1))._replace(key=key, start=start)
