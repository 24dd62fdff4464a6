"""Let a new run take over unfinished tasks from earlier runs, so that no work is done twice.

The earlier run keeps its record of the task as history, which `status` still shows.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.kinds import Mode
from agentkit.core.lifecycle import Order, Orders, apply_order
from agentkit.core.plan.task import Task
from agentkit.core.states import GIVEN_UP, OUT_OF_PLAN, TaskState
from agentkit.engine.plan import plan_moves
from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project, new_id
from agentkit.engine.run.race import races
from agentkit.engine.run.task_settings import lineup_of
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, Run, Step


def new_entry(run: Run, task: Task, position: int) -> Entry:
    """Return the entry of a task that has no earlier work. It is not stored yet."""
    return Entry(
        run=run.id,
        task=task,
        target=run.target,
        scope=run.scope,
        inbox=new_id("i"),
        position=position,
        orders=Orders(no_land=not run.lands),
        fresh=run.request.again,
    )


def orders_of_run(run: Run, task: Task) -> list[Order]:
    """Return the orders that the `run` command gives for one task. `--all` names no task."""
    orders = [Order.RUN if task.key in run.named_keys else Order.RESUME_RUN]
    if not run.lands:
        orders.append(Order.HOLD)
    return orders


def orders_in_new_run(run: Run, task: Task, before: Entry | None) -> Orders:
    """Return the orders that a task has in a new run. `before` is its current record."""
    orders = Orders()
    if before and _is_open(before):
        orders = before.orders
    if before and before.reason in GIVEN_UP:
        orders = apply_order(orders, Order.START_OVER)
    for order in orders_of_run(run, task):
        orders = apply_order(orders, order)
    return orders


def entries_to_take_over(project: Project, run: Run, tasks: Iterable[Task]) -> dict[str, Entry]:
    """Return the records that a new run takes over, by key. Raise if a live run owns one."""
    ledger = project.ledger
    paths = plan_paths(project, run)
    idle_runs: set[str] = set()
    records = {}
    for task in tasks:
        entry = current_record(ledger, run, paths, task)
        if entry is None or not _is_left_over(ledger, task, entry):
            continue
        if entry.run not in idle_runs:
            _require_idle_owner(project, entry)
            idle_runs.add(entry.run)
        if run.mode is Mode.DIRECT and orders_in_new_run(run, task, entry).holds_work:
            raise UsageError(
                "usage",
                f"{task.id} was run with --no-land earlier, and --mode direct cannot hold its "
                "changes back",
                f"name {task.id} to run it anyway, or land or discard its work",
            )
        records[task.key] = entry
    return records


def current_record(
    ledger: Ledger, run: Run, paths: Iterable[str | None], task: Task
) -> Entry | None:
    """Return a task's current record under any of its plan's `paths`, preferring an open one."""
    records = (ledger.current(run.target, run.scope_at(path), task.key) for path in paths)
    return max(filter(None, records), key=_is_open, default=None)


def plan_paths(project: Project, run: Run) -> list[str | None]:
    """Return the plan's paths under which a new run's tasks may have records, its own first."""
    others = _other_plans(project.ledger, run)
    if run.plan is None or not others:
        return [run.plan]
    earlier = plan_moves.earlier_paths(project.repo, run.plan, run.request.tag, among=others)
    return [run.plan, *_aliases_among(others, run), *earlier]


def plan_aliases(ledger: Ledger, run: Run) -> list[str]:
    """Return the other paths that name the run's plan and have unfinished tasks.

    A plan that is a folder can also be named by the folder of one of its tasks.
    """
    return _aliases_among(_other_plans(ledger, run), run)


def _aliases_among(paths: Iterable[str], run: Run) -> list[str]:
    return [path for path in paths if plan_moves.is_same_plan(path, run.plan)]


def _other_plans(ledger: Ledger, run: Run) -> list[str]:
    """Return the paths of the other plans that have unfinished tasks for the run's target."""
    prefix = run.scope_at(None)
    scopes = {entry.scope for entry in ledger.unfinished() if entry.target == run.target}
    paths = {scope.removeprefix(prefix) for scope in scopes if scope.startswith(prefix)}
    return sorted(paths - {run.plan, ""})


def _is_open(entry: Entry) -> bool:
    """Whether a task is unfinished, or is done only because it was ticked or removed."""
    return not entry.state.succeeded or entry.reason in OUT_OF_PLAN


def _is_left_over(ledger: Ledger, task: Task, entry: Entry) -> bool:
    if not _is_open(entry):
        return False
    last = ledger.last_dispatch(entry)
    # A task can look done because its landing was interrupted after the target had moved.
    was_landing = bool(last and last.move and last.step is not Step.ENDED)
    return was_landing or not task.done


def _require_idle_owner(project: Project, entry: Entry) -> None:
    owner = project.ledger.run_if_known(entry.run)
    if owner and run_control.is_live(project, owner):
        task = entry.task.id
        hint = (
            f"`agentkit wait {entry.run}` follows that run; `agentkit cancel {entry.run}` stops it"
        )
        if entry.state in (TaskState.CANCELLED, TaskState.FAILED) or entry.orders.paused:
            hint = f"`agentkit resume {entry.run}:{task}` continues the task in that run"
        message = f"{task} is already part of {entry.run}, which is running"
        raise AgentkitError("already-running", message, hint)


def require_owned(control: run_control.RunControl, entry: Entry) -> Entry:
    """Reread the entry that a command is to act on. Raise if another run now owns the task.

    If two runs have separate unfinished work on the task, this entry becomes the current one.
    """
    project, ledger = control.project, control.project.ledger
    entry = ledger.entry(entry.run, entry.task.id)
    if not entry.is_history:
        return entry
    current = ledger.current_of(entry)
    if entry.state.succeeded and (current is None or current.state.succeeded):
        return entry
    if current is None:
        raise AgentkitError("damaged-record", f"{entry.task.id}: {entry.message}")
    has_separate_work = entry.has_own_work and not entry.state.succeeded
    if has_separate_work and not current.state.succeeded:
        _require_idle_owner(project, current)
        control.fence(ledger.run(current.run))
        return transitions.swap_owner(ledger, current, entry)
    name = f"{current.run}:{current.task.id}"
    raise AgentkitError(
        "taken-over",
        f"{entry.task.id} now belongs to {current.run}, where it is {current.state}",
        f"`agentkit show {name}` shows what to do next",
    )


def take_over(ledger: Ledger, run: Run, entry: Entry, before: Entry) -> Entry:
    """Move a task to this run, with its work and the user's orders. Return its new entry.

    `entry` comes from `new_entry`, and `before` is the earlier run's record.
    """
    orders = orders_in_new_run(run, entry.task, before)
    owner = ledger.run_if_known(before.run) or run
    is_other_mode = owner.mode is not run.mode
    # Work never moves into or out of direct mode: a direct edit is already in the checkout.
    crosses_direct_mode = is_other_mode and Mode.DIRECT in (owner.mode, run.mode)
    task = entry.task
    if run.plan is None:
        task = replace(task, id=before.task.id)
    entry = replace(
        entry,
        task=task,
        orders=orders,
        inbox=before.inbox,
        dispatches=tuple(filter(ledger.dispatch_if_known, before.dispatches)),
        failures=before.failures,
        conflict_paths=before.conflict_paths,
        answers=before.answers,
        branch=before.branch,
        nested=before.nested,
        race=before.race,
        entrants=before.entrants,
        fresh=(entry.fresh and not orders.is_halted) or before.fresh or crosses_direct_mode,
    )
    dispatch = ledger.last_dispatch(before)
    if dispatch and dispatch.step is not Step.ENDED:
        in_flight = before.state.active or races.has_open_turn(ledger, before)
        in_flight = in_flight or dispatch.move is not None
        # Repeating an interrupted `--again` continues its work, instead of starting a third time.
        starts_again = entry.fresh and not (in_flight and owner.request.again)
        is_outdated = starts_again or is_other_mode or before.task.text != entry.task.text
        is_outdated = is_outdated or _asks_for_other_entrants(run, entry.task, dispatch)
        if dispatch.move is None and (is_outdated or before.state is TaskState.BLOCKED):
            ledger.update_dispatch(dispatch.id, step=Step.ENDED, stale=in_flight)
            entry = replace(entry, race=races.close(ledger, before).race)
        else:
            ledger.update_dispatch(dispatch.id, run=entry.run)
            entry = _continue_dispatch(entry, before, dispatch, in_flight=in_flight)
            for entrant in ledger.latest_entrants(before) if before.is_racing else ():
                transitions.hand_over_entrant(ledger, entrant, entry)
    if orders.cancelled and entry.state in (TaskState.WAITING, TaskState.ASKING):
        entry = replace(entry, state=TaskState.CANCELLED, reason=None, message=None)
    transitions.hand_over(ledger, before, entry)
    return entry


def _asks_for_other_entrants(run: Run, task: Task, dispatch: Dispatch) -> bool:
    """Whether the dispatch is an open race, and a new run names workers that are not its own."""
    if not (dispatch.lineup and (run.request.provider or lineup_of(run, task))):
        return False
    return lineup_of(run, task, is_retry=True) != dispatch.lineup


def _continue_dispatch(
    entry: Entry, before: Entry, dispatch: Dispatch, *, in_flight: bool
) -> Entry:
    """Return the new entry of a task whose unfinished dispatch continues in the new run."""
    entry = replace(
        entry,
        attempts=dispatch.attempt,
        summary=before.summary,
        artifacts=before.artifacts,
        denied_tools=before.denied_tools,
        story_complete_reason=before.story_complete_reason,
        fresh=False,
    )
    if in_flight:
        task = replace(entry.task, text=before.task.text)
        return replace(entry, state=TaskState.RUNNING, task=task)
    if before.questions:
        asking = {"state": TaskState.ASKING, "reason": "question", "message": before.message}
        entry = replace(entry, ended=before.ended)  # `run.question_wait` counts from then
        return replace(entry, questions=before.questions, notified=before.notified, **asking)
    if before.state is TaskState.HELD and entry.orders.is_halted:
        return replace(entry, state=before.state, reason=before.reason, message=before.message)
    return entry
