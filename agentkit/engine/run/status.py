"""Build the status of a run and its tasks, which `run`, `status`, `wait` and `resume` report.

The fields are the keys of their JSON. `./dev docs` copies each docstring to docs/reference.md.
"""

import shlex
import time
from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.flags.flag import Flag
from agentkit.core.judge.edits import TestsChanged
from agentkit.core.kinds import Mode
from agentkit.core.plan.planning import Planned
from agentkit.core.report.findings import Finding
from agentkit.core.report.report import Question
from agentkit.core.states import NO_LAND, FailureClass, RunState, TaskState
from agentkit.engine.project import heartbeat, run_control
from agentkit.engine.project.dropped_commits import DroppedCommit, gone_from_target
from agentkit.engine.project.heartbeat import Health
from agentkit.engine.project.lookup import TaskNames, find_run
from agentkit.engine.project.project import Project
from agentkit.engine.run import next_steps
from agentkit.engine.run.next_steps import NextStep
from agentkit.engine.run.schedule import is_held_by_request
from agentkit.engine.run.task_flags import flags_of, has_checks
from agentkit.engine.run.task_hints import hint_for
from agentkit.files import is_disk_full
from agentkit.ledger.ledger import DamagedRecord
from agentkit.ledger.records import SALVAGED_REFS, SNAPSHOT_REFS, Baseline, Entry, Run


class TaskStatus(Struct, frozen=True, kw_only=True):
    """The status of one task."""

    id: str
    """The task's id."""
    title: str
    """The first line of its text."""
    state: TaskState
    """The task's state."""
    dispatch: str | None
    """The id of its latest attempt."""
    attempts: int
    """The number of that attempt."""
    commit: str | None
    """The commit that the task landed as."""
    branch: str | None
    """The ref with work that has not landed."""
    failure: FailureClass | None
    """The class of the task's failure."""
    reason: str | None
    """A code for why the task is in its state."""
    message: str | None
    """The failure or the reason, in words."""
    hint: str | None
    """What to do about it."""
    flags: tuple[Flag, ...] = ()
    """Its [flags](review.md#flags), each with a `kind`, a `label` and a list of `evidence`."""
    accepted: bool = False
    """Whether you have accepted its work in a review."""
    paused: bool = False
    """Whether you have paused it by name."""
    undeclared: tuple[str, ...]
    """Changed paths outside the task's `files`."""
    missed_files: bool
    """Whether the task has `files`, and its worker changed only other files."""
    tests_changed: TestsChanged | None
    """Set if the checks pass only with the task's own edits to the tests.

    It has `edits` (each a `path` and a `change`), the `check` that fails without them, and
    `accepted_by` (`plan`, `reviewer`, `user` or null).
    """
    ci_changed: tuple[str, ...]
    """The CI workflows that the task changes."""
    denied_tools: tuple[str, ...]
    """The last 20 tool calls that the agent's own rules or the guard denied, in any attempt."""
    questions: tuple[Question, ...]
    """Open questions, each with `id`, `question`, `context`, `options` and `recommended`."""
    tokens: int
    """The tokens used."""
    cost: float | None
    """The cost in US dollars, if the provider reports it."""
    basis: Literal["measured", "estimated"]
    """`measured` if the provider reported the tokens, or else `estimated`."""
    checked: bool
    """Whether the task has checks. If not, only the gates see its work."""
    unchanged: bool
    """Whether the worker reported that no change was needed, and made none."""
    carried: bool
    """Whether the run took over the task's held tests without being asked to."""
    action: str | None
    """What the worker or the check is doing now."""
    elapsed: float | None
    """The task's duration in seconds."""
    ended: float | None = None
    """When its latest turn or landing ended, in seconds since the epoch."""
    mode: Mode
    """`worktree`, `review`, `patch` or `direct`."""
    before: str | None
    """In direct mode, the commit with your files from before the worker's edits."""
    summary: str | None
    """The summary from the worker's report."""
    artifacts: tuple[str, ...]
    """The results that the report lists, such as files or links."""
    story_complete_reason: str | None
    """From an hq report, what was delivered or what is missing."""
    findings: tuple[Finding, ...]
    """What a read-only task or a reviewer found, each with `text`, `path`, `line`, `severity`."""
    children: "list[TaskStatus]"
    """Its children and reviewers, as task objects. `tokens` and `cost` include theirs."""

    @property
    def ok(self) -> bool:
        """Whether the task has landed, is done, or is held only because of `--no-land`."""
        return self.state.succeeded or (self.state is TaskState.HELD and self.reason == NO_LAND)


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


def _without_outdated_success(project: Project, entry: Entry, gone: DroppedCommit | None) -> Entry:
    """Return the entry to show, corrected if its work has left the target or is not held now."""
    if gone:
        return replace(entry, state=TaskState.CANCELLED, commit=None, **gone._asdict())
    if entry.moved_to and is_held_by_request(entry):
        current = project.ledger.current_of(entry)
        if not (current and (current.state.succeeded or is_held_by_request(current))):
            return replace(entry, reason=None)
    return entry


def task_status(
    project: Project,
    run: Run,
    entry: Entry,
    live: bool,
    gone: DroppedCommit | None,
    names: TaskNames,
) -> TaskStatus:
    """Return one task's status. `live` is whether its run has a supervisor."""
    entry = _without_outdated_success(project, entry, gone)
    state, branch = entry.state, entry.branch
    if state.active and not live:
        state = TaskState.INTERRUPTED
    if state is TaskState.INTERRUPTED and not (entry.moved_to or run.request.planning):
        dispatch = project.ledger.last_dispatch(entry)
        if dispatch and dispatch.snapshot not in (None, dispatch.branch_at):
            branch = SNAPSHOT_REFS + dispatch.id
    nested = (child for child in project.ledger.nested(entry) if child.started)
    children = [task_status(project, run, child, live, None, names) for child in nested]
    all_costs = (entry.cost, entry.live_cost or None, *(child.cost for child in children))
    costs = [cost for cost in all_costs if cost is not None]
    own_tokens = entry.tokens + entry.live_tokens
    is_measured = own_tokens > 0 and not entry.estimated
    is_reviewer = entry.origin and entry.origin.reviews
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
        hint=None if entry.origin else hint_for(run, entry, state, names.name_of),
        flags=flags_of(project.ledger, run, entry),
        accepted=entry.is_accepted,
        paused=entry.orders.paused,
        undeclared=entry.undeclared,
        missed_files=entry.missed_files,
        tests_changed=entry.tests_changed,
        ci_changed=entry.ci_changed,
        denied_tools=entry.denied_tools,
        questions=entry.questions if state is TaskState.ASKING else (),
        tokens=own_tokens + sum(child.tokens for child in children),
        cost=sum(costs) if costs else None,
        basis="measured" if is_measured else "estimated",
        checked=has_checks(run, entry),
        unchanged=entry.unchanged and entry.failure is None,
        carried=entry.carried,
        action=entry.action if state.active else None,
        elapsed=_elapsed(entry, state),
        ended=entry.ended,
        mode=Mode.REVIEW if is_reviewer else run.mode,
        before=entry.before,
        summary=entry.summary,
        artifacts=entry.artifacts,
        story_complete_reason=entry.story_complete_reason,
        findings=entry.findings,
        children=children,
    )


def _elapsed(entry: Entry, state: TaskState) -> float | None:
    until = time.time() if state.active else entry.ended
    if until and entry.started:
        return round(until - entry.started, 2)
    return None
