"""Patch mode: the worker's answer is a diff, and becomes its snapshot."""

from agentkit.core import layout
from agentkit.core.paths import PathSet
from agentkit.core.report import hunks
from agentkit.core.report.final_message import diff_in
from agentkit.core.report.report import InvalidReport
from agentkit.core.units import listed
from agentkit.engine.dispatch import snapshots
from agentkit.engine.job import Job
from agentkit.git import diffs, patches, sealing, trees
from agentkit.hosts.slots import supplies, worktree_include
from agentkit.hosts.slots.place import Place

_LONGEST_MESSAGE = 120_000
"""Providers' readers keep only the end of a longer one, and half of a diff may well apply."""
_LARGEST_FILE = 20_000_000


def apply_answer(job: Job, place: Place, message: str) -> None:
    given, patch = job.dispatch.given, _patch(place, message)
    assert given is not None
    if patch is None:
        return
    try:
        tree = patches.applied(job.repo, given, hunks.recounted(patch))
    except (patches.DoesNotApply, hunks.StrayLine) as error:
        raise InvalidReport(f"the diff does not apply: {error}") from None
    tree, locked = sealing.seal(job.repo, given, _without_ours(job, given, tree))
    if locked:
        raise InvalidReport(f"{listed(locked)} must be encrypted, but git-crypt is locked")
    snapshots.save_snapshot(job.records, tree)
    job.records.update(given=None)  # the slot is filled anew before any further turn


def _patch(place: Place, message: str) -> bytes | None:
    if written := supplies.read_plain(place.path / layout.PATCH, _LARGEST_FILE + 1):
        if len(written) > _LARGEST_FILE:
            raise InvalidReport("the diff is over its limit of 20 MB")
        return written
    if len(message.encode(errors="replace")) > _LONGEST_MESSAGE:
        raise InvalidReport("the message is over its limit of 120 KB")
    found = diff_in(message)
    return None if found is None else found.encode(errors="replace")


def _without_ours(job: Job, given: str, tree: str) -> str:
    """Leave out what no snapshot holds."""
    worktree = job.run.settings.worktree
    included = worktree_include.files(job.repo)
    supplied = PathSet((*worktree.copy, *worktree.keep, *included, layout.OUT))
    dropped = [
        change.path
        for change in diffs.changes(job.repo, given, tree, renames=False)
        if change.path in job.context.bookkeeping
        or (change.status == "A" and change.path in supplied)
    ]
    if not dropped:
        return tree
    job.records.warn(f"the diff's changes to {listed(dropped)} were dropped")
    return trees.restored(job.repo, tree, dropped, source=given)
