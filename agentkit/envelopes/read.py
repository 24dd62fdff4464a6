"""Reading envelopes from a repository, where anyone may have written anything."""

import json
from typing import Any, NamedTuple

import msgspec

from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.bound import BOUNDS, EXTENSION_BYTES, TEXT_BYTES, member
from agentkit.envelopes.canonical import canonical
from agentkit.envelopes.model import Kind, Part


class LandedTask(NamedTuple):
    plan: str | None
    key: str
    task: str
    dispatch: str
    text_hash: str | None = None


class _Origin(Part, frozen=True):
    task_key: str
    plan: str | None = None
    task_hash: str | None = None


class _Outcome(Part, frozen=True):
    """The few keys that say what landed. The others are skipped, whatever they hold."""

    schema: str
    dispatch_id: str
    task: str
    outcome: str
    status: str
    agentkit: _Origin


_decode_outcome = msgspec.json.Decoder(_Outcome).decode


def landed_task(data: bytes) -> LandedTask | None:
    """The task that a result envelope marks as done, if it is a success and agentkit wrote it."""
    try:
        result = _outcome(data)
    except (ValueError, RecursionError):
        return None
    if (result.schema, result.outcome, result.status) != ("doflow-result-v1", "offered", "success"):
        return None
    origin = result.agentkit
    return LandedTask(
        origin.plan, origin.task_key, result.task, result.dispatch_id, origin.task_hash
    )


def _outcome(data: bytes) -> _Outcome:
    if b"\\ud" in data:  # a lone surrogate, as from a file name, which msgspec does not decode
        return msgspec.convert(json.loads(data), _Outcome)
    return _decode_outcome(data)


def problems(name: str, data: bytes, masker: Masker) -> list[str]:
    """Why an envelope or sidecar is not canonical, bounded and masked, to follow its name."""
    try:
        document = json.loads(data.decode())
        found = [] if canonical(document) == data else ["is not canonical JSON"]
        if masker.mask_json(document) != document:
            found.append("holds a secret")
    except (ValueError, RecursionError):
        return ["is not valid JSON"]
    stem = name.rpartition("/")[2].removesuffix(".json")
    dispatch, _, part = stem.rpartition(".")
    for kind, bounds in BOUNDS.items():
        if part == kind:
            return found + _envelope_problems(kind, dispatch, document, len(data))
        if part in (path.replace(".", "-") for path in bounds.lists):
            return found if isinstance(document, list) else [*found, "is not a list"]
    return [*found, "is not named like an envelope or a sidecar"]


def _envelope_problems(kind: Kind, dispatch: str, document: Any, size: int) -> list[str]:
    bounds = BOUNDS[kind]
    found = []
    if member(document, "schema") != f"doflow-{kind}-v1":
        found.append(f"is not a doflow-{kind}-v1 document")
    if member(document, "dispatchId") != dispatch:
        found.append("has a dispatchId that differs from its name")
    if size > bounds.size:
        found.append(f"takes {size:,} bytes, more than {bounds.size:,}")
    text = member(document, bounds.text)
    if isinstance(text, str) and len(text.encode("utf-8", "surrogatepass")) > TEXT_BYTES:
        found.append(f"has a {bounds.text} of more than {TEXT_BYTES:,} bytes")
    if len(canonical(member(document, "agentkit"))) > EXTENSION_BYTES:
        found.append(f"has an agentkit key of more than {EXTENSION_BYTES:,} bytes")
    return found
