"""Find out whether a worker has used the stash, which every worktree shares with the user."""

from collections.abc import Sequence

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs, history, stash
from agentkit.git.history import WORKER_NAME

_ENTRIES_COMPARED = 10


def misuse(records: Records) -> Failure | None:
    """Return a failure if the worker left work in the stash, or took the user's work from it.

    Also warns of each entry that has gone from the stash since the turn began.
    """
    repo, before = records.repo, records.dispatch.stash
    present = stash.entries(repo)
    new = [entry for entry in present if entry not in before]
    gone = [entry for entry in before if entry not in present]
    lost = [entry for entry in gone if not stash.is_back_with_user(repo, entry, new)]
    for entry in lost:
        restore = stash.restore_command(entry)
        records.warn(f"an entry left your stash while the worker ran; to restore it: {restore}")
    for entry in new:
        committer = history.commits(repo, "-1", entry)[0].committer
        if committer == f"{WORKER_NAME} {records.dispatch.id}":
            return _failure(f"the worker left part of its work in your stash, as {entry[:12]}")
    kept = [entry for entry in before[:_ENTRIES_COMPARED] if entry in present]
    taken = _stashed_paths_in_work(records, lost, kept)
    if taken:
        return _failure(f"the worker took in your stashed changes to {listed(taken)}")
    return None


def _stashed_paths_in_work(records: Records, lost: Sequence[str], kept: Sequence[str]) -> list[str]:
    """Return the paths where the snapshot has the changes of one of these stash entries."""
    repo, dispatch = records.repo, records.dispatch
    base, snapshot = dispatch.given or dispatch.base, dispatch.snapshot
    if not (lost or kept) or not base or not snapshot:
        return []
    changes = diffs.changes(repo, base, snapshot, renames=False)
    work = {change.path: change.blob for change in changes}
    for entry in (*lost, *kept):
        stashed = stash.files(repo, entry)
        shared = sorted(stashed.keys() & work.keys())
        taken = [path for path in shared if stashed[path] == work[path]]
        if entry in lost and not taken:  # the worker may have popped it, and edited further
            taken = [path for path in shared if stash.was_taken(repo, entry, path, base, snapshot)]
        if taken:
            return taken
    return []


def _failure(message: str) -> Failure:
    return Failure(FailureClass.ISOLATION, message, hint="see `git stash list`")
