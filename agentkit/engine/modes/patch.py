"""Patch mode: the worker only reads, and answers with a diff, which becomes its snapshot."""

from agentkit.core import layout
from agentkit.core.paths import PathSet
from agentkit.core.report import hunks
from agentkit.core.report.final_message import extract_diff, extract_prose
from agentkit.core.report.report import InvalidReport, Report, report_in_message
from agentkit.core.units import listed
from agentkit.engine.dispatch import report_file, snapshots
from agentkit.engine.dispatch.records import SHORT_SUMMARY, Records
from agentkit.engine.job import Job
from agentkit.engine.modes.worktree import WorktreeMode
from agentkit.git import diffs, patches, sealing, trees
from agentkit.hosts.slots import supplies, worktree_include
from agentkit.hosts.slots.place import Place

LONGEST_MESSAGE = 120_000
"""Providers' readers keep only the end of a longer message, and half of a diff may still apply."""
_LARGEST_FILE = 20_000_000


class PatchMode(WorktreeMode):
    answer_name = "answer"
    repair_instruction = "Read the files again, and give the whole diff again, fenced as `diff`."

    def note_on_files(self, job: Job) -> str | None:
        base = job.dispatch.base
        if base is None or job.dispatch.given == trees.tree_of(job.repo, base):
            return None
        return (
            "The earlier diff is applied to your files. A new one must contain only further "
            "changes."
        )

    def read_answer(self, job: Job, place: Place, text: str) -> Report | None:
        """Return the report, and apply the diff unless the worker asks or is blocked."""
        records = job.records
        report = report_file.read(records, place) or _report_around_diff(records, text)
        if report is None or report.decision == "done":
            patch = _find_patch(place, text)
            if patch is not None:
                _apply(records, patch)
        return report


def _report_around_diff(records: Records, text: str) -> Report | None:
    """Read the report from the words around the diff, since the diff may quote anything."""
    prose = records.context.masker.mask(extract_prose(text))  # first, or a cut could split a secret
    if not prose:
        return None
    return report_in_message(prose) or Report("done", prose[-SHORT_SUMMARY:])


def _find_patch(place: Place, message: str) -> bytes | None:
    """Return the diff from the worker's patch file, or else from its final message."""
    written = supplies.read_regular_file(place.path / layout.PATCH, _LARGEST_FILE + 1)
    if written:
        if len(written) > _LARGEST_FILE:
            raise InvalidReport("the diff is over the limit of 20 MB")
        return written
    if len(message.encode(errors="replace")) > LONGEST_MESSAGE:
        raise InvalidReport("the final message is over the limit of 120 KB")
    found = extract_diff(message)
    return None if found is None else found.encode(errors="replace")


def _apply(records: Records, patch: bytes) -> None:
    """Apply the diff to the files that the worker was given, and save that as the snapshot."""
    given = records.dispatch.given
    assert given is not None
    try:
        tree = patches.apply(records.repo, given, hunks.recount_hunks(patch))
    except (patches.DoesNotApply, hunks.StrayLine) as error:
        raise InvalidReport(f"the diff does not apply: {error}") from None
    tree, locked = sealing.seal(records.repo, given, _without_excluded(records, given, tree))
    if locked:
        raise InvalidReport(f"{listed(locked)} must be encrypted, but git-crypt is locked")
    snapshots.save_snapshot(records, tree)
    records.update(given=None)  # so that the slot is filled again before any further turn


def _without_excluded(records: Records, given: str, tree: str) -> str:
    """Undo changes that no snapshot may have: to the plan, to envelopes and to copied files."""
    worktree = records.run.settings.worktree
    included = worktree_include.files(records.repo)
    supplied = PathSet((*worktree.copy, *worktree.keep, *included, layout.OUT))
    dropped = []
    for change in diffs.changes(records.repo, given, tree, renames=False):
        adds_supplied_file = change.status == "A" and change.path in supplied
        if adds_supplied_file or change.path in records.context.bookkeeping:
            dropped.append(change.path)
    if not dropped:
        return tree
    records.warn(f"the diff's changes to {listed(dropped)} were discarded")
    return trees.with_files_from(records.repo, tree, dropped, source=given)
