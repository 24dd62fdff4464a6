"""Finding the cases in which a slot's last snapshot is not the whole of the worker's work."""

import os
from collections.abc import Callable
from pathlib import Path

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.git import diffs, trees
from agentkit.git.slots import capture
from agentkit.git.slots.capture import Capture
from agentkit.hosts.slots import copies
from agentkit.hosts.slots.slot import Slot

SetAside = Callable[[str], str]
"""Puts a commit on a ref, and returns the ref's name for a message."""


def assess(
    slot: Slot, captured: Capture, base: str | None, *, set_aside: SetAside, unsaved: Path
) -> Failure | None:
    """Save the work that `captured` lacks, and return the first reason why it must not land.

    Commits go to `set_aside`, and files that git cannot store are copied to `unsaved`. Every case
    is examined, even after one has failed, so that all of the work is saved.
    """
    copies.save(slot.path, (*captured.refused, *captured.locked), unsaved)
    problems = (
        _locked_files(captured, unsaved),
        _unreadable_files(captured),
        _submodule_work(slot, captured, set_aside),
        _refused_files(captured),
        _unfinished_rebase(slot, set_aside),
        _partly_removed(slot, base, captured.tree),
        _older_checkout(slot, base, captured.tree),
    )
    for problem in problems:
        if problem:
            return Failure(FailureClass.WORKTREE, problem)
    return None


def _locked_files(captured: Capture, unsaved: Path) -> str | None:
    if not captured.locked:
        return None
    return (
        f"{listed(captured.locked)} must be encrypted, but git-crypt is locked; "
        f"run `git-crypt unlock`. The worker's version is in {unsaved}"
    )


def _unreadable_files(captured: Capture) -> str | None:
    if not captured.unreadable:
        return None
    return f"agentkit has no permission to read {listed(captured.unreadable)}"


def _submodule_work(slot: Slot, captured: Capture, set_aside: SetAside) -> str | None:
    """A commit cannot hold work done inside a submodule, so each submodule gets its own ref."""
    if not captured.submodules:
        return None
    refs = []
    for path in captured.submodules:
        tree = capture.capture_folder(slot.worktree, path)
        commit = trees.private_commit(slot.repo, tree, None, f"The files of {path}")
        refs.append(set_aside(slot.import_commit(commit)))
    submodules = listed(captured.submodules)
    return f"work inside the submodule {submodules} cannot land; it is saved on {listed(refs)}"


def _refused_files(captured: Capture) -> str | None:
    if not captured.refused:
        return None
    return f"git refuses to add {listed(captured.refused)}"


def _unfinished_rebase(slot: Slot, set_aside: SetAside) -> str | None:
    """During a rebase, the files hold only the commits that have been replayed so far."""
    refs = [set_aside(slot.import_commit(commit)) for commit in slot.worktree.awaiting_rebase()]
    if not refs:
        return None
    return f"the worker stopped in the middle of a rebase; its commits are saved on {listed(refs)}"


def _partly_removed(slot: Slot, base: str | None, tree: str) -> str | None:
    """If the .git file is gone too, a missing file is more likely a clean-up than the work."""
    if base is None or os.path.lexists(slot.path / ".git"):
        return None
    if any(status == "D" for _, status, _ in _changes(slot, base, tree)):
        return f"the .git file and other files were deleted from worktree {slot.name}"
    return None


def _older_checkout(slot: Slot, base: str | None, tree: str) -> str | None:
    """Compared with the base, a checkout of an older commit looks like undoing the newer ones."""
    head = slot.worktree.head()
    if not base or not head or head == base:
        return None
    fork = slot.worktree.reader().merge_base(head, base)
    if fork is None or fork == base:
        return None
    undone = _changes(slot, base, fork) & _changes(slot, base, tree)
    if not undone:
        return None
    paths = sorted(path for path, _, _ in undone)
    return f"the worker checked out an older commit, which undoes changes to {listed(paths)}"


def _changes(slot: Slot, base: str, tree: str) -> set[tuple[str, str, str]]:
    """Return the path, status and blob of each difference between `base` and `tree`."""
    changes = diffs.changes(slot.repo, base, tree, renames=False)
    return {(change.path, change.status, change.blob) for change in changes}
