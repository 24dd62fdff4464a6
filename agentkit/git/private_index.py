"""Add a worktree's files to a private index, and drop changes that only git's conversions made."""

import os
import re
from collections.abc import Iterable

from agentkit.git import conversions, diffs, trees
from agentkit.git.command import Git, GitError, nul_terminated
from agentkit.git.repository import Repository


def add(git: Git, paths: list[str]) -> list[str]:
    """Add files to the index, and return those that git refuses. The others are still added."""
    if not paths:
        return []
    try:
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        reply = git("update-index", *options, stdin=nul_terminated(paths))
    except GitError as error:
        if error.code != "git-failed":
            raise
        half = len(paths) // 2
        if half:  # git stops at the first bad file, so bisect to find it
            return add(git, paths[:half]) + add(git, paths[half:])
        _add_unconverted(git, paths[0])
        return paths
    return re.findall(r"^Ignoring path (.+)", reply.error, re.MULTILINE)


def remove(git: Git, paths: list[str]) -> None:
    """Remove paths from the index, even if their files exist."""
    if paths:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_terminated(paths))


def _add_unconverted(git: Git, path: str) -> None:
    """Add a refused file's raw bytes, unless it has a filter that may be meant to encrypt it."""
    file = git.cwd / path
    if not os.access(file, os.R_OK) or not file.is_file():
        return
    filter_name = git("check-attr", "-z", "filter", "--", path).fields[-1]
    if filter_name in ("unspecified", "unset", "lfs"):
        mode = "100755" if file.stat().st_mode & 0o100 else "100644"
        blob = git("hash-object", "-w", "--no-filters", "--", path).text
        git("update-index", "--add", "--replace", "--cacheinfo", f"{mode},{blob},{path}")


def without_false_changes(
    repo: Repository, git: Git, tree: str, base: str, later: Iterable[str | None]
) -> str:
    """Return `tree`, which was read from the worktree of `git`, with only its real changes.

    A file that is untouched since `base`, or since one of the `later` snapshots, keeps the blob
    that it has there. `conversions.py` explains how a false change arises.
    """
    tree = _restore_untouched(repo, git, tree, base, is_base=True)
    for snapshot in later:
        if snapshot and repo.objects.resolve(snapshot):
            tree = _restore_untouched(repo, git, tree, snapshot, is_base=False)
    return tree


def _restore_untouched(repo: Repository, git: Git, tree: str, source: str, *, is_base: bool) -> str:
    """Return `tree` with the blobs of `source` for the files that nobody has edited since."""
    changes = diffs.changes(repo, source, tree, renames=False)
    modified = {change.path: change for change in changes if change.status == "M"}
    source_tree = trees.tree_of(repo, source)
    source_blobs = conversions.regular_files(repo.objects, source_tree, modified)
    attributes = None
    if any(conversions.is_attributes_file(change.path) for change in changes):
        if not is_base:
            return tree  # the worker's own files follow its new attributes
        attributes = conversions.attribute_files(repo.objects, source_tree, source_blobs)
    elif not _has_smudge_filter(repo):
        # A file that git stored byte for byte was not converted, so its change is real.
        source_blobs = {
            path: blob
            for path, blob in source_blobs.items()
            if not conversions.has_bytes_of(git.cwd / path, modified[path].blob)
        }
    untouched = conversions.untouched_paths(git, source_blobs, attributes)
    entries = {path: trees.TreeEntry(modified[path].mode, source_blobs[path]) for path in untouched}
    if not entries:
        return tree
    return trees.with_files(repo, tree, entries)


def _has_smudge_filter(repo: Repository) -> bool:
    """Whether a filter may change a file at checkout without changing it back at `git add`."""
    pattern = re.compile(r"filter\.(?!lfs\.|git-crypt).+\.(smudge|process)")
    return any(map(pattern.fullmatch, repo.config))
