"""git-crypt: which files of a tree it covers, and encrypting, decrypting and merging them."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.git import conversions, crypt_keys, listings
from agentkit.git.command import Git, Reply, terminated
from agentkit.git.objects import Objects

HEADER = b"\0GITCRYPT\0"
"""How an encrypted blob starts."""

Covered = Mapping[str, str]
"""The name of git-crypt's filter for each path that has one."""


class Crypt:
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
        self._latest: tuple[str | None, Covered] = (None, {})
        self.covered = lru_cache(maxsize=32)(self._covered)
        self.plaintext = lru_cache(maxsize=4096)(self._plaintext)

    def require_program(self) -> None:
        """Refuse to start in an unlocked repository where git-crypt does not run."""
        for name in self.keys:
            reply = self._run(name, "clean", b"", ok=None)
            if reply.code:
                message = f"this repository needs git-crypt, which fails: {reply.error[-200:]}"
                raise UsageError("no-git-crypt", message, "install git-crypt, and put it on PATH")

    def may_cover(self, tree: str, paths: Iterable[str]) -> bool:
        """A quick test that starts no process. False means that none of the paths is covered."""
        if self.keys:
            return True
        blobs = conversions.attribute_files(self._objects, tree, paths).values()
        rules = [self._objects.read(blob) for blob in blobs]
        if self._local_attributes.is_file():
            rules.append(self._local_attributes.read_bytes())
        return any(b"filter=git-crypt" in text for text in rules)

    def covered_in_checkout(self, paths: Iterable[str]) -> Covered:
        """Those paths that the attributes in the user's checkout cover, tracked or not."""
        return _ask_for_filters(self._git, list(paths)) if self.keys else {}

    def _covered(self, tree: str) -> Covered:
        """The regular files of a tree that its own attributes tell git-crypt to encrypt.

        Unless attributes changed, only the paths that differ from the last call's tree are read.
        """
        previous, known = self._latest
        changed = self._changed_paths(previous, tree)
        if previous and any(map(conversions.is_attributes_file, changed)):
            changed, known = self._changed_paths(None, tree), {}
        covered = {path: name for path, name in known.items() if path not in changed}
        files = list(conversions.regular_files(self._objects, tree, changed))
        if files:
            rules = conversions.attribute_files(self._objects, tree, files)
            with tempfile.TemporaryDirectory() as scratch:
                git = conversions.with_index_of(self._git, Path(scratch, "index"), rules)
                covered |= _ask_for_filters(git, files, "--cached")
        self._latest = (tree, covered)
        return covered

    def _changed_paths(self, old: str | None, new: str) -> set[str]:
        paths = (os.fsdecode(path) for path, _, _ in listings.differences(self._objects, old, new))
        return {path for path in paths if not path.startswith(f"{layout.ENVELOPES}/")}

    def is_encrypted(self, blob: str) -> bool:
        return self._objects.read(blob).startswith(HEADER)

    def _plaintext(self, blob: str) -> tuple[str, bytes] | None:
        """The filter and the plaintext of a blob. None if it is damaged or no key opens it."""
        return self._decrypt(self._objects.read(blob))

    def _decrypt(self, content: bytes) -> tuple[str, bytes] | None:
        if content.startswith(HEADER):
            for name in self.keys:
                reply = self._run(name, "smudge", content, ok=None)
                if not reply.code:
                    return name, reply.out
        return None

    def edit(self, content: bytes, change: Callable[[bytes], bytes | None]) -> bytes | None:
        """Apply `change` to a blob's content, or to its plaintext if it is encrypted."""
        opened = self._decrypt(content)
        if opened is None:
            return change(content)
        name, plaintext = opened
        changed = change(plaintext)
        return changed and self._run(name, "clean", changed, ok=(0,)).out

    def store(self, name: str, plaintext: bytes) -> str:
        """Encrypt with the key of a filter, and return the new blob's id."""
        return self._objects.write("blob", self._run(name, "clean", plaintext, ok=(0,)).out)

    def merge(self, path: str, ours: str, base: str, theirs: str) -> tuple[str, bool] | None:
        """Merge the plaintext of three commits' versions of an encrypted text file.

        Returns the encrypted blob and whether it has conflict markers, or None for other files.
        """
        if not self.keys:
            return None
        sides = [self._version(commit, path) for commit in (ours, base, theirs)]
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

    def _version(self, commit: str, path: str) -> tuple[str, bytes] | None:
        found = conversions.regular_files(self._objects, self._objects.tree_of(commit), [path])
        return self.plaintext(found[path]) if found else None

    def _run(self, name: str, step: str, content: bytes, ok: tuple[int, ...] | None) -> Reply:
        """Run a filter's command as git would, through the shell."""
        command = self._commands[f"filter.{name}.{step}"]
        git = self._git.configured(f"alias.agentkit-crypt=!{command}")
        return git("agentkit-crypt", stdin=content, ok=ok)


def _ask_for_filters(git: Git, paths: list[str], *options: str) -> Covered:
    fields = git("check-attr", *options, "-z", "--stdin", "filter", stdin=terminated(paths)).fields
    filters = zip(fields[::3], fields[2::3], strict=True)
    return {path: name for path, name in filters if crypt_keys.is_filter(name)}
