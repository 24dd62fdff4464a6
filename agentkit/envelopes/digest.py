"""Compute the two digests that tie a result to its change, as docs/envelopes.md defines them.

`lines` does not see modes, whether a file ends in a newline, or where in its file a line is. So on
a new parent, `verify` cannot tell a moved line from a rebase.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from agentkit.core.changes import Change, Hunk
from agentkit.envelopes.model import Digests

_DELETED = b"000000 0"


class _LineHashes:
    """The running hashes of one file's removed lines and added lines."""

    def __init__(self) -> None:
        self.removed = hashlib.sha256()
        self.added = hashlib.sha256()

    def hexdigests(self) -> bytes:
        return f"{self.removed.hexdigest()} {self.added.hexdigest()}".encode()


class ChangeDigest:
    """Hashes a diff hunk by hunk, without keeping its text. Add each file's hunks in order."""

    def __init__(self) -> None:
        self._hashes: defaultdict[bytes, _LineHashes] = defaultdict(_LineHashes)

    def add(self, hunk: Hunk) -> None:
        hashes = self._hashes[_path_bytes(hunk.path)]
        if hunk.removed:
            hashes.removed.update(b"\n".join(hunk.removed) + b"\n")
        if hunk.added:
            hashes.added.update(b"\n".join(hunk.added) + b"\n")

    def finish(self, changes: Iterable[Change]) -> Digests:
        """Return the digests of `changes` and of the hunks that were added."""
        tree: dict[bytes, bytes] = {}
        for change in changes:
            if change.status == "R" and change.source is not None:
                tree.setdefault(_path_bytes(change.source), _DELETED)
            if change.status == "D":
                tree[_path_bytes(change.path)] = _DELETED
            else:
                tree[_path_bytes(change.path)] = f"{change.mode} {change.blob}".encode()
        # Every changed path is listed, so that a new empty file shows in `lines` too.
        lines = {path: self._hashes[path].hexdigests() for path in {*tree, *self._hashes}}
        return Digests(tree=_hash_listing(tree), lines=_hash_listing(lines))


def _hash_listing(by_path: dict[bytes, bytes]) -> str:
    listing = b"".join(b"%s %s\0" % (by_path[path], path) for path in sorted(by_path))
    return hashlib.sha256(listing).hexdigest()


def _path_bytes(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")
