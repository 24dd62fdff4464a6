"""Find the workers and checks that are still running, although no run will use their result."""

from collections.abc import Collection

from msgspec import Struct

from agentkit.commands.gc_sizes import children, stats_below
from agentkit.engine.project import run_control
from agentkit.engine.project.orphaned_slots import slot_reservation
from agentkit.engine.project.project import Project
from agentkit.ledger.records import Dispatch, Step
from agentkit.procs.watch import Watch


class Orphan(Struct, frozen=True):
    """The processes of one attempt, which no run follows."""

    dispatch: str
    """The attempt's id."""
    task: str | None
    """None if agentkit's database does not know the attempt."""
    pids: list[int]


def running_watches(project: Project, dispatch_id: str) -> list[Watch]:
    """Return the watches of a dispatch that have a living process."""
    folders = children(project.dispatch_folder(dispatch_id))
    watches = (Watch(each) for each in folders if each.is_dir() and not each.is_symlink())
    return [each for each in watches if each.started and not each.exit() and each.processes()]


def orphaned_watches(
    project: Project, dispatch_id: str, cutoff: float, slot_holders: Collection[str | None]
) -> list[Watch]:
    """Return the running watches of a dispatch that `gc` is to stop.

    One that `resume` would adopt is left out, unless its run has been idle since `cutoff`.
    """
    # Test the reservation before the ledger: it ends only after the dispatch is recorded.
    if slot_reservation(project, dispatch_id).alive():
        return []
    running = running_watches(project, dispatch_id)
    unwatched = [watch for watch in running if not watch.alive()]
    dispatch = project.ledger.dispatch_if_known(dispatch_id)
    if dispatch is None or dispatch.step is Step.ENDED:
        # A live run may be about to record the dispatch, or be cleaning up after it.
        runs = [dispatch.run] if dispatch else [run.id for run in project.ledger.runs()]
        is_followed = any(run_control.lifeline(project, run).alive() for run in runs)
        return unwatched if is_followed and dispatch_id not in slot_holders else running
    if run_control.lifeline(project, dispatch.run).alive():
        return []
    return unwatched if _can_be_adopted(project, dispatch, cutoff) else running


def _can_be_adopted(project: Project, dispatch: Dispatch, cutoff: float) -> bool:
    is_recent = any(
        stat.st_mtime > cutoff for stat in stats_below(project.run_folder(dispatch.run))
    )
    return is_recent and project.ledger.entry_of(dispatch).state.pending
