"""Tell real edits from differences that come only from git's own conversions.

Git converts a file when it checks it out and again when it adds it: line endings, `ident`,
encodings and filters. The two do not always cancel out. A blob with CRLF under `text eol=lf` is
reported as modified although nobody touched its file. Here a file counts as untouched if it has the
bytes that a checkout of the blob writes, or the bytes of the blob itself.
"""

import filecmp
import hashlib
import os
import posixpath
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from agentkit.git import listings
from agentkit.git.command import Git, nul_terminated
from agentkit.git.objects import Objects

ATTRIBUTES = ".gitattributes"

Blobs = Mapping[str, str]
"""Blob ids by path."""


def is_attributes_file(path: str) -> bool:
    return posixpath.basename(path) == ATTRIBUTES


def attribute_files(objects: Objects, tree: str, paths: Iterable[str]) -> dict[str, str]:
    """Return the .gitattributes files of a tree that can apply to these paths, as `Blobs`."""
    folders = {""}
    for path in paths:
        folder = posixpath.dirname(path)
        while folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return regular_files(objects, tree, [posixpath.join(name, ATTRIBUTES) for name in folders])


def regular_files(objects: Objects, tree: str, paths: Iterable[str]) -> dict[str, str]:
    """Return the blob id of each of these paths that is a regular file in the tree."""
    found = {}
    for path in paths:
        item = listings.file_at(objects, tree, os.fsencode(path))
        if item and item[0].startswith(b"100"):
            found[path] = item[1].hex()
    return found


def with_new_index(git: Git, index: Path, blobs: Blobs) -> Git:
    """Write a new index that has only these files, and return a git that uses it."""
    git = git.configured("core.sparseCheckout=false", "core.splitIndex=false").with_index(index)
    entries = [f"100644 {blob}\t{path}" for path, blob in blobs.items()]
    git("update-index", "-z", "--index-info", stdin=nul_terminated(entries))
    return git


def has_bytes_of(file: Path, blob: str) -> bool:
    """Whether a file has exactly the bytes of a blob, with no conversion."""
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return False
    digest = hashlib.sha1() if len(blob) == 40 else hashlib.sha256()
    with file.open("rb") as content:
        digest.update(b"blob %d\0" % os.fstat(content.fileno()).st_size)
        return hashlib.file_digest(content, lambda: digest).hexdigest() == blob


def untouched_paths(git: Git, blobs: Blobs, attributes: Blobs | None = None) -> set[str]:
    """Return the paths whose files in the worktree of `git` match a checkout of their blobs.

    `attributes` are .gitattributes files to use instead of those in the worktree.
    """
    same = {path for path, blob in blobs.items() if has_bytes_of(git.cwd / path, blob)}
    rest = {path: blob for path, blob in blobs.items() if path not in same}
    if not rest:
        return same
    with tempfile.TemporaryDirectory() as scratch:
        copies = Path(scratch, "files")
        copies.mkdir()
        writer = with_new_index(git, Path(scratch, "index"), {**(attributes or {}), **rest})
        if attributes is not None:
            # With an empty folder as its worktree, git reads attributes from the index.
            writer = writer._replace(options=(*writer.options, f"--work-tree={copies}"))
        options = (f"--prefix={copies}/", "-z", "--stdin")
        writer("checkout-index", *options, stdin=nul_terminated(list(rest)), ok=None)
        return same | {path for path in rest if _are_equal(git.cwd / path, copies / path)}


def falsely_modified(git: Git, paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that `git status` reports as modified although they are untouched."""
    wanted = set(paths)
    if not wanted:
        return set()
    suspects = {}
    options = ("--porcelain=v2", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
    for field in git("status", *options, ok=None).fields:
        if field.startswith("1 .M "):
            _, _, _, _, staged_mode, mode, _, blob, path = field.split(" ", 8)
            if path in wanted and mode == staged_mode and mode.startswith("100"):
                suspects[path] = blob
    return untouched_paths(git, suspects)


def _are_equal(one: Path, other: Path) -> bool:
    try:
        return not one.is_symlink() and filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
