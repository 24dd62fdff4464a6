"""Free orphaned slots: those whose dispatch was superseded, or was lost with the ledger."""

from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project
from agentkit.files import remove_tree
from agentkit.git.command import GitError
from agentkit.hosts import resident, shell
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger.records import SNAPSHOT_REFS, Dispatch, Step
from agentkit.procs.lifeline import Lifeline

TIP_HOLDER = "tip"
"""The prefix of the id under which a check of the tip holds its slot. That slot has no work."""
_SUPERVISOR_EXIT_SECONDS = 30.0


def reclaim_slots(project: Project, pool: Pool) -> list[str]:
    """Stop the workers in orphaned slots, save their files on refs, and free the slots.

    Return messages that say what was saved where. The saved work lands only if a later attempt
    starts from it.
    """
    messages = []
    for slot in pool.slots():
        slot.drop_damaged_git_dir()  # it would make `git worktree` fail for every slot
        holder = slot.record.holder
        # Test the reservation before the ledger: it ends only after the dispatch is recorded.
        if holder is None or slot_reservation(project, holder).alive():
            continue
        dispatch = project.ledger.dispatch_if_known(holder)
        if dispatch is None:
            _await_forgotten_supervisors(project)
        elif dispatch.step is not Step.ENDED:
            continue
        message = _free_slot(project, pool, slot.name, holder, dispatch)
        if message:
            messages.append(message)
    return messages


def _free_slot(
    project: Project, pool: Pool, slot_name: str, holder: str, dispatch: Dispatch | None
) -> str | None:
    """Stop a holder's processes, save its files and free its slot. Return a message, if any."""
    shell.stop_leftovers(project.dispatch_folder(holder))
    resident.stop_and_clean_up(project.dispatch_folder(holder))
    slot_reservation(project, holder).path.unlink(missing_ok=True)
    try:
        with pool.lock():
            slot = pool.held_by(holder)  # the dispatch may have released it just now
            if slot is None:
                return None
            ref = None if holder.startswith(TIP_HOLDER) else slot.salvage()
            if ref and dispatch and dispatch.stale and slot.record.base == dispatch.base:
                _keep_as_snapshot(project, dispatch, ref.rpartition(", ")[2])
            pool.release(slot)
        if holder.startswith(TIP_HOLDER):
            remove_tree(project.dispatch_folder(holder))
        ref = ref or next(iter(project.repo.refs(SNAPSHOT_REFS + holder)), None)
    except (GitError, OSError) as error:  # one bad slot must not stop every run
        return (
            f"worktree {slot_name} cannot be reused, because its files could not be saved: {error}"
        )
    if dispatch:
        about = {"task": dispatch.task, "dispatch": holder, "message": ref}
        project.ledger.record_event(dispatch.run, "turn", state="stale", **about)
    if not ref:
        return None
    if dispatch:
        return f"attempt {holder} was replaced by a newer one; its changes are saved on {ref}"
    return f"attempt {holder} is out of date and will not land; its changes are saved on {ref}"


def _keep_as_snapshot(project: Project, dispatch: Dispatch, ref: str) -> None:
    """Make salvaged files the dispatch's snapshot, so that `diff` and the next attempt find them.

    No supervisor saw the turn end, so none took a snapshot.
    """
    commit, run = project.repo.commit(ref), project.ledger.run_if_known(dispatch.run)
    if commit and run and run.mode.lands:
        project.repo.set_ref(SNAPSHOT_REFS + dispatch.id, commit)
        project.ledger.update_dispatch(dispatch.id, snapshot=commit)


def slot_reservation(project: Project, holder: str) -> Lifeline:
    """Return the lifeline that reserves a slot for a dispatch that is not in the ledger yet."""
    return Lifeline(project.repo.state / "slots" / f"{holder}.reserved")


def _await_forgotten_supervisors(project: Project) -> None:
    """Wake the supervisors whose ledger was lost, and wait for them to notice that and exit."""
    for folder in (project.repo.state / "runs").glob("r-*"):
        if not project.ledger.runs(folder.name):
            run_control.bell(project, folder.name).ring()
            run_control.lifeline(project, folder.name).wait(_SUPERVISOR_EXIT_SECONDS)
