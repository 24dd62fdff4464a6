"""Build the status of one task.

The fields are the keys of its JSON. `./dev docs` copies each docstring to docs/reference.md.
"""

import time
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.flags.flag import Flag
from agentkit.core.judge.edits import TestsChanged
from agentkit.core.kinds import Mode
from agentkit.core.report.findings import Finding
from agentkit.core.report.report import Question
from agentkit.core.states import NO_LAND, FailureClass, TaskState
from agentkit.engine.project.dropped_commits import DroppedCommit
from agentkit.engine.project.lookup import TaskNames
from agentkit.engine.project.project import Project
from agentkit.engine.run.race.status import EntrantStatus, RaceStatus, entrant_statuses, race_status
from agentkit.engine.run.schedule import is_held_by_request
from agentkit.engine.run.task_flags import flags_of, has_checks
from agentkit.engine.run.task_hints import hint_for
from agentkit.ledger.records import SNAPSHOT_REFS, Entry, Run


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
    entrants: list[EntrantStatus] = []
    """The [entrants](#the-entrant-object) of its race. `tokens` and `cost` include theirs."""
    race: RaceStatus | None = None
    """Once an entrant has won: the `winner`'s number, `chosen_by` and the `reason`."""

    @property
    def ok(self) -> bool:
        """Whether the task has landed, is done, or is held only because of `--no-land`."""
        return self.state.succeeded or (self.state is TaskState.HELD and self.reason == NO_LAND)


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
    workers = [entry, *project.ledger.entrants_in_same_run(entry)]
    own_costs = (cost for each in workers for cost in (each.cost, each.live_cost or None))
    costs = [cost for cost in (*own_costs, *(child.cost for child in children)) if cost is not None]
    own_tokens = sum(each.tokens + each.live_tokens for each in workers)
    is_measured = own_tokens > 0 and not any(each.estimated for each in workers)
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
        hint=None if entry.is_nested else hint_for(run, entry, state, names.name_of),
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
        entrants=entrant_statuses(project.ledger, entry, state),
        race=race_status(entry),
    )


def _elapsed(entry: Entry, state: TaskState) -> float | None:
    until = time.time() if state.active else entry.ended
    if until and entry.started:
        return round(until - entry.started, 2)
    return None
