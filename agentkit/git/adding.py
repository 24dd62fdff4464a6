"""Adding a worktree's files to a private index, and undoing what git's conversions invent."""

import os
import re
from collections.abc import Iterable

from agentkit.git import conversions, diffs, trees
from agentkit.git.command import Git, GitError, terminated
from agentkit.git.repository import Repository


def add(git: Git, paths: list[str]) -> list[str]:
    """Add files, and return those that git refuses. One of them does not stop the others."""
    if not paths:
        return []
    try:
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        reply = git("update-index", *options, stdin=terminated(paths))
    except GitError as error:
        if error.code != "git-failed":
            raise
        half = len(paths) // 2
        if half:
            return add(git, paths[:half]) + add(git, paths[half:])
        _add_unconverted(git, paths[0])
        return paths
    return re.findall(r"^Ignoring path (.+)", reply.error, re.MULTILINE)


def remove(git: Git, paths: list[str]) -> None:
    if paths:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(paths))


def _add_unconverted(git: Git, path: str) -> None:
    """Store a refused file's own bytes, unless it has a filter that may be there to encrypt it."""
    file = git.cwd / path
    if not os.access(file, os.R_OK) or not file.is_file():
        return
    name = git("check-attr", "-z", "filter", "--", path).fields[-1]
    if name in ("unspecified", "unset", "lfs"):
        mode = "100755" if file.stat().st_mode & 0o100 else "100644"
        blob = git("hash-object", "-w", "--no-filters", "--", path).text
        git("update-index", "--add", "--replace", "--cacheinfo", f"{mode},{blob},{path}")


def without_false_changes(
    repo: Repository, git: Git, tree: str, base: str, later: Iterable[str | None]
) -> str:
    """Return `tree`, which was read from the worktree of `git`, with real changes only.

    A file that is untouched since `base`, or since one of the `later` snapshots, keeps that blob.
    """
    tree = _with_untouched_files(repo, git, tree, base, is_base=True)
    for snapshot in later:
        if snapshot and repo.objects.resolve(snapshot):
            tree = _with_untouched_files(repo, git, tree, snapshot, is_base=False)
    return tree


def _with_untouched_files(
    repo: Repository, git: Git, tree: str, source: str, *, is_base: bool
) -> str:
    changes = diffs.changes(repo, source, tree, renames=False)
    modified = {change.path: change for change in changes if change.status == "M"}
    source_tree = trees.tree_of(repo, source)
    before = conversions.regular_files(repo.objects, source_tree, modified)
    attributes = None
    if any(conversions.is_attributes_file(change.path) for change in changes):
        if not is_base:
            return tree  # the worker's own files follow its new attributes
        attributes = conversions.attribute_files(repo.objects, source_tree, before)
    elif not _has_smudge_filter(repo):
        # A file that git stored byte for byte was not converted, so its change is real.
        before = {
            path: blob
            for path, blob in before.items()
            if not conversions.has_bytes_of(git.cwd / path, modified[path].blob)
        }
    same = conversions.untouched(git, before, attributes)
    entries = {path: trees.Entry(modified[path].mode, before[path]) for path in same}
    return trees.edited(repo, tree, entries) if entries else tree


def _has_smudge_filter(repo: Repository) -> bool:
    """Whether a filter may change a file at checkout and yet leave it as it is when adding it."""
    pattern = re.compile(r"filter\.(?!lfs\.|git-crypt).+\.(smudge|process)")
    return any(map(pattern.fullmatch, repo.config))
