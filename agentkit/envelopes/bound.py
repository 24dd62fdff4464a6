"""Render a document as an envelope's files, within the size limits.

Secrets are masked and long texts are cut. The end of a list that does not fit moves to a sidecar:
a second file that the envelope points to.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.secrets.masker import Masker
from agentkit.envelopes.canonical import canonical_json
from agentkit.envelopes.model import Kind

FOLDER = "dispatch-envelopes"
TEXT_BYTES = 2000
EXTENSION_BYTES = 4096
_MAX_FAILURES = 5
_EXTENSION_TEXTS = ("review.summary", "testsChanged.review.summary", "race.reason")
_EXTENSION_LISTS = ("testsChanged.edits", "ciChanged.paths")

Document = dict[str, Any]
"""Decoded JSON. It is not a `Handoff` or a `Result`, so that other tools' keys pass through."""


class Bounds(NamedTuple):
    """The size limit of one kind of envelope, and the parts that are shortened to meet it."""

    size: int
    lists: tuple[str, ...]
    """The dotted paths of the lists that may move to sidecars, in the order in which they do."""
    text: str
    """The dotted path of the text that is cut last."""
    ending: str
    """The mark that is added to the text if it is cut to make the envelope fit."""


BOUNDS: dict[Kind, Bounds] = {
    "handoff": Bounds(16384, ("sources", "deltas.changes", "acceptance"), "task.text", ""),
    "result": Bounds(32768, ("changes", "undeclared", "evidence", "blockers"), "summary", "[cut]"),
}


def render(
    kind: Kind, document: Mapping[str, Any] | msgspec.Struct, masker: Masker
) -> dict[str, bytes]:
    """Return the content of the envelope's files by name, sidecars first."""
    if isinstance(document, msgspec.Struct):
        document = msgspec.to_builtins(document)
    try:
        return _render(kind, masker.mask_json(document), masker)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(
            "invalid-envelope", f"the {kind} cannot be written: {cause}", "give one JSON object"
        ) from error


def value_at(document: Any, path: str) -> Any:
    """Return the value at a dotted path, or None if there is none."""
    for key in path.split("."):
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document


def sidecar_part(list_path: str) -> str:
    """Return the part of a sidecar's name that says which list it continues."""
    return list_path.replace(".", "-")


def header_problems(kind: Kind, dispatch: str, schema: object, dispatch_id: object) -> list[str]:
    """Return what is wrong with the `schema` and `dispatchId` of one of a dispatch's envelopes."""
    problems = []
    if schema != f"doflow-{kind}-v1":
        problems.append(f"is not a doflow-{kind}-v1 document")
    if dispatch_id != dispatch:
        problems.append("has a dispatchId that does not match its file name")
    return problems


def _render(kind: Kind, document: Document, masker: Masker) -> dict[str, bytes]:
    bounds = BOUNDS[kind]
    dispatch = _valid_dispatch_id(kind, document)
    text = value_at(document, bounds.text)
    if isinstance(text, str):
        text = _cut(text, TEXT_BYTES, masker)
        _set_value(document, bounds.text, text)
    _shrink_extension(document.get("agentkit"), masker)

    files = {}
    for path in bounds.lists:
        items = value_at(document, path)
        if isinstance(items, list) and items and len(canonical_json(document)) > bounds.size:
            name = f"{dispatch}.{sidecar_part(path)}.json"
            files[name] = canonical_json(
                _split_list(document, path, f"{FOLDER}/{name}", bounds.size)
            )

    if isinstance(text, str) and len(canonical_json(document)) > bounds.size:

        def cut_and_measure(most: int) -> int:
            _set_value(document, bounds.text, _cut(text, most, masker) + bounds.ending)
            return len(canonical_json(document))

        _apply_longest_cut(cut_and_measure, TEXT_BYTES - len(bounds.ending), bounds.size)

    data = canonical_json(document)
    if len(data) > bounds.size:
        largest = max(document, key=lambda key: len(canonical_json(document[key])))
        raise AgentkitError(
            "envelope-too-large",
            f"the {kind} of {dispatch} takes {len(data):,} bytes even when shortened, "
            f"and the limit is {bounds.size:,}",
            f"shorten its {largest!r}; in a task's files, "
            "use a folder or a glob instead of many paths",
        )
    return files | {f"{dispatch}.{kind}.json": data}


def _valid_dispatch_id(kind: Kind, document: Document) -> str:
    dispatch = value_at(document, "dispatchId")
    if isinstance(dispatch, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", dispatch):
        return dispatch
    raise UsageError(
        "invalid-envelope",
        f"the {kind}'s dispatchId, {dispatch!r:.80}, is not valid as a file name",
        "give a JSON object with a dispatchId such as d-0123456789ab",
    )


def _split_list(document: Document, path: str, pointer: str, limit: int) -> list[Any]:
    """Keep the longest prefix of a list that fits, note the overflow, and return the rest."""
    items: list[Any] = value_at(document, path)
    overflow = {"list": path, "pointer": pointer, "total": len(items), "kept": 0}
    if not isinstance(document.get("overflow"), list):
        document["overflow"] = []
    document["overflow"].append(overflow)
    _set_value(document, path, [])
    # Two bytes are spare: the first item needs no comma, and `kept` already has one digit.
    room = limit - len(canonical_json(document)) + 2
    kept = 0
    sizes_with_comma = (len(canonical_json(item)) + 1 for item in items)
    for count, size in enumerate(accumulate(sizes_with_comma), 1):
        if size + len(str(count)) > room:
            break
        kept = count
    overflow["kept"] = kept
    _set_value(document, path, items[:kept])
    return items[kept:]


def _shrink_extension(extension: Any, masker: Masker) -> None:
    """Make the `agentkit` key fit: keep the last failures, and cut the longest texts and lists."""
    failures = value_at(extension, "failures")
    if not isinstance(failures, list):
        return
    del failures[:-_MAX_FAILURES]
    places = [(failure, "message") for failure in failures]
    places += [(extension, path) for path in (*_EXTENSION_TEXTS, *_EXTENSION_LISTS)]
    originals = [(part, path, value_at(part, path)) for part, path in places]

    def cut_and_measure(most: int) -> int:
        for part, path, value in originals:
            if isinstance(value, str):
                _set_value(part, path, _cut(value, most, masker))
            elif isinstance(value, list):
                _set_value(part, path, _first_items(value, most))
        return len(canonical_json(extension))

    if len(canonical_json(extension)) > EXTENSION_BYTES:
        _apply_longest_cut(cut_and_measure, EXTENSION_BYTES, EXTENSION_BYTES)
    if len(canonical_json(extension)) > EXTENSION_BYTES:
        raise AgentkitError(
            "envelope-too-large",
            f"the envelope's agentkit key takes more than {EXTENSION_BYTES:,} bytes",
            "use a shorter plan path, task id or model name",
        )


def _first_items(items: list[Any], most: int) -> list[Any]:
    """Return the longest prefix of a list whose items take at most `most` bytes."""
    for count, size in enumerate(accumulate(len(canonical_json(item)) for item in items)):
        if size > most:
            return items[:count]
    return items


def _apply_longest_cut(cut_and_measure: Callable[[int], int], most: int, limit: int) -> None:
    """Cut texts to the greatest length, up to `most`, that keeps the size within `limit`."""
    first_too_long = bisect_right(range(most + 1), limit, key=cut_and_measure)
    cut_and_measure(max(0, first_too_long - 1))


def _cut(text: str, most: int, masker: Masker) -> str:
    """Cut masked text to at most `most` bytes, at a point that leaves nothing new to mask."""
    data = text.encode("utf-8", "surrogatepass")
    if len(data) <= most:
        return text
    while True:
        while data[most] & 0xC0 == 0x80:  # inside a UTF-8 character
            most -= 1
        start = data[:most].decode("utf-8", "surrogatepass")
        # Half of a harmless value, or of a mark, can look like a secret.
        if masker.mask(start) == start:
            return start
        most = max(0, most - len(MARK))


def _set_value(document: Document, path: str, value: Any) -> None:
    *parents, key = path.split(".")
    for parent in parents:
        document = document[parent]
    document[key] = value
