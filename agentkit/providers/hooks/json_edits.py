"""Edit JSON text and keep every other byte as it is. Comments and trailing commas are allowed.

`without_item` undoes `with_item` exactly, so agentkit needs no copy of a user's settings.
"""

import json
import re
from typing import NamedTuple

_SPACE_AND_COMMENTS = re.compile(r"(?:[ \t\r\n\ufeff]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_WHITESPACE = " \t\r\n"
_SCALARS = json.JSONDecoder()


class Node(NamedTuple):
    """A JSON value and its offsets in the text."""

    value: object
    key: str | None
    start: int
    """The offset of the key, or of the value if there is no key."""
    value_start: int
    end: int
    items: tuple["Node", ...] = ()
    comma: int | None = None
    """The offset of the comma that follows the value."""

    def member(self, key: str) -> "Node | None":
        """Return the object's member with this key. The last duplicate wins, as in JSON parsers."""
        return next((item for item in reversed(self.items) if item.key == key), None)


def parse(text: str) -> Node:
    """Return the root node, or raise `json.JSONDecodeError`."""
    try:
        root = _parse_value(text, _skip_space(text, 0))
    except RecursionError:
        raise json.JSONDecodeError("Nested too deeply", text, 0) from None
    if _skip_space(text, root.end) < len(text):
        raise json.JSONDecodeError("Extra data", text, _skip_space(text, root.end))
    return root


def with_item(text: str, container: Node, key: str | None, value: object) -> str:
    """Return the text with an item appended to an object or an array, in the file's own style."""
    newline, step = _newline_and_indent(text)
    outer_indent = _indent_at(text, container.start)
    indent = outer_indent + step
    last = container.items[-1] if container.items else None
    if last and "\n" in text[container.value_start : last.start]:
        indent = _indent_at(text, last.start)

    item = json.dumps(value, indent=step)
    if key:
        item = f"{json.dumps(key)}: {item}"
    item = f"\n{item}".replace("\n", newline + indent)

    at = len(text[: container.end - 1].rstrip(_WHITESPACE))
    if last is None:
        if at == container.value_start + 1:  # the closing bracket gets a line of its own
            item += newline + outer_indent
        return text[:at] + item + text[at:]
    if last.comma is not None:
        return f"{text[:at]}{item},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{item}{text[at:]}"


def without_item(text: str, container: Node, item: Node) -> str:
    """Return the text without one item of an object or an array."""
    newline, _ = _newline_and_indent(text)
    before = text[: item.start].rstrip(_WHITESPACE)
    after = text[item.end :]
    if item.comma is not None:
        after = text[item.end : item.comma] + text[item.comma + 1 :]
    elif len(container.items) > 1:
        comma = container.items[-2].comma
        assert comma is not None
        before = before[:comma] + before[comma + 1 :]
    elif len(before) == container.value_start + 1:
        after = after.removeprefix(newline + _indent_at(text, container.start))
    starts_new_line = after.lstrip(" \t").startswith(("\r", "\n"))
    if not starts_new_line and _ends_in_comment(before, container.value_start):
        after = newline + after
    return before + after


def with_value(text: str, node: Node, value: object) -> str:
    """Return the text with the node's value replaced."""
    return text[: node.value_start] + json.dumps(value) + text[node.end :]


def _ends_in_comment(text: str, start: int) -> bool:
    if "//" not in text.rpartition("\n")[2]:
        return False
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|//[^\r\n]*', text[start:], re.DOTALL)
    return bool(tokens) and tokens[-1].startswith("//") and text.endswith(tokens[-1])


def _newline_and_indent(text: str) -> tuple[str, str]:
    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r'\n([ \t]+)"', text)
    if indented:
        return newline, indented[1]
    return newline, "  "


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _skip_space(text: str, position: int) -> int:
    gap = _SPACE_AND_COMMENTS.match(text, position)
    return gap.end() if gap else position


def _parse_value(text: str, start: int) -> Node:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _SCALARS.raw_decode(text, start)
        return Node(value, None, start, start, end)
    is_object = closer == "}"
    parse_item = _parse_member if is_object else _parse_value
    items: list[Node] = []
    position = _skip_space(text, start + 1)
    while not text.startswith(closer, position):
        if items and items[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
        item = parse_item(text, position)
        position = _skip_space(text, item.end)
        if text.startswith(",", position):
            item = item._replace(comma=position)
            position = _skip_space(text, position + 1)
        items.append(item)
    if is_object:
        value = {item.key: item.value for item in items}
    else:
        value = [item.value for item in items]
    return Node(value, None, start, start, position + 1, tuple(items))


def _parse_member(text: str, start: int) -> Node:
    key, end = _SCALARS.raw_decode(text, start)
    colon = _skip_space(text, end)
    if not isinstance(key, str) or not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting a name and ':'", text, start)
    return _parse_value(text, _skip_space(text, colon + 1))._replace(key=key, start=start)
