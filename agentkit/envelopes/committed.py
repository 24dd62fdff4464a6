"""Read a dispatch's committed envelopes and sidecars together, and list their problems."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn, TypeVar

import msgspec

from agentkit.core import layout
from agentkit.envelopes.bound import BOUNDS, FOLDER, header_problems, sidecar_part
from agentkit.envelopes.canonical import canonical_json
from agentkit.envelopes.model import ChangedPath, Evidence, Extension, Kind, Overflow, Part, Usage

_SIDECAR_PARTS = [sidecar_part(path) for bounds in BOUNDS.values() for path in bounds.lists]
_ANY_PART = "|".join([*BOUNDS, *_SIDECAR_PARTS])
_FILE_PATH = re.compile(rf"{re.escape(layout.ENVELOPES)}/([^/]+)\.({_ANY_PART})\.json")
_ASTRAL = re.compile(rb"[\xf0-\xf4]")
"""The first UTF-8 byte of a character beyond U+FFFF."""


class EnvelopeName(NamedTuple):
    """The name of a file in the envelope folder: `<dispatch>.<part>.json`."""

    dispatch: str
    part: str
    """`handoff`, `result`, or the list that a sidecar continues."""

    @classmethod
    def of(cls, path: str) -> "EnvelopeName | None":
        """Parse a path from the repository's root. None if it is not an envelope or a sidecar."""
        match = _FILE_PATH.fullmatch(path)
        return cls(match[1], match[2]) if match else None

    def __str__(self) -> str:
        return f"{self.dispatch}.{self.part}.json"


class _Envelope(Part, frozen=True, kw_only=True):
    """The keys that are read from both envelopes.

    Other keys may hold anything. So may those of type `Any`, which are only shown.
    """

    schema: str
    dispatch_id: str
    overflow: tuple[Overflow, ...] | None = None
    agentkit: Extension | None = None


class _Task(Part, frozen=True):
    id: str | None = None
    text: str | None = None
    files: Any = None


class CommittedHandoff(_Envelope, frozen=True, kw_only=True):
    """The keys that are read from a handoff."""

    task: _Task | None = None
    dispatch_run_id: Any = None
    slug: Any = None


class CommittedResult(_Envelope, frozen=True, kw_only=True):
    """The keys that are read from a result."""

    task: str | None = None
    summary: str | None = None
    changes: tuple[ChangedPath, ...] | None = None
    undeclared: tuple[str, ...] | None = None
    evidence: tuple[Evidence, ...] | None = None
    usage: Usage | None = None
    token: Any = None
    base: Any = None
    commit: Any = None
    worker_run: Any = None


class EnvelopePair(NamedTuple):
    """A dispatch's two envelopes, with the sidecars joined to their lists."""

    dispatch: str
    handoff: CommittedHandoff | None
    """None if it is missing or unreadable."""
    result: CommittedResult | None
    """None if it is missing or unreadable."""
    absent: list[EnvelopeName]
    """The names of the envelopes that are missing."""
    problems: list[str]

    @property
    def is_ours(self) -> bool:
        """Whether agentkit wrote the envelopes, and not DoFlow or another tool."""
        return any(envelope and envelope.agentkit for envelope in (self.handoff, self.result))

    @property
    def extension(self) -> Extension:
        """The result's `agentkit` key, or an empty one."""
        if self.result and self.result.agentkit:
            return self.result.agentkit
        return Extension()

    @property
    def task(self) -> str | None:
        """The task's id, from the result or else from the handoff."""
        if self.result:
            return self.result.task
        return _task_id(self.handoff)

    @property
    def paths(self) -> set[str]:
        """The changed paths in the result. They include a rename's source, but not a copy's."""
        if not self.result or not self.result.changes:
            return set()
        changes = self.result.changes
        sources = {change.source for change in changes if change.source and change.change == "R"}
        return {change.path for change in changes} | sources


def read_envelopes(dispatch: str, files: Mapping[str, bytes]) -> EnvelopePair:
    """Read a dispatch's envelopes. `files` has the content of each file by its `Name.part`."""
    reader = _Reader(dispatch, dict(files))
    handoff, result = (
        reader.envelope("handoff", CommittedHandoff),
        reader.envelope("result", CommittedResult),
    )
    if handoff and result:
        reader.problems += [
            f"no envelope points to the sidecar {EnvelopeName(dispatch, part)}"
            for part in reader.unread
        ]
        asked = _task_id(handoff)
        if asked != result.task:
            reader.problems.append(f"the handoff is for {asked}, and the result for {result.task}")
    absent = [EnvelopeName(dispatch, kind) for kind in BOUNDS if kind not in files]
    return EnvelopePair(dispatch, handoff, result, absent, reader.problems)


def _task_id(handoff: CommittedHandoff | None) -> str | None:
    if handoff and handoff.task:
        return handoff.task.id
    return None


_EnvelopeT = TypeVar("_EnvelopeT", bound=_Envelope)


class _Reader:
    """Takes files out of `unread` as it reads them, and collects their problems."""

    def __init__(self, dispatch: str, unread: dict[str, bytes]) -> None:
        self.dispatch = dispatch
        self.unread = unread
        self.problems: list[str] = []

    def envelope(self, kind: Kind, shape: type[_EnvelopeT]) -> _EnvelopeT | None:
        if kind not in self.unread:
            return None
        try:
            document = self._take_document(kind)
            envelope = msgspec.convert(document, shape)
            if envelope.overflow:
                for overflow in envelope.overflow:
                    self._append_sidecar(document, overflow)
                envelope = msgspec.convert(document, shape)
        except (ValueError, RecursionError) as error:
            self._add_problem(kind, f"cannot be read: {error}")
            return None
        for problem in header_problems(kind, self.dispatch, envelope.schema, envelope.dispatch_id):
            self._add_problem(kind, problem)
        return envelope

    def _append_sidecar(self, document: dict[str, Any], overflow: Overflow) -> None:
        """Append a sidecar's items to the list in `document` that it continues."""
        name = EnvelopeName(self.dispatch, sidecar_part(overflow.list))
        if name.part not in self.unread or overflow.pointer != f"{FOLDER}/{name}":
            self.problems.append(f"the sidecar {name} is missing")
            return
        try:
            tail = self._take_document(name.part)
        except (ValueError, RecursionError) as error:
            self._add_problem(name.part, f"cannot be read: {error}")
            return
        expected = overflow.total - overflow.kept
        if not isinstance(tail, list) or len(tail) != expected:
            self._add_problem(name.part, f"is not a list of {expected:,} items")
        elif isinstance(document.get(overflow.list), list):
            document[overflow.list] += tail

    def _take_document(self, part: str) -> Any:
        document, is_canonical = _decode_and_verify(self.unread.pop(part))
        if not is_canonical:
            self._add_problem(part, "is not canonical JSON")
        return document

    def _add_problem(self, part: str, problem: str) -> None:
        self.problems.append(f"{EnvelopeName(self.dispatch, part)} {problem}")


def _reject_float(text: str) -> NoReturn:
    raise ValueError(text)


_fast_decode = msgspec.json.Decoder(float_hook=_reject_float).decode
_fast_encode = msgspec.json.Encoder(order="sorted").encode


def _decode_and_verify(data: bytes) -> tuple[Any, bool]:
    """Return the document in `data`, and whether `data` is its canonical encoding.

    msgspec is many times faster than `canonical`, and writes the same bytes except for floats,
    lone surrogates and the order of keys with astral characters.
    """
    try:
        document = _fast_decode(data)
    except ValueError:
        document = json.loads(data.decode())
    else:
        has_astral = not data.isascii() and _ASTRAL.search(data)
        if not has_astral and _fast_encode(document) == data:
            return document, True
    return document, canonical_json(document) == data
