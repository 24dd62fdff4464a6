"""Pausing, stopping and resuming a run or one of its tasks."""

from msgspec.structs import replace

from agentkit.core.states import TaskState
from agentkit.engine import waking
from agentkit.engine.following import follow
from agentkit.engine.lookup import Found, find, find_run
from agentkit.engine.outcomes import GIVEN_UP
from agentkit.engine.project import Project
from agentkit.engine.reclaiming import reclaim
from agentkit.engine.standing import RunStatus, status
from agentkit.hosts.pool import Pool
from agentkit.hosts.resident import Resident
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step

_STOPPED = (TaskState.INTERRUPTED, TaskState.CANCELLED)
_STILL_ASKING = {"state": TaskState.ASKING, "reason": "question"}


def pause(project: Project, name: str | None = None) -> RunStatus:
    """Start no more tasks, or not this one. Workers that are running go on."""
    run, entry = _subject(project.ledger, name)
    for child in run.children:
        pause(project, child)
    with waking.steering(project) as steer:
        if entry:
            project.ledger.update_entry(run.id, entry.task.id, paused=True)
        if any(entry.state.pending for entry in project.ledger.entries(run.id)):
            if entry is None:
                project.ledger.update_run(run.id, paused=True)
            if entry is None or waking.is_live(project, project.ledger.run(run.id)):
                steer.wake(run.id)
    return status(project, run.id)


def cancel(project: Project, name: str | None = None) -> RunStatus:
    """Stop the workers of a run, or one task's, and return once their work is on a ref."""
    return _stop(project, name, TaskState.CANCELLED)


def interrupt(project: Project, name: str | None = None) -> RunStatus:
    """What Ctrl-C does: as `cancel`, but tasks that have not started keep waiting."""
    return _stop(project, name, TaskState.INTERRUPTED)


def resume(project: Project, name: str | None = None) -> RunStatus:
    """Go on after a pause, a crash or a stop."""
    resumed, warnings = project.despite_lost_ledger(lambda: _resume(project, name))
    return replace(resumed, warnings=(*warnings, *resumed.warnings))


def _resume(project: Project, name: str | None) -> RunStatus:
    if name is None and not project.ledger.runs(most=1):
        reclaim(project, Pool(project.repo, project.settings.worktree))
        return status(project)
    run, entry = _subject(project.ledger, name)
    for child in run.children:
        _resume(project, child)
    with waking.steering(project) as steer:
        revive(steer, run.id, entry.task.id if entry else None)
    return status(project, run.id)


def revive(steer: waking.Steering, run_id: str, task_id: str | None = None) -> None:
    ledger = steer.project.ledger
    entries = [entry for entry in ledger.entries(run_id) if not entry.moved_to]
    named = [entry for entry in entries if task_id in (None, entry.task.id)]
    for entry in named:
        if entry.state in _STOPPED and entry.reason not in GIVEN_UP:
            requeue(ledger, entry, **(_STILL_ASKING if entry.questions else {}))
        elif entry.state is TaskState.HELD and ledger.red_tests(entry):
            requeue(ledger, entry)
        elif entry.paused or entry.stop:
            ledger.update_entry(run_id, entry.task.id, paused=False, stop=None)
    asks_again = any(entry.questions and entry.state in _STOPPED for entry in named)
    if asks_again or any(e.state.pending and not e.moved_to for e in ledger.entries(run_id)):
        carry_on(steer, run_id)
        if task_id and ledger.run(run_id).paused:
            ledger.update_run(run_id, only=(task_id,))
        else:
            ledger.update_run(run_id, paused=False, message=None)
    elif ledger.run(run_id).supervisor and not waking.is_live(steer.project, ledger.run(run_id)):
        steer.wake(run_id)  # it died with nothing left to do but to say so


def requeue(ledger: Ledger, entry: Entry, **changes: object) -> None:
    """Put a resting task back in line."""
    cleared = dict.fromkeys(("reason", "message", "failure", "stop", "ended"))
    changes = {"state": TaskState.WAITING, "paused": False, "retry": True, **cleared, **changes}
    ledger.update_entry(entry.run, entry.task.id, **changes)


def carry_on(steer: waking.Steering, run_id: str) -> None:
    """Let a run admit tasks again, unless it is paused. Those that were skipped are judged anew."""
    ledger = steer.project.ledger
    for entry in ledger.entries(run_id):
        if entry.state is TaskState.SKIPPED and not entry.moved_to:
            requeue(ledger, entry)
    ledger.update_run(run_id, stop=None, only=None)
    steer.wake(run_id)


def _stop(project: Project, name: str | None, state: TaskState) -> RunStatus:
    ledger = project.ledger
    run, only = _subject(ledger, name)
    for child in run.children:
        _stop(project, child, state)
    with waking.steering(project) as steer:
        if not run.kind.worker:
            ledger.update_run(run.id, stop=state)
        entries = [ledger.entry(run.id, only.task.id)] if only else ledger.entries(run.id)
        stopped = [_stop_task(ledger, entry, state) for entry in entries if not entry.moved_to]
        live = waking.is_live(project, ledger.run(run.id))
        if any(stopped) or (live and not only):
            if only is None:
                ledger.update_run(run.id, stop=state)
            steer.wake(run.id)
            if not live:
                ledger.update_run(run.id, only=())  # woken to stop things, not to start any
    for entry, is_stopped in zip((e for e in entries if not e.moved_to), stopped, strict=True):
        if is_stopped and entry.dispatch and not entry.state.active:  # as after a question
            Resident(project.dispatch_folder(entry.dispatch)).end()
    for _ in follow(project, run.id, ledger.last_event()):
        if only and live and not ledger.entry(run.id, only.task.id).state.active:
            break
    return status(project, run.id)


def _stop_task(ledger: Ledger, entry: Entry, state: TaskState) -> bool:
    in_turn = entry.dispatch and ledger.dispatch(entry.dispatch).step is Step.WORK
    if entry.state.active or in_turn:
        running = entry.state if entry.state.active else TaskState.RUNNING
        ledger.update_entry(entry.run, entry.task.id, state=running, stop=state)
        return True
    resting = (TaskState.WAITING, TaskState.ASKING, TaskState.INTERRUPTED)
    may_continue = entry.state in resting or ledger.red_tests(
        entry
    )  # held tests land by themselves
    if state is TaskState.CANCELLED and may_continue:
        ledger.update_entry(entry.run, entry.task.id, state=state, reason=None, message=None)
        return True
    return False


def _subject(ledger: Ledger, name: str | None) -> tuple[Run, Entry | None]:
    found = find_run(ledger, None) if name is None else find(ledger, name)
    return (found.run, found.entry) if isinstance(found, Found) else (found, None)
