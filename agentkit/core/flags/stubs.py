"""Find the TODOs and stubs that a change adds, or that its worker admits to."""

import re
from collections import Counter
from typing import NamedTuple

from agentkit.core.changes import Hunk
from agentkit.core.lazy_regex import lazy_regex

_COMMENT = rb"(?:#|//|/\*|--|;|^\s*\*)\s*"
_STUB = lazy_regex(
    rb"(?<![\w./:-])(?:TODO|FIXME)(?![\w/-]|\.\w|\s*=)"  # not `Status.TODO` or `TODO.md`
    rb"|" + _COMMENT + rb"(?:TODO|FIXME|XXX|HACK)\b(?!\.\w)"
    rb"|" + _COMMENT + rb"(?i:(?:todo|fixme|stub|stubbed|placeholder)\s*(?:[:(]|$|out\b|for now))"
    rb"|" + _COMMENT + rb"(?:todo|fixme) (?!list|item|app)"
    rb"|\braise NotImplemented|\bthrow\b.{0,20}NotImplemented|\b(?:todo|unimplemented)!\s*[(\[{]"
    rb"|(?i:(?:\b(?:raise|throw|panic|fatalError|Errorf|errors\.New|die)\b|" + _COMMENT + rb")"
    rb".{0,60}\b(?:not (?:yet )?implemented|unimplemented))"
)
_WORDS = (b"todo", b"fixme", b"xxx", b"hack", b"stub", b"placeholder", b"implemented")
"""Every match of `_STUB` has one of these, and looking for them is much faster."""
_LONGEST_LINE = 1000
"""A longer line is generated or minified."""
_ABSTRACT = lazy_regex(rb"@(?:abc\.)?abstract")
_LINES_OF_A_METHOD = 12

_ADMISSION = lazy_regex(
    r"(?i)\bstubbed\b|\b(?:left|added|is|as|with) (?:\w+ )?(?:a|some) (?:TODO|stub|placeholder)s?\b"
    r"(?! (?:app|list|item|text|image))"
)
_NO_ADMISSION = lazy_regex(
    r"(?i)\b(?:in|for) (?:\w+ ){0,2}tests?\b|\bmock|\bfixture"  # tests may stub what they like
    r"|\b(?:nothing|no|not|never)(?: \w+){0,2} stubbed|\b(?:the|previously|formerly) stubbed"
)


class Stub(NamedTuple):
    path: str
    line: int
    text: bytes


class StubScan:
    """Collects the stubs in the hunks of one change."""

    def __init__(self) -> None:
        self._added: list[Stub] = []
        self._removed: Counter[bytes] = Counter()

    def add(self, hunk: Hunk) -> None:
        for index, text in _stubs_in(hunk.added):
            self._added.append(Stub(hunk.path, hunk.line + index, text))
        self._removed.update(text for _, text in _stubs_in(hunk.removed))

    def found(self) -> list[Stub]:
        """Return the new stubs. One that has only moved, or whose code was edited, is not new."""
        old = Counter(map(_from_marker_on, self._removed.elements()))
        new = []
        for stub in self._added:
            marker = _from_marker_on(stub.text)
            if old[marker]:
                old[marker] -= 1
            else:
                new.append(stub)
        return new


def admissions(summary: str) -> list[str]:
    """Return the sentences in which a worker says that it left a stub outside the tests."""
    sentences = re.split(r"(?<=[.!?])\s+|\n", summary)
    return [s.strip() for s in sentences if _ADMISSION.search(s) and not _NO_ADMISSION.search(s)]


def _stubs_in(lines: tuple[bytes, ...]) -> list[tuple[int, bytes]]:
    """Return the index and the text of each line with a stub."""
    text = b"\n".join(lines).lower()
    words = [word for word in _WORDS if word in text]
    if b"\0" in text or not words:
        return []
    has_word = re.compile(b"|".join(words)).search
    candidates = (index for index, line in enumerate(text.split(b"\n")) if has_word(line))
    return [(index, lines[index].strip()) for index in candidates if _is_stub(lines, index)]


def _is_stub(lines: tuple[bytes, ...], index: int) -> bool:
    line = lines[index].strip()
    if len(line) > _LONGEST_LINE or not _STUB.search(line):
        return False
    return not _is_abstract_body(lines, index)


def _is_abstract_body(lines: tuple[bytes, ...], index: int) -> bool:
    """Whether the line is the `raise` of a Python method that is declared abstract."""
    if b"raise NotImplementedError" not in lines[index]:
        return False
    above = b"\n".join(lines[max(index - _LINES_OF_A_METHOD, 0) : index])
    before_def = above.rpartition(b"def ")[0]
    return bool(_ABSTRACT.search(before_def.rpartition(b"def ")[2]))


def _from_marker_on(line: bytes) -> bytes:
    match = _STUB.search(line)
    assert match is not None
    return line[match.start() :]
