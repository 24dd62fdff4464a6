"""Single objects, read and written by git, without a process for each."""

import os
import re
import tempfile
import threading
import weakref
from collections.abc import Mapping
from typing import Literal

from agentkit.git.batch import Batch
from agentkit.git.command import Git, GitError

Kind = Literal["blob", "tree", "commit"]
Listing = Mapping[bytes, tuple[bytes, bytes]]
"""A tree: each name's mode and binary id. A folder's name ends in a slash, as git sorts it."""

FOLDER = b"40000"
_MODES = {mode: mode for mode in (FOLDER, b"100644", b"100755", b"120000", b"160000")}
_FOUND = re.compile(rb"([0-9a-f]{40,64}) (?:blob|tree|commit|tag) (\d+)")
_MOST_ENTRIES_KEPT = 50_000


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._reader = Batch(git, "cat-file", "--batch-command")
        self._writers: dict[Kind, _Writer] = {}
        self._listings: dict[str, Listing] = {}
        self._entries_kept = 0
        self._lock = threading.Lock()

    def resolve(self, name: str) -> str | None:
        """The id that a revision has just now."""
        found = self._ask(b"info", name)
        return found and found[0]

    def require(self, name: str) -> str:
        if found := self.resolve(name):
            return found
        raise _missing(name)

    def read(self, name: str) -> bytes:
        if found := self._ask(b"contents", name):
            return found[1]
        raise _missing(name)

    def write(self, kind: Kind, content: bytes) -> str:
        with self._lock:
            if kind not in self._writers:
                self._writers[kind] = _Writer(self._git, kind)
        return self._writers[kind].write(content)

    def tree_of(self, name: str) -> str:
        """The tree that a commit or a tree stands for."""
        return name if name in self._listings else self.require(f"{name}^{{tree}}")

    def listing(self, tree: str | None) -> Listing:
        """By a tree's full id. None is a folder that does not exist."""
        if tree is None:
            return {}
        if (listing := self._listings.get(tree)) is None:
            listing = _parsed(self.read(tree), len(tree) // 2)
            self._keep(tree, listing)
        return listing

    def write_tree(self, listing: Listing) -> str:
        entries = (
            b"%s %s\0%s" % (mode, name.removesuffix(b"/"), id_)
            for name, (mode, id_) in sorted(listing.items())
        )
        tree = self.write("tree", b"".join(entries))
        self._keep(tree, listing)
        return tree

    def _keep(self, tree: str, listing: Listing) -> None:
        with self._lock:
            self._entries_kept += len(listing) + 1
            if self._entries_kept > _MOST_ENTRIES_KEPT:
                self._listings, self._entries_kept = {}, len(listing)
            self._listings[tree] = listing

    def _ask(self, question: bytes, name: str) -> tuple[str, bytes] | None:
        if not name or any(mark in name for mark in "\0\r\n"):
            return None
        with self._reader.session() as git:
            git.send(b"%s %s\n" % (question, os.fsencode(name)))
            if not (found := _FOUND.fullmatch(git.read_line())):
                return None
            content = git.read(int(found[2]) + 1)[:-1] if question == b"contents" else b""
            return found[1].decode(), content


class _Writer:
    """Git takes the content from a path. That of a file with no name leaves nothing to tidy up."""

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


def _parsed(content: bytes, id_size: int) -> Listing:
    listing = {}
    for written, name, id_ in re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % id_size, content):
        mode = _MODES.get(written) or _usual_mode(int(written, 8))
        listing[name + b"/" if mode is FOLDER else name] = mode, id_
    return listing


def _usual_mode(mode: int) -> bytes:
    """As git reads the 040000 and 100664 that early tools wrote."""
    if mode >> 12 == 0o10:
        return b"100755" if mode & 0o100 else b"100644"
    return {0o04: FOLDER, 0o12: b"120000"}.get(mode >> 12, b"160000")


def _missing(name: str) -> GitError:
    return GitError("git-failed", f"git cat-file failed: there is no object {name}")
