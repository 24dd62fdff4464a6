"""Apply the user's edits of the plan to a run's tasks. A task that has begun keeps its text."""

from difflib import get_close_matches
from itertools import count

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Task
from agentkit.core.states import OUT_OF_PLAN, TICKED_BEFORE_LANDING, TaskState
from agentkit.engine.plan.live_plan import Reading
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.run import ownership
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.race import races
from agentkit.engine.run.task_settings import first_workers, own_account
from agentkit.engine.steps.preflight import try_task
from agentkit.ledger import transitions
from agentkit.ledger.records import Entry, Run, Step

_WHAT_THE_WORKER_WAS_ASKED = ("id", "text", "lineage", "line", "done", "optional", "aside")


def replan(context: RunContext, run: Run, reading: Reading) -> bool:
    """Add, update and close the run's tasks to match the plan.

    Returns False if this must be repeated later, because an edit concerns a task that is running.
    """
    ledger = context.ledger
    wanted = {task.key: (place, task) for place, task in enumerate(reading.runnable)}
    with ledger.transaction():
        if ledger.has_changed_since(run):  # the reading may be older than that command
            return False
        entries = ledger.entries(run.id)
        left_out = _add_new_tasks(context, run, reading, entries)
        is_complete = True
        for entry in entries:
            place, task = wanted.get(entry.task.key, (entry.position, None))
            if place != entry.position:
                ledger.update_entry(run.id, entry.task.id, position=place)
            if entry.is_history:
                continue
            if task and entry.task.ambiguity:
                task = _blocked_if_reworded(task, entries, reading)
            if task and left_out:
                task = _blocked_by_left_out(task, left_out)
            if not _update_entry(context, entry, task, reading):
                is_complete = False
    return is_complete


def _update_entry(context: RunContext, entry: Entry, task: Task | None, reading: Reading) -> bool:
    """Update one entry, and return False if an edit must wait until the task stops.

    `task` is what the plan would run now. It is None for a task that is ticked or set aside.
    """
    ledger, written = context.ledger, reading.written.get(entry.task.key)
    if entry.orders.despite_tick and written and not written.done:
        entry = transitions.set_despite_tick(ledger, entry, False)
    dispatch = ledger.last_dispatch(entry) if not entry.state.succeeded else None
    has_begun = dispatch is not None and dispatch.step is not Step.ENDED
    is_in_line = entry.state is TaskState.WAITING or entry.reason in OUT_OF_PLAN
    if is_in_line and not has_begun:
        _update_unstarted(context, entry, task, reading)
        return True
    if entry.state.succeeded and not task:
        return True
    ticked = is_ticked(context.run, entry, reading)
    if ticked and is_in_line and dispatch and dispatch.step is not Step.WORK and not dispatch.move:
        if dispatch.step is Step.LAND:
            transitions.replan(ledger, entry, TaskState.HELD, "task-changed", TICKED_BEFORE_LANDING)
        else:
            ledger.update_dispatch(dispatch.id, step=Step.ENDED)
            races.close(ledger, entry)
            _close_as_done(context, entry, "ticked", "the task was ticked in the plan")
        return True
    _update_fields(context, entry, task or written)
    is_same = written is not None and not ticked and written.text == entry.task.text
    return is_same or not entry.state.pending


def _update_unstarted(
    context: RunContext, entry: Entry, task: Task | None, reading: Reading
) -> None:
    if entry.task.key not in reading.written:
        _close_as_done(context, entry, "removed", "the task was removed from the plan")
    elif is_ticked(context.run, entry, reading):
        _close_as_done(context, entry, "ticked", "the task was ticked in the plan")
    elif task is None:
        if context.run.request.all:
            _close_as_done(
                context, entry, "removed", "the plan no longer marks the task as one to run"
            )
    else:
        task = replace(task, id=entry.task.id, done=False)
        if entry.reason in OUT_OF_PLAN or replace(task, line=entry.task.line) != entry.task:
            context.ledger.update_entry(entry.run, entry.task.id, task=_validated(context, task))
            transitions.replan(context.ledger, entry, TaskState.WAITING, None, None)


def _close_as_done(context: RunContext, entry: Entry, reason: str, message: str) -> None:
    if not entry.state.succeeded:
        transitions.replan(context.ledger, entry, TaskState.DONE, reason, message)


def _update_fields(context: RunContext, entry: Entry, task: Task | None) -> None:
    """Give a task that has begun the plan's checks, files and dependencies, but not its text."""
    begun = entry.task
    if task is None:
        return
    if entry.state.succeeded:
        task = replace(begun, depends_on=task.depends_on, earlier_wave=task.earlier_wave)
    else:
        checks = task.checks
        if begun.lineage and not task.lineage:  # only its own line is at hand, not its parents'
            checks = tuple(dict.fromkeys((*begun.checks, *checks)))
        kept = {name: getattr(begun, name) for name in _WHAT_THE_WORKER_WAS_ASKED}
        task = replace(task, checks=checks, **kept)
    if task == begun:
        return
    if not entry.state.succeeded:
        task = _validated(context, task, needs_worker=False)
    if not (task.ambiguity and entry.state.active):
        context.ledger.update_entry(entry.run, begun.id, task=task)


def _add_new_tasks(
    context: RunContext, run: Run, reading: Reading, entries: list[Entry]
) -> set[str]:
    """Add the plan's new tasks. Returns the ids of the open ones that the run does not take."""
    ledger = context.ledger
    known = {entry.task.key for entry in entries}
    taken = {entry.task.id.casefold() for entry in entries}
    left_out: set[str] = set()
    new = [
        (place, task)
        for place, task in enumerate(reading.runnable)
        if not task.done and task.key not in known
    ]
    if not new:
        return left_out
    paths = [*context.plan.location.paths, *ownership.plan_aliases(ledger, run)]
    for place, task in new:
        other = ownership.current_record(ledger, run, paths, task)
        if run.orders.closed or other:
            if not (other and other.state is TaskState.LANDED):
                left_out.add(task.id)
            if other and not (run.orders.closed or other.state.succeeded):
                ledger.warn(
                    run.id, f"{task.id} is not part of this run, because it belongs to {other.run}"
                )
            continue
        task = _blocked_by_left_out(_blocked_if_reworded(task, entries, reading), left_out)
        task = _validated(context, _with_free_id(task, taken))
        transitions.create(ledger, ownership.new_entry(run, task, place))
        about = {"task": task.id, "state": TaskState.WAITING}
        ledger.record_event(run.id, "task", message="the task was added to the plan", **about)
    return left_out


def _validated(context: RunContext, task: Task, *, needs_worker: bool = True) -> Task:
    """Return the task, with the reason in `ambiguity` if it cannot run."""
    try:
        try_task(context.run, task, context.masker)
        if needs_worker:
            for worker in first_workers(context.run, task):
                own_account(context.run, worker).require_usable(context.project.env)
    except AgentkitError as error:
        return replace(task, ambiguity=error.message)
    return task


def _blocked_by_left_out(task: Task, left_out: set[str]) -> Task:
    """Return the task, marked as unable to run if it depends on a task outside the run."""
    for name in task.depends_on:
        if name in left_out:
            return replace(task, ambiguity=f"waiting for {name}, which is not part of this run")
    return task


def _blocked_if_reworded(task: Task, entries: list[Entry], reading: Reading) -> Task:
    """Return the task, marked as unable to run if it resembles a begun task that left the plan.

    A task with no id is known by its text, so a corrected typo looks like a new task.
    """
    gone = (e for e in entries if e.dispatches and e.task.key not in reading.written)
    begun = {e.task.text: e.task.id for e in gone if not e.state.succeeded}
    alike = get_close_matches(task.text, begun, n=1) if task.numbered else []
    if not alike:
        return task
    old = begun[alike[0]]
    return replace(
        task, ambiguity=f"this task looks like a reworded {old}; land or discard {old} first"
    )


def _with_free_id(task: Task, taken: set[str]) -> Task:
    """Renumber a task if its id is taken. A task with no id is numbered by its position."""
    name = task.id
    numbers = count(len(taken) + 1)
    while name.casefold() in taken:
        name = str(next(numbers))
    taken.add(name.casefold())
    return replace(task, id=name)
