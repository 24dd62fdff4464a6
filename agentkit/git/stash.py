"""Protect the user's stash. All worktrees share it, so a worker can pop or drop its entries."""

import os
from collections.abc import Sequence
from contextlib import suppress

from agentkit.git import conversions, diffs, trees
from agentkit.git.command import GitError
from agentkit.git.repository import Repository

PINS = "refs/agentkit/stash/"
"""The prefix of the refs that keep stash entries alive."""
_EMPTY_BLOBS = ("e69de29bb2d1d643", "473a0f4c3be8a936")
"""The start of the empty blob's id, in SHA-1 and in SHA-256."""


def entries(repo: Repository) -> tuple[str, ...]:
    """Return the commit of each stash entry, newest first."""
    if not repo.objects.resolve("refs/stash"):
        return ()
    reply = repo.git("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
    return tuple(reply.text.split())


def pin(repo: Repository) -> tuple[str, ...]:
    """Give each entry a ref, so that it outlives a `git stash pop`. Return the entries."""
    found = entries(repo)
    if not found:
        return ()
    pinned = repo.refs(PINS)
    for entry in found:
        if PINS + entry not in pinned:
            repo.set_ref(PINS + entry, entry)
    return found


def unpin_present(repo: Repository) -> None:
    """Delete the refs of the pinned entries that the stash still holds."""
    with suppress(GitError):  # a pin does no harm, and the next run drops it
        if pinned := repo.refs(PINS):
            present = entries(repo)
            repo.delete_refs(ref for ref, entry in pinned.items() if entry in present)


def files(repo: Repository, entry: str) -> dict[str, str]:
    """Return the blob of each file that an entry changes, except empty files, which all match."""
    changed = {c.path: c.blob for c in diffs.changes(repo, f"{entry}^1", entry, renames=False)}
    if repo.commit(f"{entry}^3"):  # the untracked files
        changed |= {path: e.id for path, e in trees.entries(repo, f"{entry}^3").items()}
    return {path: blob for path, blob in changed.items() if not blob.startswith(_EMPTY_BLOBS)}


def is_back_with_user(repo: Repository, entry: str, newer: Sequence[str]) -> bool:
    """Whether an entry that left the stash is now in the user's files, or in a `newer` entry.

    Half of its changed lines are enough, because the user may have edited them further.
    """
    stashed = files(repo, entry)
    paths = [path for path, blob in stashed.items() if blob.strip("0")]  # except deletions
    if not paths:
        return not any(os.path.lexists(repo.checkout / path) for path in stashed)
    found = wanted = 0
    for path in paths:
        versions = [_lines_at(repo, other, path) for other in newer]
        with suppress(OSError):
            versions.append(_line_set((repo.checkout / path).read_bytes()))
        added, removed = _changed_lines(repo, entry, path)
        wanted += len(added or removed)
        if added:
            matches = [added & lines for lines in versions]
        else:
            matches = [removed - lines for lines in versions if lines]
        found += max(map(len, matches), default=0)
    return 2 * found >= wanted


def was_taken(repo: Repository, entry: str, path: str, base: str, work: str) -> bool:
    """Whether the change from `base` to `work` has most of the entry's changes to one file."""
    added, removed = _changed_lines(repo, entry, path)
    before, after = _lines_at(repo, base, path), _lines_at(repo, work, path)
    if added:
        return 2 * len(added & (after - before)) > len(added)
    return 2 * len(removed & (before - after)) > len(removed)


def _changed_lines(repo: Repository, entry: str, path: str) -> tuple[set[bytes], set[bytes]]:
    """Return the lines that an entry adds to a file, and those that it removes."""
    before, after = _lines_at(repo, f"{entry}^1", path), _lines_at(repo, entry, path)
    return after - before, before - after


def _lines_at(repo: Repository, commit: str, path: str) -> set[bytes]:
    """Return a file's lines in a commit, or in its third parent, a stash's untracked files."""
    for source in filter(repo.objects.resolve, (commit, f"{commit}^3")):
        blobs = conversions.regular_files(repo.objects, trees.tree_of(repo, source), [path])
        if blobs:
            decrypted = repo.crypt.plaintext(blobs[path])
            return _line_set(decrypted[1] if decrypted else repo.objects.read(blobs[path]))
    return set()


def _line_set(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}


def restore_command(entry: str) -> str:
    """Return the shell command that puts an entry back in the stash."""
    return f"git stash store -m restored {entry}"
