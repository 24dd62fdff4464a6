"""Find the comments that allow a secret in a diff, and tell new ones from old ones."""

from collections.abc import Sequence

from agentkit.core.changes import Hunk
from agentkit.core.escapes import readable

MARKER = "agentkit: allow-secret"
MARKERS = (MARKER, "pragma: allowlist secret", "gitleaks:allow")


class HunkMarkers:
    """The markers in and just before a hunk. Lines are counted from the hunk's first."""

    def __init__(self, hunk: Hunk, before: Sequence[bytes]) -> None:
        self._hunk = hunk
        self._before = before
        self._digests: dict[int, str | None] = {}
        self._old_lines: dict[int, bytes | None] = {}
        self._removed: list[bytes] | None = None

    def line_for(self, first: int, last: int) -> int | None:
        """The line whose marker covers a secret on these lines."""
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
        return self._digests[line] or ""

    def old_line(self, line: int, lead: bytes) -> bytes | None:
        """What a marked line was before the diff. None if the diff adds the marker.

        `lead` is the text before the secret on that line.
        """
        if line < 0:
            return self._before[line]
        if line not in self._old_lines:
            self._old_lines[line] = self._take_removed_line(lead)
        return self._old_lines[line]

    def _take_removed_line(self, lead: bytes) -> bytes | None:
        """A removed line with a marker that begins as the new one does."""
        if self._removed is None:
            self._removed = list(filter(marker_digest, self._hunk.removed))
        start = _squeezed(lead)
        for old in self._removed:
            is_alike = start in _squeezed(old) if start else old.lstrip()[:1].isalnum()
            if is_alike:
                self._removed.remove(old)
                return old
        return None


def marker_digest(line: bytes) -> str | None:
    """Identify a line that has a marker, however it is indented. None for any other line."""
    text = readable(line)
    if not any(marker.encode() in text for marker in MARKERS):
        return None
    return digest_of(line).hex()


def digest_of(text: bytes) -> bytes:
    """The same for text that has only been indented or escaped differently."""
    import hashlib  # a commit without secrets should not wait for OpenSSL to load

    return hashlib.sha256(_squeezed(text)).digest()


def _squeezed(text: bytes) -> bytes:
    return b"".join(readable(text).split())
