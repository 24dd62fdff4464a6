"""Encode JSON canonically, as RFC 8785 defines it and as DoFlow writes it.

`rfc8785.dumps` cannot encode a whole envelope. It rejects lone surrogates, which stand for the
bytes of a file name that is not UTF-8, and integers from 2**53 on. It is used here for floats.
"""

import json
import math
from typing import Any

import rfc8785

_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
_PLAIN_SCALARS = {str, int, bool, type(None)}


def canonical_json(value: Any) -> bytes:
    """Return `value` as JSON with sorted keys, no whitespace, and unescaped UTF-8.

    A lone surrogate is escaped, as in JavaScript. Raises `ValueError` if JSON has no such value.
    """
    text = _encode(value) if _is_plain(value) else _encode_recursively(value)
    return text.encode("utf-8", "backslashreplace")


def _is_plain(value: Any) -> bool:
    """Whether `value` has no floats and only ASCII keys. Then the faster `json` is canonical."""
    if type(value) is dict:
        if not all(type(key) is str and key.isascii() for key in value):
            return False
        items: Any = value.values()
    elif type(value) in (list, tuple):
        items = value
    else:
        return type(value) in _PLAIN_SCALARS
    return _PLAIN_SCALARS.issuperset(map(type, items)) or all(map(_is_plain, items))


def _encode_recursively(value: Any) -> str:
    if value is None or isinstance(value, str | int):
        return _encode(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"JSON cannot represent {value}")
        return rfc8785.dumps(value).decode()
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_encode_recursively, value)) + "]"
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be", "surrogatepass"))
        members = (f"{_encode(key)}:{_encode_recursively(value[key])}" for key in keys)
        return "{" + ",".join(members) + "}"
    raise ValueError(f"JSON cannot represent this {type(value).__name__}")
