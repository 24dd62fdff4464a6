"""Find the workers and checks that are still running, although no run follows them."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from agentkit.commands.gc_sizes import children
from agentkit.core.states import TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.orphaned_slots import slot_reservation
from agentkit.engine.project.project import Project
from agentkit.hosts.resident import Resident
from agentkit.hosts.window.turn import WindowTurn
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
    project: Project, dispatch_id: str, slot_holders: Collection[str | None]
) -> list[Watch]:
    """Return the running watches of a dispatch that `gc` is to stop, in that order."""
    # Test the reservation before the ledger: it ends only after the dispatch is recorded.
    if slot_reservation(project, dispatch_id).alive():
        return []
    running = running_watches(project, dispatch_id)
    # An ACP agent comes last: a turn that outlived it would count as a crash.
    agent = Resident(project.dispatch_folder(dispatch_id)).watch
    running.sort(key=lambda watch: watch.folder == agent.folder)
    unwatched = [watch for watch in running if not watch.alive()]
    dispatch = project.ledger.dispatch_if_known(dispatch_id)
    if dispatch is None or dispatch.step is Step.ENDED:
        # A live run may be about to record the dispatch, or be cleaning up after it.
        runs = [dispatch.run] if dispatch else [run.id for run in project.ledger.runs()]
        is_followed = any(run_control.lifeline(project, run).alive() for run in runs)
        return unwatched if is_followed and dispatch_id not in slot_holders else running
    if run_control.lifeline(project, dispatch.run).alive():
        return []
    spared = _waiting_for_user(project, dispatch)
    return [watch for watch in running if watch in unwatched or watch.folder != spared]


def _waiting_for_user(project: Project, dispatch: Dispatch) -> Path | None:
    """Return the watch folder of a dispatch's window, or of its agent if that has asked something.

    Such an agent exits by itself at its idle limit.
    """
    folder, state = project.dispatch_folder(dispatch.id), project.ledger.entry_of(dispatch).state
    if state is TaskState.ASKING:
        return Resident(folder).watch.folder
    turn = WindowTurn(folder, dispatch.turn)
    return turn.watch.folder if turn.was_opened and state.pending else None
