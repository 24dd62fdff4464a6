"""git-crypt: find the files of a tree that it covers, and encrypt, decrypt and merge them."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.git import conversions, crypt_keys, listings
from agentkit.git.command import Git, Reply, nul_terminated
from agentkit.git.objects import Objects

HEADER = b"\0GITCRYPT\0"
"""The first bytes of every encrypted blob."""

Covered = Mapping[str, str]
"""The name of git-crypt's filter for each path that has one."""


class Crypt:
    """git-crypt for one repository. A file is "covered" if it has git-crypt's filter attribute."""

    def __init__(
        self,
        git: Git,
        objects: Objects,
        common: Path,
        keys: crypt_keys.Keys,
        commands: Mapping[str, str],
    ) -> None:
        self.keys = keys
        """Empty if the repository is locked, or does not use git-crypt."""
        self._git = git
        self._objects = objects
        self._local_attributes = common / "info" / "attributes"
        self._commands = commands
        self._last_covered: tuple[str | None, Covered] = (None, {})
        weak_self = weakref.proxy(self)  # a cycle would keep the git processes of `objects` alive
        self.covered = lru_cache(maxsize=32)(partial(Crypt._covered, weak_self))
        self.plaintext = lru_cache(maxsize=4096)(partial(Crypt._plaintext, weak_self))

    def require_program(self) -> None:
        """Raise `UsageError` if the repository is unlocked, but git-crypt does not run."""
        for name in self.keys:
            reply = self._run_filter(name, "clean", b"", ok=None)
            if reply.code:
                message = (
                    f"this repository needs git-crypt, but running it failed: {reply.error[-200:]}"
                )
                raise UsageError("no-git-crypt", message, "install git-crypt, and put it on PATH")

    def may_cover(self, tree: str, paths: Iterable[str]) -> bool:
        """Whether any of the paths could be covered. This is a quick test, and False is certain."""
        if self.keys:
            return True
        blobs = conversions.attribute_files(self._objects, tree, paths).values()
        rules = [self._objects.read(blob) for blob in blobs]
        if self._local_attributes.is_file():
            rules.append(self._local_attributes.read_bytes())
        return any(b"filter=git-crypt" in text for text in rules)

    def covered_in_checkout(self, paths: Iterable[str]) -> Covered:
        """Return the paths, tracked or not, that the attributes in the user's checkout cover."""
        if not self.keys:
            return {}
        return _query_filters(self._git, list(paths))

    def _covered(self, tree: str) -> Covered:
        """Return the regular files of a tree that the tree's own attributes cover.

        Unless attributes changed, only the paths that differ from the last call's tree are read.
        """
        previous, known = self._last_covered
        changed = self._changed_paths(previous, tree)
        if previous and any(map(conversions.is_attributes_file, changed)):
            changed, known = self._changed_paths(None, tree), {}
        covered = {path: name for path, name in known.items() if path not in changed}
        files = list(conversions.regular_files(self._objects, tree, changed))
        if files:
            rules = conversions.attribute_files(self._objects, tree, files)
            with tempfile.TemporaryDirectory() as scratch:
                git = conversions.with_new_index(self._git, Path(scratch, "index"), rules)
                covered |= _query_filters(git, files, "--cached")
        self._last_covered = (tree, covered)
        return covered

    def _changed_paths(self, old: str | None, new: str) -> set[str]:
        paths = (os.fsdecode(path) for path, _, _ in listings.differences(self._objects, old, new))
        return {path for path in paths if not layout.is_in_envelope_folder(path)}

    def is_encrypted(self, blob: str) -> bool:
        return self._objects.read(blob).startswith(HEADER)

    def _plaintext(self, blob: str) -> tuple[str, bytes] | None:
        """Return a blob's filter name and plaintext, or None if no key decrypts it."""
        return self._decrypt(self._objects.read(blob))

    def _decrypt(self, content: bytes) -> tuple[str, bytes] | None:
        if content.startswith(HEADER):
            for name in self.keys:
                reply = self._run_filter(name, "smudge", content, ok=None)
                if not reply.code:
                    return name, reply.out
        return None

    def store(self, name: str, plaintext: bytes) -> str:
        """Encrypt with the key of the filter `name`, write the blob, and return its id."""
        return self._objects.write("blob", self._run_filter(name, "clean", plaintext, ok=(0,)).out)

    def merge(self, path: str, ours: str, base: str, theirs: str) -> tuple[str, bool] | None:
        """Merge the plaintext of an encrypted text file, as three commits have it.

        Return the encrypted blob and whether it has conflict markers, or None for any other file.
        """
        if not self.keys:
            return None
        sides = [self._plaintext_at(commit, path) for commit in (ours, base, theirs)]
        if sides[0] is None or sides[2] is None:
            return None
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, label) for label in ("target", "base", "task")]
            for file, side in zip(files, sides, strict=True):
                file.write_bytes(side[1] if side else b"")
            labels = [part for file in files for part in ("-L", file.name)]
            reply = self._git("merge-file", "-p", *labels, *map(str, files), ok=None)
        if reply.code > 127:  # not a count of conflicts: the file is binary
            return None
        return self.store(sides[0][0], reply.out), reply.code > 0

    def _plaintext_at(self, commit: str, path: str) -> tuple[str, bytes] | None:
        found = conversions.regular_files(self._objects, self._objects.tree_of(commit), [path])
        if not found:
            return None
        return self.plaintext(found[path])

    def _run_filter(
        self, name: str, step: str, content: bytes, ok: tuple[int, ...] | None
    ) -> Reply:
        """Run a filter's `clean` or `smudge` command as git would, through the shell."""
        command = self._commands[f"filter.{name}.{step}"]
        git = self._git.configured(f"alias.agentkit-crypt=!{command}")
        return git("agentkit-crypt", stdin=content, ok=ok)


def _query_filters(git: Git, paths: list[str], *options: str) -> Covered:
    """Ask git which of the paths have a git-crypt filter."""
    fields = git(
        "check-attr", *options, "-z", "--stdin", "filter", stdin=nul_terminated(paths)
    ).fields
    filters = zip(fields[::3], fields[2::3], strict=True)
    return {path: name for path, name in filters if crypt_keys.is_filter(name)}
