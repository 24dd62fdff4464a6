"""The secret gate: find the secrets that a diff adds."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agentkit.core.changes import Hunk
from agentkit.core.escapes import encode, readable
from agentkit.core.secrets import literals
from agentkit.core.secrets.literals import LINES_BEFORE
from agentkit.core.secrets.markers import HunkMarkers, digest_of
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.names import is_secret_file
from agentkit.core.secrets.randomness import is_hex
from agentkit.core.secrets.rules import GUESS_RULE, NAMED_RULE, Detection

_LOCK_FILE = r"(?i)(?:[.-]lock(?:\.\w+)?|\.sums?|\.resolved|shrinkwrap\.json|\.pbxproj|\.sln)$"
_ONE_WORD = rb"\s*\S+\s*"

Lines = tuple[bytes, ...]


class Leak(NamedTuple):
    """The place of a secret that a diff adds."""

    path: str
    """The file's path, masked."""
    line: int
    """0 when the secret is in the file's name."""
    rule: str


class Marker(NamedTuple):
    """A marker beside a secret that the diff adds."""

    leak: Leak
    digest: str
    """The digest of the marker's line."""
    is_new: bool
    """False if the line had the marker before, though it had no secret then."""
    path: str
    """The file's path, not masked."""


class _Secret(NamedTuple):
    detection: Detection
    digest: bytes
    line: int
    """The secret's first line, counted from the hunk's first."""
    last_line: int
    prefix: bytes
    """The text before the secret on its first line."""


class SecretScan:
    """Scans a diff hunk by hunk. It keeps only the digests of the secrets that it finds.

    A value's name may be on an earlier line that the diff does not show. To find it, `read_new`
    must return the new content of a changed file.
    """

    def __init__(
        self,
        masker: Masker,
        allow_paths: Sequence[str] = (),
        read_new: Callable[[str], bytes] = lambda _: b"",
    ) -> None:
        self._masker = masker
        self._read_new = read_new
        self._allowed = None
        if allow_paths:
            from agentkit.core.paths import compile_gitignore  # most commits do not need it

            self._allowed = compile_gitignore(allow_paths)
        self._added: list[tuple[Leak, bytes]] = []
        self._marked: list[tuple[Marker, bytes]] = []
        self._removed: set[bytes] = set()
        self._previous = Hunk("", 0, (), ())
        self._last_lines: Lines = ()
        self._cached_file: tuple[str, list[bytes]] = ("", [])

    def add(self, hunk: Hunk) -> None:
        """Scan the diff's next hunk."""
        before = self._lines_before(hunk)
        previous, self._previous = self._previous, hunk
        self._last_lines = (before + hunk.added[-LINES_BEFORE:])[-LINES_BEFORE:]
        if hunk.removed:
            self._removed.update(secret.digest for secret in self._secrets_in(before, hunk.removed))
            # A file that loses lines had its name before.
            name = encode(hunk.path)
            for _, start, end in self._masker.find(name):
                self._removed.add(digest_of(name[start:end]))
        elif hunk.line <= 1 and hunk.path != previous.path:
            self.add_name(hunk.path)
        if hunk.added and not self._is_allowed(hunk.path):
            self._add_lines(hunk, before)

    def add_name(self, path: str) -> None:
        """Scan a new file's name. `add` does this too, but an empty file has no hunk."""
        name = encode(path)
        for found in self._masker.find(name):
            if found.rule != GUESS_RULE and not self._is_allowed(path):
                leak = Leak(self._masker.mask(path), 0, found.rule)
                self._added.append((leak, digest_of(name[found.start : found.end])))

    def found(self) -> list[Leak]:
        """Return one leak for each line with a secret that has no marker and was not just moved."""
        leaks: dict[tuple[str, int], Leak] = {}
        for leak, digest in self._added:
            if digest not in self._removed:
                leaks.setdefault((leak.path, leak.line), leak)
        return list(leaks.values())

    def markers(self) -> list[Marker]:
        """Return the markers that keep a secret out of `found`, and kept none out before."""
        markers = (marker for marker, digest in self._marked if digest not in self._removed)
        return list(dict.fromkeys(markers))

    def _add_lines(self, hunk: Hunk, before: Lines) -> None:
        """Record each secret in the hunk's added lines as a leak or, if it is marked, a marker."""
        lines = before + hunk.added
        data = b"\n".join(lines)
        markers = HunkMarkers(hunk, before)
        covered = 0
        for secret in self._secrets_in(before, hunk.added):
            rule, start, end = secret.detection
            if (
                rule == GUESS_RULE
                or end <= covered
                or _is_checksum(hunk.path, rule, data[start:end])
            ):
                continue
            covered = end
            leak = Leak(self._masker.mask(hunk.path), hunk.line + secret.line, rule)
            marked_line = markers.marked_line(secret.line, secret.last_line)
            # No marker excuses one of the user's real secrets.
            if marked_line is None or self._masker.contains_known_value(data[start:end]):
                self._added.append((leak, secret.digest))
                continue
            old_line = markers.old_line(marked_line, secret.prefix)
            if old_line is None or not self._has_secret(before, old_line):
                digest = markers.digest(marked_line)
                marker = Marker(leak, digest, is_new=old_line is None, path=hunk.path)
                self._marked.append((marker, secret.digest))

    def _has_secret(self, before: Lines, line: bytes) -> bool:
        return any(
            found.detection.rule != GUESS_RULE for found in self._secrets_in(before, (line,))
        )

    def _secrets_in(self, before: Lines, lines: Lines) -> Iterator[_Secret]:
        """Yield the secrets that end in `lines`. The lines `before` are only context."""
        data = b"\n".join(before + lines)
        line, position = -len(before), 0
        for found in self._masker.find(data):
            line += data.count(b"\n", position, found.start)
            position = found.start
            last_line = line + data.count(b"\n", found.start, found.end)
            if last_line >= 0:
                prefix = data[max(found.start - 200, 0) : found.start].rpartition(b"\n")[2]
                digest = digest_of(data[found.start : found.end])
                yield _Secret(found, digest, line, last_line, prefix)

    def _lines_before(self, hunk: Hunk) -> Lines:
        """Return the lines before a hunk, which may name a value at its start.

        For a one-word file that is named for a secret, return a made-up line that says so.
        """
        previous = self._previous
        next_line = previous.line + len(previous.added)
        if previous.added and (hunk.path, hunk.line) == (previous.path, next_line):
            return self._last_lines  # a long hunk comes in parts
        # Git numbers a hunk that only removes by the line before it.
        count = hunk.line - 1 if hunk.added else hunk.line
        if count < 1:
            lines = hunk.added or hunk.removed
            is_one_word = len(lines) == 1 and re.fullmatch(_ONE_WORD, lines[0])
            if is_one_word and is_secret_file(hunk.path):
                return (b"secret:",)
            return ()
        first_lines = b"\n".join(hunk.added[:LINES_BEFORE] + hunk.removed[:LINES_BEFORE])
        if not literals.has_random_literal(readable(first_lines)):
            return ()
        if self._cached_file[0] != hunk.path:
            self._cached_file = hunk.path, self._read_new(hunk.path).split(b"\n")
        return tuple(self._cached_file[1][max(count - LINES_BEFORE, 0) : count])

    def _is_allowed(self, path: str) -> bool:
        return self._allowed is not None and self._allowed(path)


def _is_checksum(path: str, rule: str, value: bytes) -> bool:
    """Whether a value is a hash or an id in a lock or project file.

    Such a file has one for each of its parts, even for a part named `OneTimePassword`.
    """
    return (
        rule == NAMED_RULE and is_hex(value.decode("latin-1")) and bool(re.search(_LOCK_FILE, path))
    )
