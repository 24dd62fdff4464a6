"""Pausing, stopping and resuming a run or one of its tasks."""

from msgspec.structs import replace

from agentkit.commands import current_settings
from agentkit.commands.wait import follow
from agentkit.core.lifecycle import Order, RunOrders
from agentkit.core.states import GIVEN_UP, FailureClass, RunState, TaskState
from agentkit.engine.project import dropped, steering
from agentkit.engine.project.lookup import Found, find, find_run
from agentkit.engine.project.orphans import reclaim
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership, schedule
from agentkit.engine.run.status import RunStatus, status
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step

_FIXED_BY_SETTINGS = (FailureClass.SETUP, FailureClass.SPAWN, FailureClass.CONFIG)
_RUNS_THAT_MAY_BE_LIVE = 50


def pause(project: Project, name: str | None = None) -> RunStatus:
    """Start no more tasks of a run. A task that is named may finish its turn, but does not land."""
    ledger = project.ledger
    run, entry = _subject(project, name) if name is not None else (_at_work(project), None)
    for child in run.children:
        pause(project, child)
    with steering.steering(project) as steer:
        if entry:
            _pause_task(steer, _named(steer, entry))
        else:
            ledger.note(run.id, "order", state="pause")
            if any(entry.state.pending for entry in _owned_by(ledger, run.id)):
                transitions.give_run(ledger, run.id, RunOrders.pause)
                steer.wake(run.id)
    return status(project, run.id)


def cancel(project: Project, name: str | None = None) -> RunStatus:
    """Stop the workers of a run, or one task's, and return once their work is on a ref."""
    return _stop(project, name, TaskState.CANCELLED)


def interrupt(project: Project, name: str | None = None) -> RunStatus:
    """What Ctrl-C does: as `cancel`, but tasks that have not started keep waiting."""
    return _stop(project, name, TaskState.INTERRUPTED)


def resume(project: Project, name: str | None = None) -> RunStatus:
    """Continue after a pause, a crash or a stop, with the checkout's present settings.

    A task that was cancelled or paused by name, or has failed, continues only if it is named.
    """
    resumed, warnings = project.despite_lost_ledger(lambda: _resume(project, name))
    return replace(resumed, warnings=(*warnings, *resumed.warnings))


def _named(steer: steering.Steering, entry: Entry) -> Entry:
    """The record to give an order to. A task whose commit has left the target is open again."""
    ledger, entry = steer.project.ledger, ownership.owned(steer, entry)
    gone = dropped.gone_from_target(steer.project.repo, ledger.run(entry.run), [entry])
    if gone and not entry.is_history:
        return transitions.revert(ledger, entry, *gone[entry.task.id])
    return entry


def _pause_task(steer: steering.Steering, entry: Entry) -> None:
    ledger = steer.project.ledger
    if not (entry.state.succeeded or entry.origin):
        transitions.give(ledger, entry, Order.PAUSE)
        ledger.note(entry.run, "order", task=entry.task.id, state="pause")
        steer.wake_if_live(entry.run)


def _resume(project: Project, name: str | None) -> RunStatus:
    ledger = project.ledger
    if name is None and not ledger.newest_run():
        reclaim(project, Pool(project.repo, project.settings.worktree))
        return status(project)
    run, entry = _subject(project, name) if name is not None else (_last_halted(project), None)
    for child in run.children:
        _resume(project, child)
    now = current_settings.read(project, run)
    with steering.steering(project) as steer:
        if entry:
            _resume_task(steer, now, _named(steer, entry))
        else:
            resume_run(steer, run.id, has_new_settings=now.has_new_settings)
        if steer.run:
            now.record(ledger)
    return status(project, run.id)


def resume_run(steer: steering.Steering, run_id: str, *, has_new_settings: bool = False) -> None:
    """Lift the orders on a run, and put back in line what they or a crash have stopped."""
    ledger = steer.project.ledger
    is_anything_due = False
    for entry in _owned_by(ledger, run_id):
        if entry.orders.stop:
            transitions.give(ledger, entry, Order.RESUME_RUN)
        may_pass_now = entry.failure and entry.failure.kind in _FIXED_BY_SETTINGS
        is_due = schedule.is_stopped_unfinished(entry)
        if not entry.orders.paused:
            is_due = is_due or _awaits_a_landing(ledger, entry)
            is_due = is_due or bool(has_new_settings and may_pass_now)
        if is_due and not entry.orders.cancelled:
            put_back(ledger, entry)
            is_anything_due = True
        is_anything_due = is_anything_due or entry.state.pending
    run = ledger.run(run_id)
    is_unsettled = run.state in (RunState.RUNNING, RunState.INTERRUPTED) or run.orders.paused
    if is_anything_due or is_unsettled:
        transitions.give_run(ledger, run_id, RunOrders.resume)
        ledger.update_run(run_id, message=None)
        steer.wake(run_id)


def _resume_task(steer: steering.Steering, now: current_settings.Present, entry: Entry) -> None:
    ledger = steer.project.ledger
    if entry.state.succeeded or entry.origin:
        return
    entry = now.name_again(ledger, entry, Order.CONTINUE)
    if entry.state.stopped or entry.state is TaskState.FAILED or _awaits_a_landing(ledger, entry):
        put_back(ledger, entry)
    elif not entry.state.pending:
        steer.wake_if_live(entry.run)
        return
    carry_on(steer, entry)
    if ledger.run(entry.run).orders.paused:
        transitions.give_run(ledger, entry.run, lambda orders: orders.allow([entry.task.id]))
    else:
        ledger.update_run(entry.run, message=None)


def _awaits_a_landing(ledger: Ledger, entry: Entry) -> bool:
    """Whether the task rests only because of other tasks, which may have landed since."""
    has_held_tests = entry.state is TaskState.HELD and ledger.red_tests(entry) is not None
    return has_held_tests or schedule.rests_behind_others(entry)


def put_back(ledger: Ledger, entry: Entry, **changes: object) -> None:
    """Put a resting task back in line, or reopen its questions."""
    if entry.questions:
        transitions.ask_again(ledger, entry)
        return
    if entry.state is TaskState.FAILED or entry.reason in GIVEN_UP:
        changes = {"spent": 0, "conflicts": 0, **changes}
    transitions.requeue(ledger, entry, retry=not entry.approved, **changes)


def carry_on(steer: steering.Steering, named: Entry) -> None:
    """Let a task continue, and its dependents follow, unless the run is paused.

    The other tasks of a run that the user has stopped stay as they are.
    """
    ledger = steer.project.ledger
    run, entries = ledger.run(named.run), ledger.entries(named.run)
    wanted = {named.task.id}
    if not named.origin:
        wanted.update(schedule.graph_of(run, entries).dependents(named.task.id))
    unfinished = [e for e in entries if not (e.is_history or e.state.succeeded)]
    has_others = any(entry.task.id not in wanted for entry in unfinished)
    for entry in unfinished:
        if entry.state is TaskState.SKIPPED and (entry.task.id in wanted or not run.orders.stop):
            transitions.requeue(ledger, entry)
    only = sorted(wanted) if has_others else None
    transitions.give_run(ledger, run.id, lambda orders: orders.carry_on(only))
    steer.wake(run.id)


def _stop(project: Project, name: str | None, state: TaskState) -> RunStatus:
    ledger = project.ledger
    run, named = _subject(project, name) if name is not None else (_at_work(project), None)
    for child in run.children:
        _stop(project, child, state)
    with steering.steering(project) as steer:
        was_live = steering.is_live(project, ledger.run(run.id))
        if named:
            stopped = _stop_named(steer, _named(steer, named), state)
        else:
            stopped = _stop_run(steer, ledger.run(run.id), state)
        has_others = any(e.state.active and e not in stopped for e in _owned_by(ledger, run.id))
    for entry in stopped:
        if entry.dispatch and not entry.state.active:  # an agent may be waiting for an answer
            Resident(project.dispatch_folder(entry.dispatch)).end()
    run_continues = named and (was_live or has_others)
    for _ in follow(project, run.id, ledger.last_event()):
        if named and run_continues and not ledger.entry(run.id, named.task.id).state.active:
            break
    return status(project, run.id)


def _stop_named(steer: steering.Steering, entry: Entry, state: TaskState) -> list[Entry]:
    ledger = steer.project.ledger
    if entry.state.succeeded:
        return []
    if state is TaskState.CANCELLED:  # also where it has just failed or been held
        entry = transitions.give(ledger, entry, Order.CANCEL)
        ledger.note(entry.run, "order", task=entry.task.id, state="cancel")
    if state is TaskState.CANCELLED and entry.state is TaskState.SKIPPED:
        transitions.stop(ledger, entry)
    stopped = _stop_task(ledger, entry, state)
    if stopped:
        steer.wake_for(entry.run, [])
    else:
        steer.wake_if_live(entry.run)
    return [stopped] if stopped else []


def _stop_run(steer: steering.Steering, run: Run, state: TaskState) -> list[Entry]:
    ledger = steer.project.ledger
    ledger.note(run.id, "order", state="cancel" if state is TaskState.CANCELLED else "interrupt")
    entries = _owned_by(ledger, run.id)
    stopped = list(filter(None, (_stop_task(ledger, entry, state) for entry in entries)))
    must_wake = bool(stopped) or steering.is_live(steer.project, run)
    if must_wake or not run.kind.worker:
        transitions.give_run(ledger, run.id, lambda orders: orders.stop_as(state))
    if must_wake:
        steer.wake(run.id)
    return stopped


def _stop_task(ledger: Ledger, entry: Entry, state: TaskState) -> Entry | None:
    """Stop a task, or have the supervisor do so. None if there is nothing to stop."""
    dispatch = ledger.last_dispatch(entry)
    is_cancel = state is TaskState.CANCELLED
    if dispatch and dispatch.step is Step.WORK and not entry.state.active:
        entry = transitions.adopt(ledger, entry)
    if entry.state.active:
        return transitions.give(
            ledger, entry, Order.CANCEL_RUN if is_cancel else Order.INTERRUPT_RUN
        )
    would_continue = entry.state in (TaskState.WAITING, TaskState.ASKING, TaskState.INTERRUPTED)
    if is_cancel and (would_continue or ledger.red_tests(entry)):  # held tests land by themselves
        return transitions.stop(ledger, entry)
    return None


def _owned_by(ledger: Ledger, run_id: str) -> list[Entry]:
    return [entry for entry in ledger.entries(run_id) if not entry.is_history]


def _subject(project: Project, name: str) -> tuple[Run, Entry | None]:
    found = find(project, name)
    return (found.run, found.entry) if isinstance(found, Found) else (found, None)


def _at_work(project: Project) -> Run:
    """The newest live run, or else the one that was last at work."""
    recent = project.ledger.runs_last_woken(_RUNS_THAT_MAY_BE_LIVE)
    live = [run for run in recent if steering.is_live(project, run)]
    if live:
        return max(live, key=lambda run: run.started)
    return recent[0] if recent else find_run(project, None)


def _last_halted(project: Project) -> Run:
    """The run that was last at work if it has not finished, or else the latest."""
    for run in project.ledger.runs_last_woken(1):
        is_going = steering.is_live(project, run) and not run.orders.paused
        if not is_going and run.state not in (RunState.FINISHED, RunState.NEEDS_INPUT):
            return run
    return find_run(project, None)
