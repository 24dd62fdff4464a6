"""The last snapshot of a turn, and the cases in which it is not the whole of the worker's work."""

import os

from agentkit.core import layout
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import ignored_work, snapshots
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs, trees
from agentkit.git.slots import capture
from agentkit.hosts.slots import copies
from agentkit.hosts.slots.slot import Slot

_UNSAVED = "unsaved"


def collect(records: Records, slot: Slot) -> Failure | None:
    """Put everything on a ref. A failure means that the work, though kept, must not land."""
    if not slot.exists():
        return Failure(FailureClass.WORKTREE, f"slot {slot.name} was removed under the worker")
    taken = snapshots.take_snapshot(records, slot)
    if given := records.dispatch.given:
        return _written_to(records, given, taken.tree)
    if any(path.startswith(layout.ENVELOPES) for path in taken.omitted):
        records.warn("the worker's edits to envelopes were dropped")
    for plan in records.context.plan.location.paths.intersection(taken.omitted):
        records.warn(f"the worker's edits to {plan} were dropped; agentkit alone ticks it")
    ignored_work.keep(records, slot, taken)
    warning = slot.save_private_files(taken, records.folder / _UNSAVED)
    if warning:
        records.warn(warning)
    copies.save(slot.path, (*taken.refused, *taken.locked), records.folder / _UNSAVED)
    problems = (
        _locked(records, taken.locked),
        f"there is no permission to read {listed(taken.unreadable)}" if taken.unreadable else None,
        _stranded_submodules(records, slot, taken.submodules),
        f"git refuses to add {listed(taken.refused)}" if taken.refused else None,
        _stopped_rebase(records, slot),
        _half_removed(records, slot),
        _older_checkout(records, slot),
    )
    message = next(filter(None, problems), None)
    return None if message is None else Failure(FailureClass.WORKTREE, message)


def _locked(records: Records, paths: tuple[str, ...]) -> str | None:
    if not paths:
        return None
    return (
        f"{listed(paths)} must be encrypted, but git-crypt is locked; run `git-crypt unlock`. "
        f"The worker's version is in {records.folder / _UNSAVED}"
    )


def _written_to(records: Records, given: str, tree: str) -> Failure | None:
    if tree == given:
        return None
    paths = [change.path for change in diffs.changes(records.repo, given, tree, renames=False)]
    message = f"the worker was only to read, and changed {listed(paths)}"
    return Failure(FailureClass.ISOLATION, message, hint="to let it edit, use --mode worktree")


def _changes(records: Records, to: str | None) -> set[tuple[str, str, str]]:
    base = records.dispatch.base
    changes = diffs.changes(records.repo, base, to, renames=False) if base and to else ()
    return {(change.path, change.status, change.blob) for change in changes}


def _stranded_submodules(records: Records, slot: Slot, paths: tuple[str, ...]) -> str | None:
    """A commit here cannot hold work done inside a submodule, so each gets a ref of its own."""
    refs = []
    for path in paths:
        tree = capture.capture_folder(slot.worktree, path)
        refs.append(
            snapshots.set_aside(
                records, trees.private_commit(records.repo, tree, None, f"The files of {path}")
            )
        )
    if not refs:
        return None
    return f"work inside the submodule {listed(paths)} cannot land; it is on {listed(refs)}"


def _stopped_rebase(records: Records, slot: Slot) -> str | None:
    """The files then hold only the commits that were replayed so far."""
    if refs := [snapshots.set_aside(records, commit) for commit in slot.worktree.awaiting_rebase()]:
        return f"the worker stopped in the middle of a rebase; its commits are on {listed(refs)}"
    return None


def _half_removed(records: Records, slot: Slot) -> str | None:
    """With its .git file gone too, a missing file is more likely a clean-up than the work."""
    if os.path.lexists(slot.path / ".git"):
        return None
    deleted = any(status == "D" for _, status, _ in _changes(records, records.dispatch.snapshot))
    return f"slot {slot.name} lost its .git file and others" if deleted else None


def _older_checkout(records: Records, slot: Slot) -> str | None:
    """Against its base, a checkout of an older commit looks like undoing the newer ones."""
    base = records.dispatch.base
    head = slot.worktree.head()
    fork = records.repo.merge_base(head, base) if head and base and head != base else base
    if fork in (base, None):
        return None
    undone = sorted(
        path
        for path, _, _ in _changes(records, fork) & _changes(records, records.dispatch.snapshot)
    )
    return f"the worker went back to an older commit, undoing {listed(undone)}" if undone else None
