"""The user's stash, which every worktree shares, and so every worker."""

import os
from collections.abc import Sequence
from contextlib import suppress

from agentkit.git import diffs, listings, trees
from agentkit.git.command import GitError
from agentkit.git.repository import Repository

PINS = "refs/agentkit/stash/"
_EMPTY_BLOBS = ("e69de29bb2d1d643", "473a0f4c3be8a936")
"""How the id of an empty file begins, in SHA-1 and in SHA-256."""


def entries(repo: Repository) -> tuple[str, ...]:
    if not repo.objects.resolve("refs/stash"):
        return ()
    reply = repo.git("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
    return tuple(reply.text.split())


def pin(repo: Repository) -> tuple[str, ...]:
    """Put each entry on a ref, so that it outlives a `git stash pop`."""
    found = entries(repo)
    pinned = repo.refs(PINS) if found else {}
    for entry in found:
        if PINS + entry not in pinned:
            repo.set_ref(PINS + entry, entry)
    return found


def unpin_present(repo: Repository) -> None:
    """Drop the pins of entries that the stash still holds."""
    with suppress(GitError):  # a pin does no harm, and the next run drops it
        if pinned := repo.refs(PINS):
            present = entries(repo)
            repo.delete_refs(ref for ref, entry in pinned.items() if entry in present)


def files(repo: Repository, entry: str) -> dict[str, str]:
    """The blob of each file that an entry changes or adds, but for empty ones: all are alike."""
    changed = {c.path: c.blob for c in diffs.changes(repo, f"{entry}^1", entry, renames=False)}
    if repo.commit(f"{entry}^3"):
        changed |= {path: e.id for path, e in trees.entries(repo, f"{entry}^3").items()}
    return {path: blob for path, blob in changed.items() if not blob.startswith(_EMPTY_BLOBS)}


def is_back_with_user(repo: Repository, entry: str, newer: Sequence[str]) -> bool:
    """Whether an entry that left the stash is in the user's files, or in a `newer` entry."""
    stashed = files(repo, entry)
    paths = [path for path in stashed if stashed[path].strip("0")]
    if not paths:
        return not any(os.path.lexists(repo.checkout / path) for path in stashed)
    found = wanted = 0
    for path in paths:
        versions = [_lines_in(repo, other, path) for other in newer]
        with suppress(OSError):
            versions.append(_lines((repo.checkout / path).read_bytes()))
        added, removed = _changed_lines(repo, entry, path)
        wanted += len(added or removed)
        matches = (added & lines if added else removed - lines for lines in versions if lines)
        found += max(map(len, matches), default=0)
    return 2 * found >= wanted  # the user may have edited it further


def was_taken(repo: Repository, entry: str, path: str, base: str, work: str) -> bool:
    """Whether `work` makes, since `base`, most of the entry's changes to one file."""
    added, removed = _changed_lines(repo, entry, path)
    before, after = _lines_in(repo, base, path), _lines_in(repo, work, path)
    if added:
        return 2 * len(added & (after - before)) > len(added)
    return 2 * len(removed & (before - after)) > len(removed)


def _changed_lines(repo: Repository, entry: str, path: str) -> tuple[set[bytes], set[bytes]]:
    """The lines that an entry adds to a file, and those that it removes."""
    before, after = _lines_in(repo, f"{entry}^1", path), _lines_in(repo, entry, path)
    return after - before, before - after


def _lines_in(repo: Repository, commit: str, path: str) -> set[bytes]:
    """A stash entry keeps its untracked files in its third parent."""
    for source in filter(repo.objects.resolve, (commit, f"{commit}^3")):
        entry = listings.file_at(repo.objects, trees.tree_of(repo, source), os.fsencode(path))
        if entry and entry[0].startswith(b"100"):
            opened = repo.crypt.plaintext(entry[1].hex())
            return _lines(opened[1] if opened else repo.objects.read(entry[1].hex()))
    return set()


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}


def restore_command(entry: str) -> str:
    return f"git stash store -m restored {entry}"
