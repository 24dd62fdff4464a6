"""From a document to the bytes of its files: mask, cut, and move what does not fit to sidecars."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.canonical import canonical
from agentkit.envelopes.model import Kind

FOLDER = "dispatch-envelopes"
TEXT_BYTES = 2000
EXTENSION_BYTES = 4096
_FAILURES = 5

Document = dict[str, Any]
"""Decoded JSON, not a `Handoff` or `Result`: other writers' keys and values pass through."""


class Bounds(NamedTuple):
    size: int
    lists: tuple[str, ...]
    """In the order in which they give way."""
    text: str
    ending: str
    """What ends the text when it is cut to make the envelope fit."""


BOUNDS: dict[Kind, Bounds] = {
    "handoff": Bounds(16384, ("sources", "deltas.changes", "acceptance"), "task.text", ""),
    "result": Bounds(32768, ("changes", "undeclared", "evidence", "blockers"), "summary", "[cut]"),
}


def render(
    kind: Kind, document: Mapping[str, Any] | msgspec.Struct, masker: Masker
) -> dict[str, bytes]:
    """The envelope's files by name, sidecars first."""
    if isinstance(document, msgspec.Struct):
        document = msgspec.to_builtins(document)
    try:
        return _render(kind, masker.mask_json(document), masker)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(
            "invalid-envelope", f"the {kind} cannot be written: {cause}", "give one JSON object"
        ) from error


def member(document: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _render(kind: Kind, document: Document, masker: Masker) -> dict[str, bytes]:
    bounds = BOUNDS[kind]
    dispatch = _dispatch_id(kind, document)
    text = member(document, bounds.text)
    if isinstance(text, str):
        text = _cut(text, TEXT_BYTES, masker)
        _put(document, bounds.text, text)
    _bound_extension(document.get("agentkit"), masker)

    files = {}
    for path in bounds.lists:
        items = member(document, path)
        if isinstance(items, list) and items and len(canonical(document)) > bounds.size:
            name = f"{dispatch}.{path.replace('.', '-')}.json"
            files[name] = canonical(_shorten(document, path, f"{FOLDER}/{name}", bounds.size))

    if isinstance(text, str) and len(canonical(document)) > bounds.size:

        def size_with(most: int) -> int:
            _put(document, bounds.text, _cut(text, most, masker) + bounds.ending)
            return len(canonical(document))

        _fit(size_with, TEXT_BYTES - len(bounds.ending), bounds.size)

    data = canonical(document)
    if len(data) > bounds.size:
        largest = max(document, key=lambda key: len(canonical(document[key])))
        raise AgentkitError(
            "envelope-too-large",
            f"the {kind} of {dispatch} takes {len(data):,} bytes at its shortest, "
            f"and the limit is {bounds.size:,}",
            f"shorten its {largest!r}; in a task's files, a folder or a glob can stand for many",
        )
    return files | {f"{dispatch}.{kind}.json": data}


def _dispatch_id(kind: Kind, document: Document) -> str:
    dispatch = member(document, "dispatchId")
    if isinstance(dispatch, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", dispatch):
        return dispatch
    raise UsageError(
        "invalid-envelope",
        f"the {kind}'s dispatchId, {dispatch!r:.80}, cannot name a file",
        "give a JSON object with a dispatchId such as d-0123456789ab",
    )


def _shorten(document: Document, path: str, pointer: str, limit: int) -> list[Any]:
    """Keep the longest prefix of a list that fits, and return the rest."""
    items: list[Any] = member(document, path)
    entry = {"list": path, "pointer": pointer, "total": len(items), "kept": 0}
    if not isinstance(document.get("overflow"), list):
        document["overflow"] = []
    document["overflow"].append(entry)
    _put(document, path, [])
    # Each item brings a comma but the first, and `kept` already has one digit.
    room = limit - len(canonical(document)) + 2
    kept = 0
    for count, size in enumerate(accumulate(len(canonical(item)) + 1 for item in items), 1):
        if size + len(str(count)) > room:
            break
        kept = count
    entry["kept"] = kept
    _put(document, path, items[:kept])
    return items[kept:]


def _bound_extension(extension: Any, masker: Masker) -> None:
    """Keep the last failures, and cut the longest texts until all fit."""
    failures = member(extension, "failures")
    if not isinstance(failures, list):
        return
    del failures[:-_FAILURES]
    places = [*((failure, "message") for failure in failures), (extension.get("review"), "summary")]
    texts = [(part, key, part[key]) for part, key in places if isinstance(member(part, key), str)]

    def size_with(most: int) -> int:
        for part, key, text in texts:
            part[key] = _cut(text, most, masker)
        return len(canonical(extension))

    if len(canonical(extension)) > EXTENSION_BYTES:
        _fit(size_with, EXTENSION_BYTES, EXTENSION_BYTES)
    if len(canonical(extension)) > EXTENSION_BYTES:
        raise AgentkitError(
            "envelope-too-large",
            f"the envelope's agentkit key takes more than {EXTENSION_BYTES:,} bytes",
            "use a shorter plan path, task id or model name",
        )


def _fit(size_with: Callable[[int], int], most: int, limit: int) -> None:
    """Leave the document at the largest length, up to `most`, that keeps it within the limit."""
    size_with(max(0, bisect_right(range(most + 1), limit, key=size_with) - 1))


def _cut(text: str, most: int, masker: Masker) -> str:
    """At most so many bytes of masked text, ending on a character and still masked."""
    data = text.encode("utf-8", "surrogatepass")
    if len(data) <= most:
        return text
    while True:
        while data[most] & 0xC0 == 0x80:
            most -= 1
        start = data[:most].decode("utf-8", "surrogatepass")
        # Half of a harmless value, or of a mark, can look like a secret.
        if masker.mask(start) == start:
            return start
        most = max(0, most - len(MARK))


def _put(document: Document, path: str, value: Any) -> None:
    parent, _, key = path.rpartition(".")
    (member(document, parent) if parent else document)[key] = value
