"""Records as JSON. Whatever is written can be read back."""

import json
from typing import TypeVar

import msgspec

from agentkit.core.errors import UsageError
from agentkit.ledger.records import Record

R = TypeVar("R", bound=Record)

UNREADABLE = (ValueError, TypeError, msgspec.MsgspecError)
"""What `decode` raises for a record that is damaged."""


def encode(record: Record) -> bytes:
    """Refuses a record that would not decode, such as one with an infinite number."""
    try:
        data = _to_json(record)
        decode(data, type(record))
    except UNREADABLE as error:
        raise UsageError("invalid-value", f"a value cannot be recorded: {error}") from None
    return data


# A file name that is not UTF-8 holds lone surrogates, which only the standard library will take.


def decode(data: bytes, kind: type[R]) -> R:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), kind)


def _to_json(record: Record) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(record)).encode()
