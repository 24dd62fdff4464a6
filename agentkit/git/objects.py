"""Read and write single objects through long-running git processes."""

import os
import re
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Literal

from agentkit.git.batch import Batch
from agentkit.git.command import Git, GitError

Kind = Literal["blob", "tree", "commit"]
Listing = Mapping[bytes, tuple[bytes, bytes]]
"""A tree's entries: each name's mode and binary id. A folder's name ends in a slash.

With the slash, the names sort in git's order.
"""

FOLDER = b"40000"
_MODES = {mode: mode for mode in (FOLDER, b"100644", b"100755", b"120000", b"160000")}
_OBJECT_HEADER = re.compile(rb"([0-9a-f]{40,64}) (?:blob|tree|commit|tag) (\d+)")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MAX_CACHED_ENTRIES = 50_000
_MAX_CACHED_COMMITS = 1000


class Objects:
    """A repository's object database. It is thread-safe, and caches parsed trees."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._reader = Batch(git, "cat-file", "--batch-command")
        self._writers: dict[Kind, _Writer] = {}
        self._listings: OrderedDict[str, Listing] = OrderedDict()
        """The parsed trees. The one that was used last is at the end."""
        self._trees_of_commits: dict[str, str] = {}
        self._cached_entries = 0
        self._lock = threading.Lock()

    def close(self) -> None:
        """Stop the long-running git processes. A later request starts them again."""
        self._reader.stop()
        for writer in list(self._writers.values()):
            writer.close()

    def resolve(self, name: str) -> str | None:
        """Return the object id that a revision has now, or None if it does not exist."""
        found = self._request(b"info", name)
        return found[0] if found else None

    def require(self, name: str) -> str:
        """Like `resolve`, but raise `GitError` if the revision does not exist."""
        if found := self.resolve(name):
            return found
        raise _missing(name)

    def read(self, name: str) -> bytes:
        """Return an object's content. Raise `GitError` if it does not exist."""
        if found := self._request(b"contents", name):
            return found[1]
        raise _missing(name)

    def write(self, kind: Kind, content: bytes) -> str:
        """Store an object without applying any filter, and return its id."""
        with self._lock:
            if kind not in self._writers:
                self._writers[kind] = _Writer(self._git, kind)
        return self._writers[kind].write(content)

    def tree_of(self, name: str) -> str:
        """Return the id of a commit's tree. Given a tree, return that tree's id."""
        if name in self._listings:
            return name
        tree = self._trees_of_commits.get(name) or self.require(f"{name}^{{tree}}")
        if _FULL_ID.fullmatch(name):
            if len(self._trees_of_commits) >= _MAX_CACHED_COMMITS:
                self._trees_of_commits = {}
            self._trees_of_commits[name] = tree
        return tree

    def listing(self, tree: str | None) -> Listing:
        """Return the entries of the tree with this full id. None is an empty tree."""
        if tree is None:
            return {}
        listing = self._listings.get(tree)
        if listing is None:
            listing = _parse_tree(self.read(tree), len(tree) // 2)
        self._cache(tree, listing)
        return listing

    def write_tree(self, listing: Listing) -> str:
        """Store a listing as a tree, and return its id."""
        entries = (
            b"%s %s\0%s" % (mode, name.removesuffix(b"/"), id_)
            for name, (mode, id_) in sorted(listing.items())
        )
        tree = self.write("tree", b"".join(entries))
        self._cache(tree, listing)
        return tree

    def _cache(self, tree: str, listing: Listing) -> None:
        with self._lock:
            if tree not in self._listings:
                self._listings[tree] = listing
                self._cached_entries += len(listing) + 1
            self._listings.move_to_end(tree)
            while self._cached_entries > _MAX_CACHED_ENTRIES and len(self._listings) > 1:
                _, oldest = self._listings.popitem(last=False)
                self._cached_entries -= len(oldest) + 1

    def _request(self, command: bytes, name: str) -> tuple[str, bytes] | None:
        """Send `cat-file` a command. Return the object's id and content, or None."""
        if not name or any(mark in name for mark in "\0\r\n"):
            return None
        with self._reader.session() as git:
            git.send(b"%s %s\n" % (command, os.fsencode(name)))
            header = _OBJECT_HEADER.fullmatch(git.read_line())
            if header is None:
                return None
            content = b""
            if command == b"contents":
                content = git.read(int(header[2]) + 1)[:-1]
            return header[1].decode(), content


class _Writer:
    """Writes objects of one kind through `hash-object --stdin-paths`.

    Git takes the content from a path. A nameless temporary file leaves nothing behind after a
    crash.
    """

    def __init__(self, git: Git, kind: Kind) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the writer)
        weakref.finalize(self, self._file.close)
        command = ("hash-object", "-w", "-t", kind, "--no-filters", "--stdin-paths")
        self._batch = Batch(git, *command, pass_fds=(self._file.fileno(),))

    def write(self, content: bytes) -> str:
        descriptor = self._file.fileno()
        with self._batch.session() as git:
            written = 0
            while written < len(content):
                written += os.pwrite(descriptor, content[written:], written)
            os.ftruncate(descriptor, written)
            os.lseek(descriptor, 0, os.SEEK_SET)  # on macOS, git shares our position
            git.send(b"/dev/fd/%d\n" % descriptor)
            return git.read_line().decode()

    def close(self) -> None:
        self._batch.stop()


def _parse_tree(content: bytes, id_size: int) -> Listing:
    listing = {}
    for written, name, id_ in re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % id_size, content):
        mode = _MODES.get(written) or _canonical_mode(int(written, 8))
        if mode is FOLDER:
            name += b"/"
        listing[name] = mode, id_
    return listing


def _canonical_mode(mode: int) -> bytes:
    """Normalize a mode as git does. Early tools wrote modes such as 040000 and 100664."""
    if mode >> 12 == 0o10:
        return b"100755" if mode & 0o100 else b"100644"
    return {0o04: FOLDER, 0o12: b"120000"}.get(mode >> 12, b"160000")


def _missing(name: str) -> GitError:
    return GitError("git-failed", f"git cat-file failed: there is no object {name}")
