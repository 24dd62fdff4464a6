"""`cancel` and Ctrl-C: stop workers and keep their work."""

from agentkit.commands.events import follow
from agentkit.commands.run_or_task import (
    entry_for_order,
    last_active_run,
    owned_entries,
    resolve,
)
from agentkit.commands.wait import wait
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import task_name
from agentkit.engine.project.project import Project
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.engine.run.race import races
from agentkit.engine.run.status import RunStatus, status
from agentkit.hosts import resident
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run


def cancel(project: Project, name: str | None = None) -> RunStatus:
    """Stop the workers of a run or of one task. Return once their work is saved in git."""
    return _stop(project, name, TaskState.CANCELLED)


def cancel_all(project: Project) -> list[RunStatus]:
    """Cancel every live run, and every dead one whose workers may still be running.

    All get the order first, so that none works on while another stops.
    """
    refuse_worker(project, "control a run")
    with_workers = [entry.run for entry in project.ledger.unfinished() if entry.state.active]
    names = dict.fromkeys([run.id for run in run_control.live_runs(project)] + with_workers)
    runs = list(filter(None, map(project.ledger.run_if_known, names)))
    for run in runs:
        _order_stop(project, run, None, TaskState.CANCELLED)
    return [wait(project, run.id) for run in runs]


def interrupt(project: Project, name: str | None = None) -> RunStatus:
    """Stop workers as Ctrl-C does. Unlike with `cancel`, tasks not yet started keep waiting."""
    return _stop(project, name, TaskState.INTERRUPTED)


def _stop(project: Project, name: str | None, state: TaskState) -> RunStatus:
    ledger = project.ledger
    run, named = resolve(project, name, default=last_active_run)
    for child in run.children:
        _stop(project, child, state)
    run_continues = _order_stop(project, run, named, state)
    for _ in follow(project, run.id, ledger.last_event_seq()):
        if named and run_continues and not ledger.entry(run.id, named.task.id).state.active:
            break
    return status(project, run.id)


def _order_stop(project: Project, run: Run, named: Entry | None, state: TaskState) -> bool:
    """Order a run to stop, or only its `named` task. Return whether the run continues."""
    ledger = project.ledger
    with run_control.change_and_wake(project) as control:
        was_live = run_control.is_live(project, ledger.run(run.id))
        if named:
            stopped = _stop_named_task(control, entry_for_order(control, named), state)
        else:
            stopped = _stop_run(control, ledger.run(run.id), state)
        has_others = any(e.state.active and e not in stopped for e in owned_entries(ledger, run.id))
    for entry in stopped:
        for worker in () if entry.state.active else races.workers_of(ledger, entry):
            if worker.dispatch:  # its agent may be waiting for an answer
                resident.stop_and_clean_up(project.dispatch_folder(worker.dispatch))
    return named is not None and (was_live or has_others)


def _stop_named_task(
    control: run_control.RunControl, entry: Entry, state: TaskState
) -> list[Entry]:
    ledger = control.project.ledger
    if entry.state.succeeded:
        return []
    _require_not_chosen(control.project, entry)
    if state is TaskState.CANCELLED:  # even if the task has just failed or been held
        entry = transitions.order_task(ledger, entry, Order.CANCEL)
        ledger.record_event(entry.run, "order", task=entry.task.id, state="cancel")
        if entry.state is TaskState.SKIPPED:
            transitions.stop(ledger, entry)
    stopped = _stop_entry(ledger, entry, state)
    if entry.entrant:
        _end_race_if_empty(control, ledger.entry(entry.run, entry.entrant.task))
    if stopped is None:
        control.wake_if_live(entry.run)
        return []
    control.wake_for(entry.run, [])
    return [stopped]


def _end_race_if_empty(control: run_control.RunControl, task: Entry) -> None:
    """Cancel a task once all its entrants are cancelled, so that its next run starts a new race."""
    ledger = control.project.ledger
    if not task.is_racing or races.contenders(ledger, task):
        return
    if task.state.active:  # the supervisor ends the race
        control.wake_for(task.run, [])
    elif not races.has_open_turn(ledger, task):
        races.close(ledger, task)
        _stop_entry(
            ledger, ledger.update_entry(task.run, task.task.id, questions=()), TaskState.CANCELLED
        )


def _require_not_chosen(project: Project, entry: Entry) -> None:
    """Refuse an entrant whose work its task continues with. Only the task's orders stop that."""
    dispatch = project.ledger.last_dispatch(entry)
    if entry.entrant and dispatch and dispatch.task != entry.task.id:
        message = (
            f"cannot cancel entrant {entry.entrant.number} of {dispatch.task}: "
            "the race is over, and the task has taken its work"
        )
        name = task_name(project, dispatch.run, dispatch.task)
        raise AgentkitError("nested-task", message, f"`agentkit cancel {name}` stops the task")


def _stop_run(control: run_control.RunControl, run: Run, state: TaskState) -> list[Entry]:
    ledger = control.project.ledger
    ledger.record_event(
        run.id, "order", state="cancel" if state is TaskState.CANCELLED else "interrupt"
    )
    results = [_stop_entry(ledger, entry, state) for entry in owned_entries(ledger, run.id)]
    stopped = [entry for entry in results if entry]
    must_wake = bool(stopped) or run_control.is_live(control.project, run)
    if must_wake or not run.kind.worker:
        transitions.order_run(ledger, run.id, lambda orders: orders.stop_as(state))
    if must_wake:
        control.wake(run.id)
    return stopped


def _stop_entry(ledger: Ledger, entry: Entry, state: TaskState) -> Entry | None:
    """Stop a task, or order the supervisor to. Return None if there is nothing to stop."""
    is_cancel = state is TaskState.CANCELLED
    if not entry.state.active and races.has_open_turn(ledger, entry):
        entry = transitions.adopt(ledger, entry)
    if entry.state.active:
        order = Order.CANCEL_RUN if is_cancel else Order.INTERRUPT_RUN
        return transitions.order_task(ledger, entry, order)
    would_continue = entry.state in (TaskState.WAITING, TaskState.ASKING, TaskState.INTERRUPTED)
    if is_cancel and (
        would_continue or ledger.held_tests_dispatch(entry)
    ):  # held tests land by themselves
        return transitions.stop(ledger, entry)
    return None
