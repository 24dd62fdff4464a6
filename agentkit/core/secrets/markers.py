"""Find the comments that allow a secret in a diff, and tell new ones from old ones."""

from collections.abc import Sequence

from agentkit.core.changes import Hunk
from agentkit.core.escapes import readable

MARKER = "agentkit: allow-secret"
MARKERS = (MARKER, "pragma: allowlist secret", "gitleaks:allow")


class HunkMarkers:
    """The markers in and just before a hunk.

    Line 0 is the hunk's first added line. Negative numbers are the lines of `before`.
    """

    def __init__(self, hunk: Hunk, before: Sequence[bytes]) -> None:
        self._hunk = hunk
        self._before = before
        self._digests: dict[int, str | None] = {}
        self._old_lines: dict[int, bytes | None] = {}
        self._removed: list[bytes] | None = None

    def marked_line(self, first: int, last: int) -> int | None:
        """Return the line whose marker covers a secret on these lines, or None."""
        if last > first:  # a private key's own lines have no room for a comment
            first = max(first - 1, -len(self._before))
        for line in range(first, last + 1):
            if line not in self._digests:
                text = self._hunk.added[line] if line >= 0 else self._before[line]
                self._digests[line] = marker_digest(text)
            if self._digests[line]:
                return line
        return None

    def digest(self, line: int) -> str:
        """Return the digest of a line that `marked_line` has returned."""
        return self._digests[line] or ""

    def old_line(self, line: int, prefix: bytes) -> bytes | None:
        """Return what a marked line was before the diff, or None if the diff adds the marker.

        `prefix` is the text before the secret on that line.
        """
        if line < 0:
            return self._before[line]
        if line not in self._old_lines:
            self._old_lines[line] = self._take_removed_line(prefix)
        return self._old_lines[line]

    def _take_removed_line(self, prefix: bytes) -> bytes | None:
        """Return a removed line with a marker that begins as the new line does, each only once."""
        if self._removed is None:
            self._removed = list(filter(marker_digest, self._hunk.removed))
        start = _without_whitespace(prefix)
        for old in self._removed:
            is_alike = start in _without_whitespace(old) if start else old.lstrip()[:1].isalnum()
            if is_alike:
                self._removed.remove(old)
                return old
        return None


def marker_digest(line: bytes) -> str | None:
    """Return a digest of a line that has a marker, or None for any other line."""
    text = readable(line)
    if not any(marker.encode() in text for marker in MARKERS):
        return None
    return digest_of(line).hex()


def digest_of(text: bytes) -> bytes:
    """Return a digest of the text that ignores whitespace and escapes."""
    import hashlib  # a commit without secrets should not wait for OpenSSL to load

    return hashlib.sha256(_without_whitespace(text)).digest()


def _without_whitespace(text: bytes) -> bytes:
    return b"".join(readable(text).split())
