"""A frozen copy of the repository's objects and refs, for workers that must not see later work.

A private git dir usually borrows the user's objects, where `git fsck` would find the snapshots of
other workers. The copy is made of hard links, so it takes no space, and outlasts a `git gc`.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.files import private_folder, remove_tree, write_atomically
from agentkit.git.repository import Repository

_COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
_UNLANDED_WORK = b" refs/heads/agentkit/"
_ALTERNATES = "info/alternates"


def list_refs(repo: Repository) -> bytes:
    """Return a line for each ref that a worker gets: its object, its name and any symref target."""
    return repo.git(
        "for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_COPIED_REFS
    ).out


class FrozenRepository(NamedTuple):
    folder: Path

    @property
    def objects(self) -> Path:
        return self.folder / "objects"

    def refs(self) -> bytes:
        """Return `list_refs` as it was, without the branches of work that had not landed."""
        return (self.folder / "refs").read_bytes()

    def create_if_missing(self, repo: Repository) -> None:
        """The refs are read first and written last, so a copy that has them is whole."""
        if (self.folder / "refs").exists():
            return
        refs = [line for line in list_refs(repo).splitlines(True) if _UNLANDED_WORK not in line]
        remove_tree(self.folder)
        source = repo.common / "objects"
        _link_objects(source, private_folder(self.objects))
        with suppress(FileNotFoundError):
            lines = os.fsdecode((source / _ALTERNATES).read_bytes()).splitlines()
            absolute = "".join(f"{_from_folder(source, line)}\n" for line in lines)
            write_atomically(self.objects / _ALTERNATES, os.fsencode(absolute))
        write_atomically(self.folder / "refs", b"".join(refs))

    def delete(self) -> None:
        (self.folder / "refs").unlink(missing_ok=True)
        remove_tree(self.folder)


def _link_objects(source: Path, copy: Path) -> None:
    """Packs come last, because a `git gc` that runs meanwhile moves objects into them."""
    for folder, subfolders, names in os.walk(source, followlinks=True):
        subfolders.sort(key=lambda name: name == "pack")
        into = os.path.join(copy, os.path.relpath(folder, source))
        os.makedirs(into, exist_ok=True)
        for name in names:
            try:
                os.link(f"{folder}/{name}", f"{into}/{name}")
            except FileNotFoundError:
                continue
            except OSError:  # it is another user's, or on another file system
                os.symlink(f"{folder}/{name}", f"{into}/{name}")


def _from_folder(objects: Path, alternate: str) -> str:
    """Return a line of `info/alternates` with an absolute path."""
    is_plain_path = alternate and not alternate.startswith(("#", '"'))
    return os.path.join(objects, alternate) if is_plain_path else alternate
