"""Build the status of a run, which `run`, `status`, `wait` and `resume` report.

The fields are the keys of its JSON. `./dev docs` copies each docstring to docs/reference.md.
"""

import shlex
import time
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.plan.planning import Planned
from agentkit.core.states import RunState, TaskState
from agentkit.engine.project import heartbeat, run_control
from agentkit.engine.project.dropped_commits import gone_from_target
from agentkit.engine.project.heartbeat import Health
from agentkit.engine.project.lookup import TaskNames, find_run
from agentkit.engine.project.project import Project
from agentkit.engine.run import next_steps
from agentkit.engine.run.next_steps import NextStep
from agentkit.engine.run.task_status import TaskStatus, task_status
from agentkit.files import is_disk_full
from agentkit.ledger.ledger import DamagedRecord
from agentkit.ledger.records import SALVAGED_REFS, SNAPSHOT_REFS, Baseline, Entry, Run


class RunStatus(Struct, frozen=True, kw_only=True):
    """The status of one run."""

    run: str | None
    """The run's id, or null if nothing has run yet."""
    state: RunState
    """The run's state."""
    replayed: bool = False
    """Whether a repeated request returned this earlier run."""
    supervisor_pid: int | None
    """The id of the run's process."""
    live: bool
    """Whether the run's process is alive."""
    health: Health | None
    """`busy`, `stuck` or `dead`. Null after the run's process has exited normally."""
    plan: str | None
    """The plan's path."""
    target: str | None
    """The target branch."""
    elapsed: float
    """The run's duration in seconds."""
    message: str | None
    """A note about the run, such as why it stopped."""
    warnings: tuple[str, ...]
    """The run's warnings."""
    baseline: Baseline | None = None
    """Whether the checks passed (`green`) or failed (`red`) before any change. Null if unknown."""
    flaky: tuple[str, ...] = ()
    """The checks that have both passed and failed on the same files."""
    notes: tuple[str, ...] = ()
    """What starting the run changed outside the repository, such as installing a drain hook."""
    close: str | None = None
    """For a Beads plan, the command that closes the landed tasks."""
    planned: Planned | None = None
    """For `plan`, [what the planner wrote](plans.md#having-an-agent-write-the-plan).

    It has the `path`, the `graph` as text, how many tasks can run `at_once`, the `checks` that are
    new and the `removed_checks` (each a `task` and a `command`), the ids that were `added`,
    `changed` and `removed` or given `changes_tests`, the path of the `previous` version,
    `warnings`, and the `command` that runs the plan.
    """
    kind: str | None = None
    """The run's kind, such as `spinoff`."""
    parent: str | None = None
    """The id of the `orchestrate` run that this run belongs to."""
    children: tuple[str, ...] = ()
    """For an `orchestrate` run, the ids of the runs that its `tasks` come from."""
    tasks: list[TaskStatus]
    """The task objects."""
    next: tuple[NextStep, ...] = ()
    """Suggested next steps, the most useful first. Each has a `command` and its `effect`."""

    @property
    def ok(self) -> bool:
        """Whether every task that was asked for has landed, was done, or is held by request."""
        return all(task.ok or task.carried for task in self.tasks)


def status(project: Project, name: str | None = None) -> RunStatus:
    """Return the status of the named run, of the named task's or dispatch's, or of the latest."""
    found, warnings = project.retry_if_ledger_lost(lambda: _named_status(project, name))
    damaged = (DamagedRecord(name).message for name in project.ledger.damaged)
    return replace(found, warnings=(*warnings, *found.warnings, *damaged))


def _empty_status(project: Project) -> RunStatus:
    """Return the status of a repository with no runs. It warns of work that a lost ledger left."""
    refs = project.repo.refs(f"{SNAPSHOT_REFS}d-*", SALVAGED_REFS)
    return RunStatus(
        run=None,
        state=RunState.FINISHED,
        supervisor_pid=None,
        live=False,
        health=None,
        plan=None,
        target=None,
        elapsed=0,
        message=None,
        warnings=tuple(f"work that belongs to no known task is saved on {ref}" for ref in refs),
        tasks=[],
    )


def _named_status(project: Project, name: str | None) -> RunStatus:
    ledger = project.ledger
    if name is None and not ledger.runs(most=1):
        return _empty_status(project)
    run = find_run(project, name)
    if run.kind.worker:
        return _run_status(project, run.id)
    return _parent_status(project, run)


def _parent_status(project: Project, run: Run) -> RunStatus:
    """Return the status of a run that has no worker, combined from those of its child runs."""
    children = [_run_status(project, child) for child in run.children]
    own = _run_status(project, run.id)
    states = {child.state for child in children}
    live = any(child.live for child in children)
    ends = []
    steps: list[NextStep] = []
    warnings = list(own.warnings)
    tasks: dict[tuple[str | None, str], TaskStatus] = {}
    for run_id, child in zip(run.children, children, strict=True):
        ends.append(project.ledger.run(run_id).started + child.elapsed)
        steps += child.next
        warnings += child.warnings
        # A later run's retry of a task replaces the earlier attempt.
        tasks |= {(child.plan, task.id): task for task in child.tasks}
    if live:
        steps = next_steps.while_live(run.id, is_paused=RunState.RUNNING not in states)
    return replace(
        own,
        next=tuple(dict.fromkeys(steps)),
        state=_parent_state(run, states),
        live=live,
        elapsed=round(max(ends, default=run.started) - run.started, 2),
        message=None if children else run.kind.guidance.replace("{run}", run.id),
        warnings=tuple(dict.fromkeys(warnings)),
        baseline=_worst_baseline({child.baseline for child in children}),
        flaky=tuple(dict.fromkeys(check for child in children for check in child.flaky)),
        children=run.children,
        tasks=list(tasks.values()),
    )


def _worst_baseline(baselines: Collection[Baseline | None]) -> Baseline | None:
    if "red" in baselines:
        return "red"
    return "green" if "green" in baselines else None


def _parent_state(run: Run, child_states: Collection[RunState]) -> RunState:
    """Return the first state that an unfinished child has, or else how the parent ended."""
    for state in RunState:
        if state in child_states and state not in (RunState.FINISHED, RunState.CANCELLED):
            return state
    if run.orders.stop is TaskState.CANCELLED:
        return RunState.CANCELLED
    return RunState.FINISHED


def _run_status(project: Project, run_id: str) -> RunStatus:
    ledger = project.ledger
    # Test the lifeline both before and after reading the run. A supervisor records its end and then
    # releases the lifeline, while a command takes the lifeline and then records a start.
    was_alive = run_control.lifeline(project, run_id).alive()
    run, entries = ledger.run(run_id), ledger.entries(run_id)
    live = run.state is RunState.RUNNING and (was_alive or run_control.is_live(project, run))
    state = run.state
    if state is RunState.RUNNING and not live:
        state = RunState.INTERRUPTED
    elif state is RunState.RUNNING and run.orders.paused:
        state = RunState.PAUSED
    gone = gone_from_target(project.repo, run, entries)
    names = TaskNames(project)
    tasks = [task_status(project, run, e, live, gone.get(e.task.id), names) for e in entries]
    if live:
        steps = next_steps.while_live(run.id, is_paused=run.orders.paused)
    else:
        steps = _steps_when_idle(project, run, entries, gone, names)
    planned = entries[0].planned if entries else None
    if planned:
        steps.append(NextStep(planned.command, f"run {planned.path}, once you have read it"))
    health = None
    if run.state is RunState.RUNNING:
        health = heartbeat.health(project.run_folder(run.id), live)
    until = time.time() if live else _end_time(run, entries)
    return RunStatus(
        run=run.id,
        state=state,
        supervisor_pid=run.supervisor if live else None,
        live=live,
        health=health,
        plan=run.plan,
        target=run.target,
        elapsed=round(until - run.started, 2),
        message=_run_message(project, run, health),
        warnings=run.warnings,
        baseline=run.baseline,
        flaky=run.flaky,
        close=_close_command(run, tasks),
        planned=planned,
        kind=run.kind.name,
        parent=run.request.parent,
        tasks=tasks,
        next=tuple(steps),
    )


def _end_time(run: Run, entries: list[Entry]) -> float:
    """Return when a run ended. If its supervisor was killed, use its tasks' latest activity."""
    if run.ended:
        return run.ended
    last_activity = max((entry.ended or entry.started or 0 for entry in entries), default=0)
    return max(last_activity, run.started)


def _close_command(run: Run, tasks: list[TaskStatus]) -> str | None:
    landed = [task.id for task in tasks if task.state is TaskState.LANDED]
    if run.close_command and landed:
        return f"{run.close_command} {shlex.join(landed)}"
    return None


def _steps_when_idle(
    project: Project, run: Run, entries: list[Entry], gone: Collection[str], names: TaskNames
) -> list[NextStep]:
    """Return the run's next steps, and then those of the runs that took over its open tasks."""
    ledger, name_of = project.ledger, names.name_of
    steps = next_steps.when_idle(ledger, run, entries, gone, name_of)
    moved = (ledger.current_of(entry) for entry in entries if entry.moved_to)
    owners = dict.fromkeys(entry.run for entry in moved if entry and not entry.state.succeeded)
    for owner in filter(None, map(ledger.run_if_known, owners)):
        if run_control.is_live(project, owner):
            steps += next_steps.while_live(owner.id, is_paused=owner.orders.paused)[:1]
        else:
            theirs = ledger.entries(owner.id)
            gone = gone_from_target(project.repo, owner, theirs)
            steps += next_steps.when_idle(ledger, owner, theirs, gone, name_of)
    return list(dict.fromkeys(steps))


def _run_message(project: Project, run: Run, health: Health | None) -> str | None:
    if health == "stuck":
        fix = f"kill that process, then run `agentkit resume {run.id}`"
        return f"the run's process (pid {run.supervisor}) is stuck; {fix}"
    if health != "dead":
        return run.message
    if is_disk_full(project.repo.state):  # the supervisor could not log why it ended
        return "the disk is full; free some space"
    log = project.run_folder(run.id) / "supervisor.log"
    return f"the run's process ended unexpectedly; {log} may say why"
