"""Find out what a worker did besides editing files: to the target, to branches, to git's config.

Workers share the user's refs and git settings.
"""

from typing import NamedTuple

from agentkit.core.states import Failure, FailureClass
from agentkit.engine.dispatch import snapshots, users_stash
from agentkit.engine.dispatch.outcomes import Failed, held
from agentkit.engine.dispatch.records import Records
from agentkit.git import history
from agentkit.git.history import WORKER_NAME
from agentkit.hosts.slots.slot import Slot


class _UncheckedCommit(NamedTuple):
    failure: Failure
    is_this_tasks: bool


def inspect_turn(records: Records, slot: Slot) -> Failure | None:
    """Record what the worker did to git during a turn. Returns a failure if it did harm."""
    own_commits = slot.worktree.own_commits()
    if own_commits:
        known = records.dispatch.own_commits
        records.update(own_commits=tuple(dict.fromkeys((*known, *own_commits))))
    _record_tampering(records, slot)
    if own_commits:
        _delete_workers_branches(records, slot)
    return find_worker_violation(records)


def find_worker_violation(records: Records) -> Failure | None:
    """Return a failure if this task's worker has misused the stash or committed on the target."""
    unchecked = _find_unchecked_commit(records, records.repo.tip(records.run.target))
    stash_failure = users_stash.misuse(records)
    if stash_failure:
        return stash_failure
    if unchecked and unchecked.is_this_tasks:
        return unchecked.failure
    return None


def require_clean_target(records: Records, tip: str) -> None:
    """Fail or hold the task if a worker has put an unchecked commit on the target."""
    unchecked = _find_unchecked_commit(records, tip)
    if unchecked is None:
        return
    if unchecked.is_this_tasks:
        raise Failed(unchecked.failure)
    raise held("isolation", unchecked.failure.message)


def _find_unchecked_commit(records: Records, tip: str | None) -> _UncheckedCommit | None:
    """Look for a worker's commit among the target's new commits. Pauses the run if there is one."""
    context, guard = records.context, records.context.target_guard
    if tip is None or tip == guard.vetted_tip:
        return None
    for commit in history.commits(records.repo, "--ignore-missing", tip, f"^{guard.vetted_tip}"):
        worker = commit.committer.removeprefix(f"{WORKER_NAME} ")
        is_ours = worker in records.entry.dispatches or commit.id in records.dispatch.own_commits
        if is_ours or (worker != commit.committer and records.ledger.dispatch_if_known(worker)):
            target = records.run.target
            message = f"a worker put its own commit {commit.id[:12]} on {target}, unchecked"
            hint = "look at that commit, and keep or remove it"
            context.pause(f"{message}; {hint}, then start a new run")
            return _UncheckedCommit(Failure(FailureClass.ISOLATION, message, hint=hint), is_ours)
        landed_here = {entry.dispatch for entry in context.history.landed}
        guard.foreign_dispatches.update(set(commit.dispatches) - landed_here)
    guard.vetted_tip = tip
    return None


def _record_tampering(records: Records, slot: Slot) -> None:
    """Note a changed branch or config for the envelope, under DoFlow's names for these.

    Neither stops a landing, since only the checked tree can land.
    """
    reasons = set()
    branch = slot.worktree.branch()
    if branch:
        reasons.add("branch-moved")
        records.warn(f"the worker checked out the branch {branch}")
    if records.dispatch.config not in (None, slot.worktree.config_digest()):
        reasons.add("outside-write")
        records.warn("git's config changed while the worker ran; look at .git/config")
    if _user_lost_work(records):
        reasons.add("outside-write")
    if reasons:
        records.update(tampered=tuple(sorted({*records.dispatch.tampered, *reasons})))


def _user_lost_work(records: Records) -> bool:
    """Whether some of the user's own work went missing during this dispatch, whoever did it."""
    dispatch = records.dispatch
    work = dispatch.snapshot if records.run.mode.lands else None  # a review has the user's files
    return records.context.user_work.last_loss(work) > dispatch.started


def _delete_workers_branches(records: Records, slot: Slot) -> None:
    """Move the branches that the worker created to private refs.

    Its commits pass no gate, and `git push --all` would publish them.
    """
    repo, dispatch = records.repo, records.dispatch
    for ref, commit in repo.refs("refs/heads").items():
        name = ref.removeprefix("refs/heads/")
        if commit not in dispatch.own_commits or name == records.run.target:
            continue
        if history.ref_creator(repo, ref) != f"{WORKER_NAME} {dispatch.id}":
            records.warn(f"the worker committed on your branch {name}")
            continue
        snapshots.set_aside(records, commit)
        if slot.worktree.branch() == name:
            slot.worktree.detach(commit)
        if not repo.swap_branch(name, commit, None):
            records.warn(
                f"the worker's branch {name} stays, since it has just been changed or locked"
            )
