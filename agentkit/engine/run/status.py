"""Where a run stands, in the form that `run`, `status`, `wait` and `resume` report."""

import shlex
import time
from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.kinds import Mode
from agentkit.core.report.findings import Finding
from agentkit.core.report.report import Question
from agentkit.core.states import NO_LAND, FailureClass, RunState, TaskState
from agentkit.engine.project import heartbeat, steering
from agentkit.engine.project.dropped import Gone, gone_from_target
from agentkit.engine.project.heartbeat import Health
from agentkit.engine.project.lookup import Names, find_run
from agentkit.engine.project.project import Project
from agentkit.engine.run import next_steps
from agentkit.engine.run.advice import advise
from agentkit.engine.run.next_steps import NextStep
from agentkit.engine.run.schedule import is_held_by_request
from agentkit.files import is_disk_full
from agentkit.ledger.ledger import DamagedRecord
from agentkit.ledger.records import SALVAGED, SNAPSHOTS, Entry, Run


class TaskStatus(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    state: TaskState
    dispatch: str | None
    attempts: int
    commit: str | None
    branch: str | None
    failure: FailureClass | None
    reason: str | None
    message: str | None
    hint: str | None
    undeclared: tuple[str, ...]
    missed_files: bool
    """The task names its files, and its worker changed only other ones."""
    questions: tuple[Question, ...]
    tokens: int
    cost: float | None
    basis: Literal["measured", "estimated"]
    checked: bool
    """False where no check is set, so that only the gates have seen the work."""
    unchanged: bool
    """Its worker reported that nothing needed changing, and changed nothing."""
    carried: bool
    """The run was not asked for it, and took it over because its tests await an implementation."""
    action: str | None
    elapsed: float | None
    mode: Mode
    before: str | None
    """In direct mode, the commit with your files as they were."""
    summary: str | None
    findings: tuple[Finding, ...]
    children: "list[TaskStatus]"
    """Those that its worker spawned, and its reviewers. `tokens` and `cost` include theirs."""

    @property
    def ok(self) -> bool:
        return self.state.succeeded or (self.state is TaskState.HELD and self.reason == NO_LAND)


class RunStatus(Struct, frozen=True, kw_only=True):
    run: str | None
    """None where nothing has run yet."""
    state: RunState
    replayed: bool = False
    supervisor_pid: int | None
    live: bool
    """Whether a supervisor is at work. A paused run has one until its workers have ended."""
    health: Health | None
    """The supervisor's, unless it has ended in good order."""
    plan: str | None
    target: str | None
    elapsed: float
    message: str | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """What starting the run changed outside the repository."""
    close: str | None = None
    """For a plan that agentkit never writes: the command that closes what has landed."""
    kind: str | None = None
    parent: str | None = None
    children: tuple[str, ...] = ()
    """For the kind `orchestrate`, the runs whose tasks these are."""
    tasks: list[TaskStatus]
    next: tuple[NextStep, ...] = ()
    """The commands that take the run further, the most useful first."""

    @property
    def ok(self) -> bool:
        """Whether every task that was asked for has landed, was done, or is held by request."""
        return all(task.ok or task.carried for task in self.tasks)


def status(project: Project, name: str | None = None) -> RunStatus:
    """Of the run named, or that of the task or dispatch named, or the latest."""
    found, warnings = project.despite_lost_ledger(lambda: _status(project, name))
    damaged = (DamagedRecord(name).message for name in project.ledger.damaged)
    return replace(found, warnings=(*warnings, *found.warnings, *damaged))


def _no_run(project: Project) -> RunStatus:
    refs = project.repo.refs(f"{SNAPSHOTS}d-*", SALVAGED)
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
        warnings=tuple(f"work of no known task is on {ref}" for ref in refs),
        tasks=[],
    )


def _status(project: Project, name: str | None) -> RunStatus:
    ledger = project.ledger
    if name is None and not ledger.runs(most=1):
        return _no_run(project)
    run = find_run(project, name)
    return _of_run(project, run.id) if run.kind.worker else _of_children(project, run)


def _of_children(project: Project, run: Run) -> RunStatus:
    parts = [_of_run(project, child) for child in run.children]
    states = {part.state for part in parts} - {RunState.CANCELLED}
    rest = RunState.CANCELLED if run.orders.stop is TaskState.CANCELLED else RunState.FINISHED
    own = _of_run(project, run.id)
    ends = (project.ledger.run(part.run or "").started + part.elapsed for part in parts)
    latest = {(part.plan, task.id): task for part in parts for task in part.tasks}  # over retries
    steps = list(dict.fromkeys(step for part in parts for step in part.next))
    if any(part.live for part in parts):
        steps = next_steps.while_live(run.id, is_paused=RunState.RUNNING not in states)
    return replace(
        own,
        next=tuple(steps),
        state=next((s for s in RunState if s in states and s is not RunState.FINISHED), rest),
        live=any(part.live for part in parts),
        elapsed=round(max(ends, default=run.started) - run.started, 2),
        message=None if parts else run.kind.guidance.replace("{run}", run.id),
        warnings=tuple(dict.fromkeys(w for part in (own, *parts) for w in part.warnings)),
        children=run.children,
        tasks=list(latest.values()),
    )


def _of_run(project: Project, run_id: str) -> RunStatus:
    ledger = project.ledger
    # The supervisor records its end and then exits; a command takes hold and then records a start.
    was_alive = steering.lifeline(project, run_id).alive()
    run, entries = ledger.run(run_id), ledger.entries(run_id)
    live = run.state is RunState.RUNNING and (was_alive or steering.is_live(project, run))
    state = run.state
    if state is RunState.RUNNING and (run.orders.paused or not live):
        state = RunState.PAUSED if live else RunState.INTERRUPTED
    gone = gone_from_target(project.repo, run, entries)
    names = Names(project)
    tasks = [task_status(project, run, e, live, gone.get(e.task.id), names) for e in entries]
    landed = [task.id for task in tasks if task.state is TaskState.LANDED]
    if live:
        steps = next_steps.while_live(run.id, is_paused=run.orders.paused)
    else:
        steps = _steps_at_rest(project, run, entries, gone, names)
    is_due = run.state is RunState.RUNNING
    health = heartbeat.health(project.run_folder(run.id), live) if is_due else None
    last = max((entry.ended or entry.started or 0 for entry in entries), default=0)
    return RunStatus(
        run=run.id,
        state=state,
        supervisor_pid=run.supervisor if live else None,
        live=live,
        health=health,
        plan=run.plan,
        target=run.target,
        elapsed=round(
            (time.time() if live else run.ended or max(last, run.started)) - run.started, 2
        ),
        message=_message(project, run, health),
        warnings=run.warnings,
        close=f"{run.close_command} {shlex.join(landed)}" if run.close_command and landed else None,
        kind=run.kind.name,
        parent=run.request.parent,
        tasks=tasks,
        next=tuple(steps),
    )


def _steps_at_rest(
    project: Project, run: Run, entries: list[Entry], gone: Collection[str], names: Names
) -> list[NextStep]:
    """The run's own next steps, and then those of the runs that took its open tasks over."""
    ledger, name_of = project.ledger, names.of
    steps = next_steps.at_rest(ledger, run, entries, gone, name_of)
    moved = (ledger.current_of(entry) for entry in entries if entry.moved_to)
    owners = dict.fromkeys(entry.run for entry in moved if entry and not entry.state.succeeded)
    for owner in filter(None, map(ledger.run_if_known, owners)):
        if steering.is_live(project, owner):
            steps += next_steps.while_live(owner.id, is_paused=owner.orders.paused)[:1]
        else:
            theirs = ledger.entries(owner.id)
            gone = gone_from_target(project.repo, owner, theirs)
            steps += next_steps.at_rest(ledger, owner, theirs, gone, name_of)
    return list(dict.fromkeys(steps))


def _message(project: Project, run: Run, health: Health | None) -> str | None:
    if health == "stuck":
        then = f"end it, then `agentkit resume {run.id}`"
        return f"its supervisor (pid {run.supervisor}) is stuck; {then}"
    if health != "dead":
        return run.message
    if is_disk_full(project.repo.state):  # then it could not even write down why it ended
        return "the disk is full; free some space"
    return f"its supervisor is gone; {project.run_folder(run.id) / 'supervisor.log'} may say why"


def _as_it_stands(project: Project, entry: Entry, gone: Gone | None) -> Entry:
    """The record, without a claim of success that has since become untrue."""
    if gone:
        return replace(entry, state=TaskState.CANCELLED, commit=None, **gone._asdict())
    if entry.moved_to and is_held_by_request(entry):
        current = project.ledger.current_of(entry)
        if not (current and (current.state.succeeded or is_held_by_request(current))):
            return replace(entry, reason=None)
    return entry


def task_status(
    project: Project, run: Run, entry: Entry, live: bool, gone: Gone | None, names: Names
) -> TaskStatus:
    entry = _as_it_stands(project, entry, gone)
    state, branch = entry.state, entry.branch
    if state.active and not live:
        state = TaskState.INTERRUPTED
    if state is TaskState.INTERRUPTED and not entry.moved_to:
        dispatch = project.ledger.last_dispatch(entry)
        if dispatch and dispatch.snapshot not in (None, dispatch.branch_at):
            branch = SNAPSHOTS + dispatch.id
    nested = (child for child in project.ledger.nested(entry) if child.started)
    children = [task_status(project, run, child, live, None, names) for child in nested]
    costs = [cost for cost in (entry.cost, *(c.cost for c in children)) if cost is not None]
    until = time.time() if state.active else entry.ended
    return TaskStatus(
        id=entry.task.id,
        title=entry.task.title,
        state=state,
        dispatch=entry.dispatch,
        attempts=entry.attempts,
        commit=entry.commit,
        branch=branch,
        failure=entry.failure.kind if entry.failure else None,
        reason=entry.reason,
        message=entry.message,
        hint=None if entry.origin else advise(run, entry, state, names.of),
        undeclared=entry.undeclared,
        missed_files=entry.missed_files,
        questions=entry.questions if state is TaskState.ASKING else (),
        tokens=entry.tokens + entry.live_tokens + sum(child.tokens for child in children),
        cost=sum(costs) if costs else None,
        basis="measured"
        if entry.tokens + entry.live_tokens and not entry.estimated
        else "estimated",
        checked=bool(run.checks or entry.task.checks or entry.has_late_checks),
        unchanged=entry.unchanged and entry.failure is None,
        carried=entry.carried,
        action=entry.action if state.active else None,
        elapsed=round(until - entry.started, 2) if until and entry.started else None,
        mode=Mode.REVIEW if entry.origin and entry.origin.reviews else run.mode,
        before=entry.before,
        summary=entry.summary,
        findings=entry.findings,
        children=children,
    )
