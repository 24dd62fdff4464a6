"""Encode the ledger's records as JSON, and decode them.

A file name that is not UTF-8 holds lone surrogates, which msgspec rejects. Records with such a name
go through the standard library's `json` instead.
"""

import json
from typing import TypeVar

import msgspec

from agentkit.core.errors import UsageError
from agentkit.ledger.records import Record

R = TypeVar("R", bound=Record)

DECODE_ERRORS = (ValueError, TypeError, msgspec.MsgspecError)
"""The exceptions that `decode` raises for a damaged record."""


def encode(record: Record) -> bytes:
    """Return a record as JSON. Refuse one that would not decode, as with an infinite number."""
    try:
        data = _to_json(record)
        decode(data, type(record))
    except DECODE_ERRORS as error:
        raise UsageError("invalid-value", f"a value cannot be recorded: {error}") from None
    return data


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
