"""Add a path to the `extends` list of a lefthook settings file, in YAML, JSON or TOML.

The file is the user's, so it is never rewritten. One piece of text is inserted, and removing that
piece restores the file byte for byte.
"""

import json
import re

Insertion = tuple[int, str]
"""A position in a text, and the text to insert there."""

_BYTE_ORDER_MARK = "\ufeff"


def extends_insertion(text: str, suffix: str, path: str) -> Insertion | None:
    """Return the insertion that makes a settings file extend `path`, or None if it is unclear."""
    if re.search(r"\r(?!\n)", text):
        return None
    body = text.removeprefix(_BYTE_ORDER_MARK)
    insertion = _find_insertion(body, suffix, json.dumps(path, ensure_ascii=False))
    if insertion is None:
        return None
    position, addition = insertion
    return len(text) - len(body) + position, addition


def _find_insertion(text: str, suffix: str, item: str) -> Insertion | None:
    newline = "\r\n" if "\r\n" in text else "\n"
    # JSON, or YAML in flow style. The group matches if the object is empty.
    brace = re.match(r"(?:\s*(?:#|//).*\n)*\s*\{(?=\s*(\}?))", text)
    before_key = r"(?:^|[{,])\s*" if brace else "^"
    key = re.search(rf"""{before_key}["']?extends["']?[ \t]*[:=]""", text, re.M)
    if key:
        return _add_to_list(text, key.end(), item, newline)
    if brace:
        comma = "" if brace[1] else ","
        return brace.end(), f'"extends": [{item}]{comma}'
    if suffix == ".toml":
        return 0, f"extends = [{item}]{newline}"
    if suffix in (".yml", ".yaml"):
        return _add_yaml_key(text, f"extends: [{item}]{newline}", newline)
    return None


def _add_to_list(text: str, start: int, item: str, newline: str) -> Insertion | None:
    """Put `item` first in the list that begins at `start`, in brackets or as a YAML block."""
    rest = text[start:]
    if inline := re.match(r"\s*\[(?=\s*(\]?))", rest):
        comma = "" if inline[1] else ", "
        return start + inline.end(), item + comma
    if block := re.match(r"((?:[ \t]*(?:#.*)?\r?\n)+)( *)- ", rest):
        return start + block.end(1), f"{block[2]}- {item}{newline}"
    return None


def _add_yaml_key(text: str, line: str, newline: str) -> Insertion | None:
    """Put `line` before the first top-level key, or at the end of a file that has no keys."""
    if first_key := re.search(r"^(?!---|%)[^\s#]", text, re.M):
        return first_key.start(), line
    if re.search(r"^[ \t]+[^\s#]", text, re.M):  # the whole document is indented
        return None
    return len(text), newline + line
