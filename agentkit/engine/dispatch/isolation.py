"""Find out whether a worker reached past its own files: to the target branch, or the user's work.

A worker in direct mode shares the user's refs, and one with no sandbox can reach them.
"""

from typing import NamedTuple

from agentkit.core.states import Failure, FailureClass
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
    if _user_lost_work(records):  # noted for the envelope, under DoFlow's name for it
        records.update(tampered=("outside-write",))
    return find_worker_violation(records)


def find_worker_violation(records: Records) -> Failure | None:
    """Return a failure if this task's worker has committed on the target."""
    unchecked = _find_unchecked_commit(records, records.repo.tip(records.run.target))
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
    if tip is None or guard.moved_only_by_landings(guard.vetted_tip, tip):
        return None
    landed_here = {entry.dispatch for entry in context.history.landed}
    for commit in history.commits(records.repo, "--ignore-missing", tip, f"^{guard.vetted_tip}"):
        worker = commit.committer.removeprefix(f"{WORKER_NAME} ")
        is_ours = worker in records.entry.dispatches or commit.id in records.dispatch.own_commits
        if is_ours or (worker != commit.committer and records.ledger.dispatch_if_known(worker)):
            target = records.run.target
            message = f"a worker committed {commit.id[:12]} directly to {target}, without checks"
            hint = "look at that commit, and keep or remove it"
            context.pause(f"{message}; {hint}, then start a new run")
            return _UncheckedCommit(Failure(FailureClass.ISOLATION, message, hint=hint), is_ours)
        if not guard.is_own_landing(commit.id):
            guard.foreign_dispatches.update(set(commit.dispatches) - landed_here)
    guard.vetted_tip = tip
    return None


def _user_lost_work(records: Records) -> bool:
    """Whether some of the user's own work went missing during this dispatch, whoever did it.

    If the sandbox rules the worker out, the comparison is left for the end of the run.
    """
    dispatch = records.dispatch
    if dispatch.sandbox and dispatch.sandbox.protects_checkout:
        return False
    work = dispatch.snapshot if records.run.mode.lands else None  # a review has the user's files
    return records.context.user_work.last_loss(work) > dispatch.started
