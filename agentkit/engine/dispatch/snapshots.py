"""Where work lives until it lands: a snapshot on a private ref, and a branch once it rests."""

import re
from collections.abc import Iterable
from contextlib import suppress

from agentkit.core.ignored import Declared
from agentkit.core.kinds import Mode
from agentkit.core.secrets.markers import marker_digest
from agentkit.core.secrets.masker import Masker
from agentkit.engine.dispatch import confidential, gates, secret_markers
from agentkit.engine.dispatch.job import Job
from agentkit.git import diffs, sealing, trees
from agentkit.git.checkout.target import Target
from agentkit.git.command import GitError
from agentkit.git.repository import Repository
from agentkit.git.slots.capture import Capture
from agentkit.hosts.slots.slot import Slot
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import SNAPSHOTS, Dispatch


def branch_name(dispatch_id: str, title: str, masker: Masker) -> str:
    slug = "-".join(re.findall(r"[a-z0-9]+", masker.mask(title).lower()))[:40].strip("-")
    return f"agentkit/{dispatch_id.removeprefix('d-').replace('.', '-')}-{slug or 'task'}"


def declared(job: Job) -> Declared | None:
    """What the task says about its files. None for a worker that only reads."""
    return None if job.run.mode.is_read_only else Declared(job.task.files, job.task.mentions)


def snapshot(job: Job, slot: Slot) -> Capture:
    """Put whatever is in the slot on the dispatch's ref."""
    slot.declare(declared(job))
    capture = slot.capture(without=job.context.bookkeeping)
    if capture.tree != slot.record.saved:
        save(job, capture.tree)
        slot.mark_saved(capture.tree)
    return capture


def save(job: Job, tree: str, base: str | None = None) -> None:
    """The only parent is the base: a secret in a commit of the worker's own is left behind."""
    base = base or job.dispatch.base
    if base:
        tree = sealing.seal(job.repo, base, tree).tree
    message = f"{job.task.id}: {job.context.clean(confidential.public_task(job).title)[:200]}"
    commit = trees.private_commit(job.repo, tree, base, message)
    job.repo.set_ref(SNAPSHOTS + job.dispatch.id, commit)
    job.update(base=base, snapshot=commit)


def set_aside(job: Job, commit: str) -> str:
    """Keep work that a snapshot cannot hold."""
    ref = f"{SNAPSHOTS}aside/{job.dispatch.id}/{commit[:12]}"
    repo, base = job.repo, job.dispatch.base
    if base and sealing.has_plaintext(repo, base, commit):
        tree = sealing.seal(repo, base, trees.tree_of(repo, commit)).tree
        commit = trees.private_commit(repo, tree, base, f"{job.task.id}: the worker's commits")
    job.repo.set_ref(ref, commit)
    return ref


def shelve(job: Job) -> str | None:
    """Give resting work its branch, and name the ref that has it. None if there is no work."""
    repo, dispatch = job.repo, job.dispatch
    if not dispatch.base or not dispatch.snapshot:
        return job.entry.branch
    if not job.run.mode.lands:
        # The user's uncommitted files are in the snapshot, and must not get onto a branch.
        has_changes = trees.tree_of(repo, dispatch.snapshot) != dispatch.given
        is_only_copy = job.run.mode is Mode.REVIEW and dispatch.given and has_changes
        return SNAPSHOTS + dispatch.id if is_only_copy else None
    settings, masker = job.run.settings, job.context.masker
    work = gates.inspect(repo, dispatch.base, dispatch.snapshot, job.task, settings, masker)
    if not work.changes:
        return job.entry.branch
    title = confidential.public_task(job).title
    name = dispatch.branch or branch_name(dispatch.id, title, job.context.masker)
    has_secret = bool(work.leaks or secret_markers.added_by_workers(job, work))
    if dispatch.tip and dispatch.tip != dispatch.base:  # a parent's or a held task's work is below
        below = gates.inspect(repo, dispatch.tip, dispatch.base, job.task, settings, masker)
        has_secret = has_secret or below.has_secret
    now = repo.tip(name)
    if has_secret or (now and not _is_ours(repo, name, now, dispatch)):
        return SNAPSHOTS + dispatch.id  # `git push --all` would publish a branch
    job.update(branch=name, branch_at=now, branch_to=dispatch.snapshot)
    if not repo.swap_branch(name, now, dispatch.snapshot):
        return SNAPSHOTS + dispatch.id
    job.update(branch_at=dispatch.snapshot)
    if dispatch.earlier:
        withdraw_branches(repo, [job.context.ledger.dispatch(dispatch.earlier)])
    return name


def with_users_commits(repo: Repository, ledger: Ledger, dispatch: Dispatch, tip: str) -> Dispatch:
    """Take in what the user has committed on the dispatch's branch since it was shelved."""
    now = repo.tip(dispatch.branch) if dispatch.branch else None
    if now is None or now in _own_commits(dispatch):
        return dispatch
    base = dispatch.base if dispatch.base != dispatch.tip else repo.merge_base(now, tip)
    base = base or dispatch.base
    commit = trees.private_commit(repo, f"{now}^{{tree}}", base, f"{dispatch.task}: as amended")
    repo.set_ref(SNAPSHOTS + dispatch.id, commit)
    hunks = diffs.hunks(repo, dispatch.branch_at or dispatch.snapshot or now, now)
    markers = filter(None, (marker_digest(line) for hunk in hunks for line in hunk.added))
    return ledger.update_dispatch(
        dispatch.id,
        base=base,
        snapshot=commit,
        branch_at=now,
        users_markers=(*dispatch.users_markers, *markers),
    )


def drop(repo: Repository, dispatches: Iterable[Dispatch]) -> None:
    """Delete the refs of work that has landed or was discarded."""
    known = list(dispatches)
    aside = [f"{SNAPSHOTS}aside/{d.id}" for d in known if d.own_commits or d.expect_fail or d.red]
    own = [*(SNAPSHOTS + dispatch.id for dispatch in known), *(repo.refs(*aside) if aside else ())]
    withdraw_branches(repo, known)
    repo.delete_refs(own)


def withdraw_branches(repo: Repository, dispatches: Iterable[Dispatch]) -> None:
    """Delete their branches, except those that the user has taken up. The private refs stay."""
    for dispatch in dispatches:
        if not dispatch.branch:
            continue
        now = repo.tip(dispatch.branch)
        if now and _is_ours(repo, dispatch.branch, now, dispatch):
            with suppress(GitError):  # a branch that is left over does no harm
                repo.swap_branch(dispatch.branch, now, None)


def _own_commits(dispatch: Dispatch) -> tuple[str | None, ...]:
    """The commits that the dispatch's branch may be at without the user having moved it."""
    return dispatch.branch_at, dispatch.branch_to, dispatch.snapshot


def _is_ours(repo: Repository, branch: str, tip: str, dispatch: Dispatch) -> bool:
    """False once the user has added to a branch or checked it out."""
    return tip in _own_commits(dispatch) and not Target(repo, branch).checkout()
