"""Workers share the user's refs, stash and git settings. What did one do besides editing files?"""

from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch import snapshots
from agentkit.engine.dispatch.job import Job
from agentkit.engine.dispatch.outcomes import Failed, held
from agentkit.git import diffs, history, stash
from agentkit.git.history import WORKER_NAME
from agentkit.hosts.slots.slot import Slot

_STASH_ENTRIES_COMPARED = 10


def inspect_turn(job: Job, slot: Slot) -> Failure | None:
    if own := slot.worktree.own_commits():
        job.update(own_commits=tuple(dict.fromkeys((*job.dispatch.own_commits, *own))))
    _record_tampering(job, slot)
    if own:
        _withdraw_branches(job, slot)
    return own_breach(job)


def own_breach(job: Job) -> Failure | None:
    """What this task's worker has done to the stash or the target."""
    breach, is_ours = _breach(job, job.repo.tip(job.run.target))
    return _stash_trouble(job) or (breach if is_ours else None)


def require_clean_target(job: Job, tip: str) -> None:
    """Nothing lands on top of a commit that a worker put on the target unchecked."""
    breach, is_ours = _breach(job, tip)
    if breach:
        raise Failed(breach) if is_ours else held("isolation", breach.message)


def _breach(job: Job, tip: str | None) -> tuple[Failure | None, bool]:
    """A worker's commit on the target, and whether it is this task's. Pauses the run."""
    context = job.context
    if tip is None or tip == context.vetted:
        return None, False
    for commit in history.commits(job.repo, "--ignore-missing", tip, f"^{context.vetted}"):
        worker = commit.committer.removeprefix(f"{WORKER_NAME} ")
        ours = worker in job.entry.dispatches or commit.id in job.dispatch.own_commits
        if ours or (worker != commit.committer and context.ledger.dispatch_if_known(worker)):
            message = f"a worker put its own commit {commit.id[:12]} on {job.run.target}, unchecked"
            hint = "look at that commit, and keep or remove it"
            context.pause(f"{message}; {hint}, then start a new run")
            return Failure(FailureClass.ISOLATION, message, hint=hint), ours
        context.arrived.update(set(commit.dispatches) - {e.dispatch for e in context.landed})
    context.vetted = tip
    return None, False


def _record_tampering(job: Job, slot: Slot) -> None:
    """The reasons are DoFlow's. Neither stops a landing: only the checked tree can land."""
    found = {}
    if branch := slot.worktree.branch():
        found["branch-moved"] = f"the worker checked out the branch {branch}"
    if job.dispatch.config not in (None, slot.worktree.config_digest()):
        found["outside-write"] = "git's config changed while the worker ran; look at .git/config"
    for message in found.values():
        job.warn(message)
    reasons = set(found)
    if _user_lost_work(job):
        reasons.add("outside-write")
    if reasons:
        job.update(tampered=tuple(sorted({*job.dispatch.tampered, *reasons})))


def _user_lost_work(job: Job) -> bool:
    """Whether some of the user's own work went missing during this dispatch, whoever did it."""
    work = job.dispatch.snapshot if job.run.mode.lands else None  # a review has the user's files
    return job.context.user_work.last_loss(work) > job.dispatch.started


def _withdraw_branches(job: Job, slot: Slot) -> None:
    """A worker's commits pass no gate, and `git push --all` would publish its branches."""
    for ref, commit in job.repo.refs("refs/heads").items():
        name = ref.removeprefix("refs/heads/")
        if commit not in job.dispatch.own_commits or name == job.run.target:
            continue
        if history.creator(job.repo, ref) != f"{WORKER_NAME} {job.dispatch.id}":
            job.warn(f"the worker committed on your branch {name}")
            continue
        snapshots.set_aside(job, commit)
        if slot.worktree.branch() == name:
            slot.worktree.detach(commit)
        if not job.repo.swap_branch(name, commit, None):
            job.warn(f"the worker's branch {name} stays, since it has just been changed or locked")


def _stash_trouble(job: Job) -> Failure | None:
    before, present = job.dispatch.stash, stash.entries(job.repo)
    lost = []
    for entry in (entry for entry in before if entry not in present):
        if stash.is_back_with_user(job.repo, entry, [e for e in present if e not in before]):
            continue
        lost.append(entry)
        restore = stash.restore_command(entry)
        job.warn(f"an entry left your stash while the worker ran; to restore it: {restore}")
    for entry in (entry for entry in present if entry not in before):
        if (
            history.commits(job.repo, "-1", entry)[0].committer
            == f"{WORKER_NAME} {job.dispatch.id}"
        ):
            message = f"the worker left part of its work in your stash, as {entry[:12]}"
            return Failure(FailureClass.ISOLATION, message, hint="see `git stash list`")
    base, snapshot = job.dispatch.given or job.dispatch.base, job.dispatch.snapshot
    if not before or not base or not snapshot:
        return None
    work = {c.path: c.blob for c in diffs.changes(job.repo, base, snapshot, renames=False)}
    kept = [entry for entry in before[:_STASH_ENTRIES_COMPARED] if entry in present]
    for entry in (*lost, *kept):
        stashed = stash.files(job.repo, entry)
        shared = sorted(stashed.keys() & work.keys())
        taken = [path for path in shared if stashed[path] == work[path]]
        if entry in lost and not taken:  # the worker may have popped it, and edited further
            taken = [
                path for path in shared if stash.was_taken(job.repo, entry, path, base, snapshot)
            ]
        if taken:
            message = f"the worker took in your stashed changes to {listed(taken)}"
            return Failure(FailureClass.ISOLATION, message, hint="see `git stash list`")
    return None
