"""Read the uncommitted and untracked files of the user's checkout, without writing its index."""

import os
import stat
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from agentkit.git import conversions, diffs, listings, private_index, sealing, trees
from agentkit.git.command import Git
from agentkit.git.repository import Repository
from agentkit.git.trees import TreeEntry

LARGEST_FILE = 10_000_000
"""In bytes. Larger files are not backed up."""
_MAX_LOOSE_OBJECTS = 200

Stamp = tuple[int, int, int]
"""A file's size, and the times at which its content and its inode last changed."""


class Uncommitted(NamedTuple):
    """The files in which the checkout differs from HEAD."""

    files: dict[str, TreeEntry]
    staged: dict[str, TreeEntry]
    """Staged versions that differ from the file on disk."""
    stamps: dict[str, Stamp | None]
    """The stamp of every path in this record, taken before the file was read."""
    skipped: list[str]
    """Files that are too large, unreadable, or would expose what git-crypt encrypts."""


def read(repo: Repository) -> Uncommitted:
    """Scan the checkout once, and store what differs from HEAD as blobs."""
    paths = []
    committed = {}  # the entry in HEAD
    staged = {}  # the entry in the index, if it differs from both HEAD and the file
    indexed = {}  # the blob in the index, if git reports only the file as modified
    options = ("--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
    for field in repo.git("status", *options).fields:
        if field.startswith("? ") and not field.endswith("/"):  # a folder is another repository
            paths.append(field[2:])
        elif field.startswith("u "):
            paths.append(field.split(" ", 10)[-1])
        elif field.startswith("1 "):
            _, state, _, old_mode, mode, _, old_blob, blob, path = field.split(" ", 8)
            paths.append(path)
            committed[path] = TreeEntry(old_mode, old_blob)
            if state == ".M" and mode.startswith("100"):
                indexed[path] = blob
            elif state[0] in "AMT" and state[1] != ".":
                staged[path] = TreeEntry(mode, blob)

    stamps = {path: stamp(repo, path) for path in paths}
    sizes = {path: found[0] for path, found in stamps.items() if found}
    small = {path for path, size in sizes.items() if size <= LARGEST_FILE}
    suspects = {path: blob for path, blob in indexed.items() if path in small}
    untouched = conversions.untouched_paths(repo.git, suspects)
    files = _without_plaintext(repo, store_files(repo, small - untouched))
    staged = {path: entry for path, entry in staged.items() if files.get(path) != entry}
    missed = sizes.keys() - files.keys() - untouched
    files = {path: entry for path, entry in files.items() if entry != committed.get(path)}
    return Uncommitted(files, staged, stamps, sorted(path for path in missed if stamp(repo, path)))


def stamp(repo: Repository, path: str) -> Stamp | None:
    """Return a path's stamp, or None if it is neither a file nor a symlink."""
    try:
        found = os.lstat(f"{repo.checkout}/{path}")
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode) and not stat.S_ISLNK(found.st_mode):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def store_files(repo: Repository, paths: Iterable[str]) -> dict[str, TreeEntry]:
    """Store these files as `git add` would, through a temporary index. Return their entries."""
    names = sorted(paths)
    if not names:
        return {}
    settings = ["splitIndex=false", "fsmonitor=false", "safecrlf=false", "sparseCheckout=false"]
    if len(names) > _MAX_LOOSE_OBJECTS:
        settings.append("bigFileThreshold=0")  # one pack is much quicker to write
    with trees.scratch(repo) as folder:
        git = repo.git.configured(*(f"core.{setting}" for setting in settings))
        git = git.with_index(folder / "index")
        private_index.add(git, names)
        return index_entries(git)


def index_entries(git: Git) -> dict[str, TreeEntry]:
    """Return every entry in the index of `git`."""
    rows = [field.split("\t", 1) for field in git("ls-files", "-sz").fields]
    return {path: TreeEntry(*summary.split(" ")[:2]) for summary, path in rows}


def write_tree(repo: Repository, files: Mapping[str, TreeEntry]) -> str:
    """Write a tree that has only these files, and return its id."""
    items = {
        os.fsencode(path): (entry.mode.encode(), bytes.fromhex(entry.id))
        for path, entry in files.items()
    }
    return repo.objects.write_tree(listings.edit(repo.objects, None, items))


def _without_plaintext(repo: Repository, files: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
    """Return `files` except those that git-crypt should have encrypted, but did not."""
    head = repo.objects.resolve("HEAD^{tree}")
    if not files or not head or not repo.crypt.may_cover(head, files):
        return files
    tree = trees.with_files(repo, head, files)
    sealed = sealing.seal(repo, head, tree).tree
    exposed = {change.path for change in diffs.changes(repo, tree, sealed, renames=False)}
    return {path: entry for path, entry in files.items() if path not in exposed}
