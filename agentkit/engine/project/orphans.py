"""Slots that no dispatch will come back to: the ledger was lost, or it was superseded."""

from agentkit.engine.project import steering
from agentkit.engine.project.project import Project
from agentkit.git.command import GitError
from agentkit.hosts import shell
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger.records import SNAPSHOTS, Dispatch, Step
from agentkit.procs.lifeline import Lifeline

_PATIENCE = 30.0


def reclaim(project: Project, pool: Pool) -> list[str]:
    """Stop their workers, put their files on refs and free them. Says what was saved where.

    What such a worker has done is kept. It lands only if a later attempt starts from it.
    """
    ledger, messages = project.ledger, []
    for seen in pool.slots():
        seen.worktree.drop_damaged_git_dir()  # it would make `git worktree` fail for every slot
        holder = seen.record.holder
        if holder and reservation(project, holder).alive():  # first: it ends after the admission
            continue
        known = ledger.dispatch_if_known(holder) if holder else None
        if holder is None or (known and known.step is not Step.ENDED):
            continue
        if not known:
            _await_forgotten_supervisors(project)
        shell.end_all(project.dispatch_folder(holder))
        Resident(project.dispatch_folder(holder)).end()
        reservation(project, holder).path.unlink(missing_ok=True)
        try:
            with pool.lock():
                slot = pool.held_by(holder)  # again: its dispatch may have ended just now
                if slot is None:
                    continue
                ref = slot.salvage()
                if ref and known and known.stale and slot.record.base == known.base:
                    _keep_as_snapshot(project, known, ref.rpartition(", ")[2])
                pool.release(slot)
            ref = ref or next(iter(project.repo.refs(SNAPSHOTS + holder)), None)
        except (GitError, OSError) as error:  # one bad slot must not stop every run
            messages.append(f"slot {seen.name} stays taken, since it could not be saved: {error}")
            continue
        if ref and known:
            messages.append(f"the turn of {holder} was superseded; its work is on {ref}")
        elif ref:
            messages.append(f"the work of {holder} is stale and will not land; it is on {ref}")
        if known:
            about = {"task": known.task, "dispatch": holder, "message": ref}
            ledger.note(known.run, "turn", state="stale", **about)
    return messages


def _keep_as_snapshot(project: Project, dispatch: Dispatch, ref: str) -> None:
    """No supervisor saw this turn end. With a snapshot, `diff` and the next attempt find it."""
    commit, run = project.repo.commit(ref), project.ledger.run_if_known(dispatch.run)
    if commit and run and run.mode.lands:
        project.repo.set_ref(SNAPSHOTS + dispatch.id, commit)
        project.ledger.update_dispatch(dispatch.id, snapshot=commit)


def reservation(project: Project, holder: str) -> Lifeline:
    """Held by the supervisor that keeps a slot for a dispatch which is not in the ledger yet."""
    return Lifeline(project.repo.state / "slots" / f"{holder}.reserved")


def _await_forgotten_supervisors(project: Project) -> None:
    """One whose ledger was lost leaves as soon as it looks up."""
    for folder in (project.repo.state / "runs").glob("r-*"):
        if not project.ledger.runs(folder.name):
            steering.bell(project, folder.name).ring()
            steering.lifeline(project, folder.name).wait(_PATIENCE)
