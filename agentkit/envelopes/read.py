"""Read or validate a single envelope from a repository, where it may hold anything."""

import json
from typing import Any, NamedTuple

import msgspec

from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.bound import (
    BOUNDS,
    EXTENSION_BYTES,
    TEXT_BYTES,
    header_problems,
    sidecar_part,
    value_at,
)
from agentkit.envelopes.canonical import canonical_json
from agentkit.envelopes.model import Kind, Part


class LandedTask(NamedTuple):
    """A task that a committed result envelope marks as done."""

    plan: str | None
    key: str
    """The value of `Task.key`."""
    task: str
    """The task's id."""
    dispatch: str
    text_hash: str | None = None


class _TaskOrigin(Part, frozen=True):
    task_key: str
    plan: str | None = None
    task_hash: str | None = None


class _Outcome(Part, frozen=True):
    """The few keys of a result that say what landed. The others are skipped unvalidated."""

    schema: str
    dispatch_id: str
    task: str
    outcome: str
    status: str
    agentkit: _TaskOrigin


_decode_outcome = msgspec.json.Decoder(_Outcome).decode


def read_landed_task(data: bytes) -> LandedTask | None:
    """Return the task that a result marks as done. None unless it is a success by agentkit."""
    try:
        result = _parse_outcome(data)
    except (ValueError, RecursionError):
        return None
    if (result.schema, result.outcome, result.status) != ("doflow-result-v1", "offered", "success"):
        return None
    origin = result.agentkit
    return LandedTask(
        origin.plan, origin.task_key, result.task, result.dispatch_id, origin.task_hash
    )


def _parse_outcome(data: bytes) -> _Outcome:
    if b"\\ud" in data:  # maybe a lone surrogate from a file name, which msgspec rejects
        return msgspec.convert(json.loads(data), _Outcome)
    return _decode_outcome(data)


def envelope_problems(name: str, data: bytes, masker: Masker) -> list[str]:
    """Return the ways in which an envelope or a sidecar is not canonical, bounded and masked.

    Each problem is a phrase that can follow the file's name.
    """
    found = []
    try:
        document = json.loads(data.decode())
        if canonical_json(document) != data:
            found.append("is not canonical JSON")
        if masker.mask_json(document) != document:
            found.append("contains a secret")
    except (ValueError, RecursionError):
        return ["is not valid JSON"]
    stem = name.rpartition("/")[2].removesuffix(".json")
    dispatch, _, part = stem.rpartition(".")
    for kind, bounds in BOUNDS.items():
        if part == kind:
            return found + _envelope_problems(kind, dispatch, document, len(data))
        if part in map(sidecar_part, bounds.lists):
            if not isinstance(document, list):
                found.append("is not a list")
            return found
    return [*found, "is not named like an envelope or a sidecar"]


def _envelope_problems(kind: Kind, dispatch: str, document: Any, size: int) -> list[str]:
    bounds = BOUNDS[kind]
    schema, dispatch_id = value_at(document, "schema"), value_at(document, "dispatchId")
    found = header_problems(kind, dispatch, schema, dispatch_id)
    if size > bounds.size:
        found.append(f"takes {size:,} bytes, more than {bounds.size:,}")
    text = value_at(document, bounds.text)
    if isinstance(text, str) and len(text.encode("utf-8", "surrogatepass")) > TEXT_BYTES:
        found.append(f"has a {bounds.text} of more than {TEXT_BYTES:,} bytes")
    if len(canonical_json(value_at(document, "agentkit"))) > EXTENSION_BYTES:
        found.append(f"has an agentkit key of more than {EXTENSION_BYTES:,} bytes")
    return found
