"""`resume`: continue a run or a task. Other commands that restart a task use this code too."""

from msgspec.structs import replace

from agentkit.commands import current_settings
from agentkit.commands.run_or_task import entry_for_order, owned_entries, resolve
from agentkit.core.lifecycle import Order, RunOrders
from agentkit.core.plan.task import Task
from agentkit.core.states import GIVEN_UP, FailureClass, RunState, TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.orphaned_slots import reclaim_slots
from agentkit.engine.project.project import Project
from agentkit.engine.run import brief, schedule
from agentkit.engine.run.answers import goes_on_unattended
from agentkit.engine.run.required_versions import require_recent_providers
from agentkit.engine.run.status import RunStatus, status
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step

_FIXED_BY_SETTINGS = (
    FailureClass.SETUP,
    FailureClass.SPAWN,
    FailureClass.CONFIG,
    FailureClass.BUDGET,
)
"""Failures that a change of settings may fix."""


def resume(project: Project, name: str | None = None) -> RunStatus:
    """Continue a run or a task after a pause, a crash or a stop, with the current settings.

    A task that was cancelled or paused by name, or has failed, continues only if it is named.
    """
    resumed, warnings = project.retry_if_ledger_lost(lambda: _resume(project, name))
    return replace(resumed, warnings=(*warnings, *resumed.warnings))


def _resume(project: Project, name: str | None) -> RunStatus:
    ledger = project.ledger
    if name is None and not ledger.newest_run():
        reclaim_slots(project, Pool(project.repo, project.settings.worktree))
        return status(project)
    run, entry = resolve(project, name, default=_run_to_resume)
    for child in run.children:
        _resume(project, child)
    current = current_settings.read(project, run)
    due = _tasks_due_for_a_turn(ledger, current, entry)
    warnings = require_recent_providers(project, current.run, due)
    with run_control.change_and_wake(project) as control:
        if entry:
            _resume_task(control, current, entry_for_order(control, entry))
        else:
            resume_run(control, current.run, has_new_settings=current.has_new_settings)
        if control.run:
            current.store(ledger)
            for warning in warnings:
                ledger.warn(run.id, warning)
    return status(project, run.id)


def _tasks_due_for_a_turn(
    ledger: Ledger, current: current_settings.Current, named: Entry | None
) -> list[Task]:
    """Return the tasks that resuming would give to a worker.

    If any work is under way, there are none: that work must be able to land without a worker.
    """
    entries = owned_entries(ledger, current.run.id)
    if any(entry.state.active for entry in entries):
        return []
    if named:
        is_due = named.state.pending or named.state.stopped or named.state is TaskState.FAILED
        due = [named] if is_due else []
    else:
        due = [
            entry
            for entry in entries
            if entry.state.pending or _should_requeue(ledger, entry, current.has_new_settings)
        ]
    return [
        entry.task
        for entry in due
        if not (entry.is_nested or entry.approved or entry.task.ambiguity)
        and entry.state is not TaskState.HELD
    ]


def resume_run(
    control: run_control.RunControl, resumed: Run, *, has_new_settings: bool = False
) -> None:
    """Lift the orders on a run, and requeue the tasks that those orders or a crash stopped.

    `resumed` has the settings that the run continues with.
    """
    ledger, run_id = control.project.ledger, resumed.id
    is_anything_due = False
    for entry in owned_entries(ledger, run_id):
        if entry.orders.stop:
            transitions.order_task(ledger, entry, Order.RESUME_RUN)
        if _should_requeue(ledger, entry, has_new_settings):
            requeue_task(ledger, entry)
            is_anything_due = True
        elif goes_on_unattended(resumed, entry):
            is_anything_due = True
    run = ledger.run(run_id)
    is_unsettled = run.state in (RunState.RUNNING, RunState.INTERRUPTED) or run.orders.paused
    if is_anything_due or is_unsettled:
        transitions.order_run(ledger, run_id, RunOrders.resume)
        ledger.update_run(run_id, message=None)
        control.wake(run_id)


def _should_requeue(ledger: Ledger, entry: Entry, has_new_settings: bool) -> bool:
    """Whether resuming the whole run gives this task another try."""
    if entry.orders.cancelled:
        return False
    if schedule.is_stopped_unfinished(entry):
        return True
    if entry.orders.paused:
        return False
    if _waits_for_other_tasks(ledger, entry):
        return True
    return bool(has_new_settings and entry.failure and entry.failure.kind in _FIXED_BY_SETTINGS)


def _resume_task(
    control: run_control.RunControl, current: current_settings.Current, entry: Entry
) -> None:
    ledger = control.project.ledger
    if entry.state.succeeded or entry.is_nested:
        return
    entry = current.give_order(ledger, entry, Order.CONTINUE)
    if (
        entry.state.stopped
        or entry.state is TaskState.FAILED
        or _waits_for_other_tasks(ledger, entry)
    ):
        requeue_task(ledger, entry)
    elif not goes_on_unattended(current.run, entry):
        control.wake_if_live(entry.run)
        return
    continue_with_dependents(control, entry)
    if ledger.run(entry.run).orders.paused:
        transitions.order_run(ledger, entry.run, lambda orders: orders.allow([entry.task.id]))
    else:
        ledger.update_run(entry.run, message=None)


def _waits_for_other_tasks(ledger: Ledger, entry: Entry) -> bool:
    """Whether the task stopped only because of other tasks, which may have landed since."""
    has_held_tests = entry.state is TaskState.HELD and ledger.held_tests_dispatch(entry) is not None
    return has_held_tests or schedule.is_blocked_by_dependency(entry)


def requeue_task(ledger: Ledger, entry: Entry, **changes: object) -> None:
    """Make a stopped task wait for a worker again, or reopen its questions if it has any."""
    if entry.questions:
        transitions.ask_again(ledger, entry)
        return
    if entry.state is TaskState.FAILED or entry.reason in GIVEN_UP:
        changes = {"spent": 0, "conflicts": 0, **changes}
    transitions.requeue(ledger, entry, retry=not entry.approved, **changes)


def reopen_dispatch(ledger: Ledger, entry: Entry) -> None:
    """Requeue a task so that its last dispatch, and so the same session, takes another turn."""
    dispatch = None if entry.fresh else ledger.last_dispatch(entry)
    is_usable = dispatch and dispatch.run == entry.run and not (dispatch.commit or dispatch.stale)
    if dispatch and dispatch.lineup:  # an open race continues as it is, and a closed one cannot
        is_usable = False
    if dispatch and is_usable and dispatch.step is not Step.WORK:
        says, failure = dispatch.says, dispatch.failure
        if failure:
            lost = f"Your work did not land ({failure.kind}): {failure.message}\n{failure.output}"
            lost += f"\n\n{brief.KEEP_THE_TESTS}"
            says = f"{says}\n\n{lost}" if says else lost
        changes = {"failure": None, "ended": None, "repairs": 0, "limited_since": None}
        ledger.update_dispatch(dispatch.id, step=Step.PREPARE, says=says, **changes)
    entry = ledger.update_entry(entry.run, entry.task.id, approved=False, questions=())
    requeue_task(ledger, entry, carried=False, spent=entry.spent)


def continue_with_dependents(control: run_control.RunControl, named: Entry) -> None:
    """Let a task continue, and then the tasks that depend on it, unless the run is paused.

    If the user has stopped the run, its other tasks stay as they are.
    """
    ledger = control.project.ledger
    run, entries = ledger.run(named.run), ledger.entries(named.run)
    wanted = {named.task.id}
    if not named.origin:
        wanted.update(schedule.graph_of(run, entries).dependents(named.task.id))
    unfinished = [e for e in entries if not (e.is_history or e.state.succeeded)]
    has_others = any(entry.task.id not in wanted for entry in unfinished)
    for entry in unfinished:
        is_wanted = entry.task.id in wanted
        if entry.state is TaskState.SKIPPED and (is_wanted or not run.orders.stop):
            transitions.requeue(ledger, entry)
        elif is_wanted and schedule.is_held_behind(entry) and not entry.orders.is_halted:
            requeue_task(ledger, entry)  # the work that it was built on may change
    only = sorted(wanted) if has_others else None
    transitions.order_run(ledger, run.id, lambda orders: orders.continue_tasks(only))
    control.wake(run.id)


def _run_to_resume(project: Project) -> Run:
    """Return the run that was active last if it is halted and unfinished, or else the latest."""
    for run in project.ledger.runs_last_woken(1):
        is_going = run_control.is_live(project, run) and not run.orders.paused
        if not is_going and run.state not in (RunState.FINISHED, RunState.NEEDS_INPUT):
            return run
    return find_run(project, None)
