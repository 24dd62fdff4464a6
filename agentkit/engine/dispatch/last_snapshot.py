"""Take the snapshot that ends a turn, and save whatever work a snapshot cannot hold."""

from functools import partial

from agentkit.core import layout
from agentkit.core.paths import PathSet
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import ignored_work, snapshots
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs
from agentkit.hosts.slots import damage
from agentkit.hosts.slots.slot import Slot


def collect(records: Records, slot: Slot) -> Failure | None:
    """Save everything in the slot. A failure means that the work is kept, but must not land."""
    if not slot.exists():
        return Failure(
            FailureClass.WORKTREE, f"worktree {slot.name} was removed while the worker was running"
        )
    capture = snapshots.take_snapshot(records, slot)
    for kept in slot.save_side_work(capture.tree):
        records.warn(kept)
    if records.dispatch.given:
        return _edits_of_read_only_worker(records, records.dispatch.given, capture.tree)
    if any(path.startswith(layout.ENVELOPES) for path in capture.omitted):
        records.warn("the worker's edits to envelopes were discarded")
    plan = PathSet(records.context.plan.location.paths)
    if edited := listed([path for path in capture.omitted if path in plan]):
        records.warn(
            f"the worker's edits to {edited} were discarded; workers may not edit the plan"
        )
    ignored_work.keep(records, slot, capture)
    unsaved = records.folder / "unsaved"
    warning = slot.save_private_files(capture, unsaved)
    if warning:
        records.warn(warning)
    set_aside = partial(snapshots.set_aside, records)
    return damage.assess(slot, capture, records.dispatch.base, set_aside=set_aside, unsaved=unsaved)


def _edits_of_read_only_worker(records: Records, given: str, tree: str) -> Failure | None:
    if tree == given:
        return None
    paths = [change.path for change in diffs.changes(records.repo, given, tree, renames=False)]
    message = f"the task is read-only, but the worker changed {listed(paths)}"
    hint = (
        None
        if records.run.request.planning
        else "to let the worker edit files, use --mode worktree"
    )
    return Failure(FailureClass.ISOLATION, message, hint=hint)
