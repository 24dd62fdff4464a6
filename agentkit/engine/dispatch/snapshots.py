"""Save work until it lands: as a snapshot on a private ref, and on a branch if the task stops."""

import re
from collections.abc import Iterable
from contextlib import suppress

from agentkit.core.ignored import DeclaredFiles
from agentkit.core.secrets.markers import marker_digest
from agentkit.core.secrets.masker import Masker
from agentkit.engine.dispatch import confidential, secret_markers
from agentkit.engine.dispatch.inspection import Inspection, inspect_change
from agentkit.engine.dispatch.records import Records
from agentkit.git import diffs, sealing, trees
from agentkit.git.checkout.target import Target
from agentkit.git.command import GitError
from agentkit.git.repository import Repository
from agentkit.git.slots.capture import Capture
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import SNAPSHOT_REFS, Dispatch


def branch_name(dispatch_id: str, title: str, masker: Masker) -> str:
    words = re.findall(r"[a-z0-9]+", masker.mask(title).lower())
    slug = "-".join(words)[:40].strip("-") or "task"
    return f"agentkit/{dispatch_id.removeprefix('d-').replace('.', '-')}-{slug}"


def declared_files(records: Records) -> DeclaredFiles | None:
    """Return the files that the task names. None for a worker that only reads."""
    if records.run.mode.is_read_only:
        return None
    return DeclaredFiles(records.task.files, records.task.mentions)


def take_snapshot(records: Records, slot: Slot) -> Capture:
    """Save the slot's files as the dispatch's snapshot, if they have changed."""
    slot.declare(declared_files(records))
    capture = slot.capture(without=records.context.bookkeeping)
    if capture.tree != slot.record.saved:
        save_snapshot(records, capture.tree)
        slot.mark_saved(capture.tree)
    return capture


def save_snapshot(records: Records, tree: str, base: str | None = None) -> None:
    """Commit `tree` on the base, and make that the dispatch's snapshot.

    The worker's own commits are left out, because they may hold a secret that it later removed.
    """
    repo = records.repo
    base = base or records.dispatch.base
    if base:
        tree = sealing.seal(repo, base, tree).tree
    title = records.context.clean(confidential.public_task(records).title)[:200]
    commit = trees.private_commit(repo, tree, base, f"{records.task.id}: {title}")
    repo.set_ref(SNAPSHOT_REFS + records.dispatch.id, commit)
    records.update(base=base, snapshot=commit)


def set_aside(records: Records, commit: str) -> str:
    """Keep a commit that is not part of the snapshot on a ref of its own, and return that ref."""
    ref = f"{SNAPSHOT_REFS}aside/{records.dispatch.id}/{commit[:12]}"
    records.repo.set_ref(ref, commit)
    return ref


def put_on_branch(records: Records) -> str | None:
    """Give the work of a task that stops a branch, where that is safe.

    Returns the branch or the private ref that has the work, or None if there is no work.
    """
    name = _branch_or_private_ref(records)
    if name and records.entry.origin:
        _show_to_parent(records, records.entry.origin.dispatch, name)
    return name


def _branch_or_private_ref(records: Records) -> str | None:
    repo, dispatch = records.repo, records.dispatch
    private_ref = SNAPSHOT_REFS + dispatch.id
    if not dispatch.base or not dispatch.snapshot:
        return records.entry.branch
    if not records.run.mode.lands:
        # The user's uncommitted files are in the snapshot, and must not get onto a branch.
        # If a read-only worker edited files all the same, the snapshot has the only copy.
        if dispatch.given and trees.tree_of(repo, dispatch.snapshot) != dispatch.given:
            return private_ref
        return None
    if records.entry.entrant:
        has_work = diffs.changes(repo, dispatch.base, dispatch.snapshot, renames=False)
        return private_ref if has_work else records.entry.branch
    work = _inspect(records, dispatch.base, dispatch.snapshot)
    if not work.changes:
        return records.entry.branch
    if _has_secret(records, work):
        return private_ref  # `git push --all` would publish a branch
    title = confidential.public_task(records).title
    name = dispatch.branch or branch_name(dispatch.id, title, records.context.masker)
    old_tip = repo.tip(name)
    if old_tip and not _is_ours(repo, name, old_tip, dispatch):
        return private_ref
    records.update(branch=name, branch_at=old_tip, branch_to=dispatch.snapshot)
    if not repo.swap_branch(name, old_tip, dispatch.snapshot):
        return private_ref
    records.update(branch_at=dispatch.snapshot)
    if dispatch.earlier:
        delete_branches(repo, [records.ledger.dispatch(dispatch.earlier)])
    return name


def _show_to_parent(records: Records, parent: str, name: str) -> None:
    """Copy a child's branch or ref into its parent's private git dir, which was built earlier."""
    ref = name if name.startswith(SNAPSHOT_REFS) else f"refs/heads/{name}"
    commit = records.repo.objects.resolve(ref)
    slot = records.context.pool.held_by(parent)
    private = slot.worktree.private() if slot else None
    if commit and private:
        with suppress(OSError):  # the slot is being reset
            private.add_ref(ref, commit)


def _inspect(records: Records, old: str, new: str) -> Inspection:
    settings, masker = records.run.settings, records.context.masker
    return inspect_change(records.repo, old, new, records.task, settings, masker)


def _has_secret(records: Records, work: Inspection) -> bool:
    """Whether the work has a secret, or the parent's or held tasks' work that it builds on does."""
    if work.leaks or secret_markers.added_by_workers(records, work):
        return True
    tip, base = records.dispatch.tip, records.dispatch.base
    if tip and base and tip != base:
        return _inspect(records, tip, base).has_secret
    return False


def take_users_commits(records: Records, tip: str) -> None:
    """Add to the snapshot what the user has committed on the dispatch's branch."""
    records.dispatch = with_users_commits(records.repo, records.ledger, records.dispatch, tip)


def with_users_commits(repo: Repository, ledger: Ledger, dispatch: Dispatch, tip: str) -> Dispatch:
    """Like `take_users_commits`, for any dispatch. Returns its updated record."""
    branch_tip = repo.tip(dispatch.branch) if dispatch.branch else None
    if branch_tip is None or branch_tip in own_tips(dispatch):
        return dispatch
    base = dispatch.base
    if base == dispatch.tip:  # the user may have rebased the branch
        base = repo.merge_base(branch_tip, tip) or base
    subject = f"{dispatch.task}: as amended"
    commit = trees.private_commit(repo, f"{branch_tip}^{{tree}}", base, subject)
    repo.set_ref(SNAPSHOT_REFS + dispatch.id, commit)
    hunks = diffs.hunks(repo, dispatch.branch_at or dispatch.snapshot or branch_tip, branch_tip)
    digests = (marker_digest(line) for hunk in hunks for line in hunk.added)
    return ledger.update_dispatch(
        dispatch.id,
        base=base,
        snapshot=commit,
        branch_at=branch_tip,
        users_markers=(*dispatch.users_markers, *filter(None, digests)),
    )


def delete_refs(repo: Repository, dispatches: Iterable[Dispatch]) -> None:
    """Delete the branches and private refs of work that has landed or was discarded."""
    dispatches = list(dispatches)
    refs = [SNAPSHOT_REFS + dispatch.id for dispatch in dispatches]
    aside = [
        f"{SNAPSHOT_REFS}aside/{dispatch.id}"
        for dispatch in dispatches
        if dispatch.own_commits or dispatch.expect_fail or dispatch.red
    ]
    if aside:
        refs += repo.refs(*aside)
    delete_branches(repo, dispatches)
    repo.delete_refs(refs)


def delete_branches(repo: Repository, dispatches: Iterable[Dispatch]) -> None:
    """Delete the dispatches' branches, except those that the user is using. Private refs stay."""
    for dispatch in dispatches:
        if not dispatch.branch:
            continue
        tip = repo.tip(dispatch.branch)
        if tip and _is_ours(repo, dispatch.branch, tip, dispatch):
            with suppress(GitError):  # a branch that is left over does no harm
                repo.swap_branch(dispatch.branch, tip, None)


def own_tips(dispatch: Dispatch) -> tuple[str | None, ...]:
    """Return the commits that the dispatch's branch may be at without the user having moved it."""
    return dispatch.branch_at, dispatch.branch_to, dispatch.snapshot


def _is_ours(repo: Repository, branch: str, tip: str, dispatch: Dispatch) -> bool:
    """Whether the user has neither added to the branch nor checked it out."""
    return tip in own_tips(dispatch) and not Target(repo, branch).checkout()
