"""Keep new source files that git ignores and the task does not declare. They never land."""

from agentkit.core.units import listed
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs, trees
from agentkit.git.repository import Repository
from agentkit.git.slots import capture
from agentkit.git.slots.capture import Capture
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.records import SNAPSHOT_REFS

REFS = f"{SNAPSHOT_REFS}ignored/"
"""Followed by a dispatch's id, this names a commit that adds those files to its base."""
_MOST_NAMED = 20


def keep(records: Records, slot: Slot, captured: Capture) -> None:
    """Put the slot's ignored source files on a ref that outlives the landing, and warn."""
    for warning in captured.ignored.warnings():
        records.warn(warning)
    paths, base = list(captured.ignored.source), records.dispatch.base
    if not paths or base is None:
        return
    tree = capture.files_added_to(slot.worktree, base, paths)
    ref = REFS + records.dispatch.id
    message = f"{records.task.id}: files that git ignores"
    records.repo.set_ref(ref, trees.private_commit(records.repo, tree, base, message))
    records.warn(
        f"attempt {records.dispatch.attempt} wrote {listed(paths, _MOST_NAMED)}, which git "
        f"ignores and the task does not list; these files will not land, and are saved on {ref}"
    )


def restore(records: Records, slot: Slot) -> None:
    """Put the task's latest kept files back into a slot that was reset, and tell the worker."""
    commit = _latest_commit(records)
    if commit is None:
        return
    paths = _paths(records.repo, commit)
    slot.worktree.write_missing(commit, paths)
    note = (
        f"Git ignores these files from your earlier work: {listed(paths, _MOST_NAMED)}. They are "
        "in your worktree, but checks do not see them and they do not land. If the task needs one, "
        "run `git add -f` on it, or correct the ignore rule."
    )
    if note not in records.dispatch.history:
        records.update(history=(note, *records.dispatch.history))


def kept_paths(records: Records) -> list[str]:
    commit = _latest_commit(records)
    return _paths(records.repo, commit) if commit else []


def drop_recovered(repo: Repository) -> None:
    """Delete each ref whose files have all been committed to the checkout's branch since."""
    head = repo.commit("HEAD")
    if head is None:
        return
    for ref, commit in repo.refs(REFS).items():
        paths = _paths(repo, commit)
        if not paths or trees.entries(repo, commit, *paths) == trees.entries(repo, head, *paths):
            repo.delete_refs([ref])


def _latest_commit(records: Records) -> str | None:
    dispatch = records.dispatch
    commit = records.repo.objects.resolve(REFS + dispatch.id)
    if commit is None and dispatch.earlier:
        return records.repo.objects.resolve(REFS + dispatch.earlier)
    return commit


def _paths(repo: Repository, commit: str) -> list[str]:
    return [change.path for change in diffs.changes(repo, f"{commit}^", commit, renames=False)]
