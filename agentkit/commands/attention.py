"""What needs the user: one list for the repository, across runs and target branches."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from agentkit.commands.verdicts import Verdict, is_dismissed, verdicts_for
from agentkit.core.flags.flag import Flag, FlagKind
from agentkit.core.report.report import Question
from agentkit.core.states import AWAITS_IMPLEMENTATION, GIVEN_UP, RunState, TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.heartbeat import Health
from agentkit.engine.project.lookup import TaskNames
from agentkit.engine.project.project import Project
from agentkit.engine.project.standing_work import still_standing
from agentkit.engine.project.unmerged_branches import UnmergedBranch, unmerged_branches
from agentkit.engine.run.task_flags import flags_of
from agentkit.engine.run.task_hints import hint_for
from agentkit.engine.run.task_status import task_status
from agentkit.ledger.records import Entry, Run

if TYPE_CHECKING:
    from agentkit.engine.plan.closed_by_user import ClosedTasks

MOST_LANDINGS = 1000
"""How many of the landings that await a verdict are read, the latest first."""

_ORDER = (
    TaskState.ASKING,
    TaskState.HELD,
    TaskState.FAILED,
    TaskState.BLOCKED,
    TaskState.RUNNING,
    TaskState.CHECKING,
    TaskState.INTERRUPTED,
    TaskState.WAITING,
    TaskState.CANCELLED,
    TaskState.LANDED,
    TaskState.DONE,
)
_Place = Literal["listed", "in progress", "not started", "resolved"]
_CONTINUED_WITH_THEIR_RUN = (TaskState.WAITING, TaskState.INTERRUPTED)
_ENDED = (RunState.FINISHED, RunState.CANCELLED, RunState.NEEDS_INPUT)


class AttentionItem(Struct, frozen=True, kw_only=True):
    """A task that needs the user."""

    task: str
    """The task's id. Commands take `RUN:TASK`."""
    run: str
    """The id of the task's run."""
    state: TaskState
    """The task's state."""
    reason: str
    """A code for why it is listed: the task's `reason` or `failure`, `flagged`, `stuck`, `paused`
    or `interrupted` (of its run), or else its state."""
    flags: tuple[Flag, ...]
    title: str
    target: str
    """The task's target branch."""
    message: str | None
    hint: str | None
    summary: str | None
    branch: str | None
    questions: tuple[Question, ...]
    paused: bool
    ended: float | None
    verdicts: tuple[Verdict, ...]
    """What `review` can do with it: `accept`, `redo` and `revert`."""

    @property
    def is_only_unchecked(self) -> bool:
        """Whether it is listed only for having no checks, like every task in some projects."""
        return self.state.succeeded and [flag.kind for flag in self.flags] == [FlagKind.UNCHECKED]


class Rest(Struct, frozen=True, kw_only=True):
    """How many open tasks are not on the list."""

    landed: int = 0
    """Those that have landed or are done, and await a verdict."""
    in_progress: int = 0
    not_started: int = 0
    older: int = 0
    """The landings before the latest `MOST_LANDINGS`, which were not read, and may have flags."""


class Attention(Struct, frozen=True, kw_only=True):
    items: list[AttentionItem]
    rest: Rest
    unmerged: list[UnmergedBranch]


def attention(project: Project) -> Attention:
    """Return the questions, the held work, the stopped tasks and the flagged landings, in order."""
    needed, _ = _attention_and_unflagged(project)
    return needed


def attention_and_review(project: Project) -> tuple[Attention, list[str]]:
    """Return the results of `attention` and `awaiting_verdict`, from one reading if possible."""
    needed, unflagged = _attention_and_unflagged(project)
    if needed.rest.older:
        return needed, awaiting_verdict(project)
    return needed, _names_of(needed.items, unflagged)


def awaiting_verdict(project: Project, *, again: bool = False) -> list[str]:
    """Return the list's tasks and then the other landed ones that await a verdict, as `RUN:TASK`.

    `again` adds the accepted tasks of the latest run.
    """
    items, unflagged, _ = _Records(project).sort_out(most_landings=None)
    accepted = []
    if again:
        latest = (e for run in project.ledger.runs(most=1) for e in project.ledger.entries(run.id))
        accepted = [entry for entry in latest if entry.is_accepted]
    return _names_of(items, unflagged + accepted)


def _attention_and_unflagged(project: Project) -> tuple[Attention, list[Entry]]:
    items, unflagged, counts = _Records(project).sort_out(most_landings=MOST_LANDINGS)
    rest = Rest(
        landed=len(unflagged),
        in_progress=counts["in progress"],
        not_started=counts["not started"],
        older=max(project.ledger.count_unaccepted() - MOST_LANDINGS, 0),
    )
    return Attention(items=items, rest=rest, unmerged=unmerged_branches(project)), unflagged


def _names_of(items: list[AttentionItem], others: list[Entry]) -> list[str]:
    names = [f"{item.run}:{item.task}" for item in items]
    return names + [f"{entry.run}:{entry.task.id}" for entry in others]


def _needs_a_look(entry: Entry, flags: tuple[Flag, ...]) -> bool:
    """Whether a task has a flag, other than for test edits that the user has accepted."""
    kinds = {flag.kind for flag in flags}
    if entry.tests_changed and entry.tests_changed.accepted_by == "user":
        kinds.discard(FlagKind.TESTS_CHANGED)
    return bool(kinds)


def _health_of(project: Project, run_id: str) -> Health:
    return run_control.health(project, project.ledger.run(run_id))


class _Records:
    """The current records of all tasks. Each run is read, and its health is tested, only once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._ledger = project.ledger
        self._names = TaskNames(project)
        self._run = cache(self._ledger.run_if_known)
        self._health = cache(partial(_health_of, project))

    @cached_property
    def _closed(self) -> "ClosedTasks":
        from agentkit.engine.plan.closed_by_user import ClosedTasks  # plans are slow to import

        return ClosedTasks(self._project.repo)

    def sort_out(
        self, most_landings: int | None
    ) -> tuple[list[AttentionItem], list[Entry], Counter[_Place]]:
        """Return the list, the landings with no flag, and where the unfinished tasks belong."""
        items, unflagged = [], []
        counts: Counter[_Place] = Counter()
        next_in_line: dict[str, tuple[Run, Entry]] = {}
        for run, entry in self._with_runs(self._ledger.unfinished()):
            place = self._place_of(run, entry)
            counts[place] += 1
            if place == "listed":
                items.append(self._unfinished_item(run, entry))
            elif place == "not started" and entry.reason is None and run.state not in _ENDED:
                next_in_line.setdefault(run.id, (run, entry))
        # A paused or interrupted run needs the user too. Its next task stands for it.
        explained = {item.run for item in items if item.state in _CONTINUED_WITH_THEIR_RUN}
        for name in sorted(next_in_line.keys() - explained):
            items.append(self._unfinished_item(*next_in_line[name]))
            counts["not started"] -= 1
        for run, entry in self._with_runs(self._landings(most_landings)):
            flags = flags_of(self._ledger, run, entry)
            if _needs_a_look(entry, flags):
                items.append(self._flagged_item(run, entry, flags))
            else:
                unflagged.append(entry)
        items.sort(key=lambda item: (item.is_only_unchecked, _ORDER.index(item.state)))
        return items, unflagged, counts

    def _with_runs(self, entries: list[Entry]) -> Iterator[tuple[Run, Entry]]:
        """Pair entries with their runs. `status` warns of a run whose record is damaged."""
        for entry in entries:
            run = self._run(entry.run)
            if run:
                yield run, entry

    def _place_of(self, run: Run, entry: Entry) -> _Place:
        """Decide whether an unfinished task needs the user."""
        health, state = self._health(run.id), entry.state
        has_started = bool(entry.dispatches)
        if entry.reason in GIVEN_UP or (state is TaskState.CANCELLED and not has_started):
            return "resolved"
        if state.active:
            return "in progress" if health == "busy" else "listed"
        is_queued = state is TaskState.WAITING or entry.reason == AWAITS_IMPLEMENTATION
        if is_queued and health != "dead" and not (entry.orders.is_halted or run.orders.is_halted):
            return "in progress"
        if is_dismissed(run, entry) or self._closed.includes(run, entry):
            return "resolved"
        if state is TaskState.SKIPPED or entry.reason == "dependency":
            return "not started"
        if state is TaskState.WAITING and not (has_started or entry.reason):
            return "not started"
        return "listed"

    def _landings(self, most: int | None) -> list[Entry]:
        """Return the finished work that awaits a verdict, unless it has left its target branch."""
        # A task that is done for a reason, such as a tick, was closed without its work.
        entries = [entry for entry in self._ledger.unaccepted(most) if entry.reason is None]
        return still_standing(self._project, entries)

    def _flagged_item(self, run: Run, entry: Entry, flags: tuple[Flag, ...]) -> AttentionItem:
        return AttentionItem(
            task=entry.task.id,
            run=run.id,
            state=entry.state,
            reason="flagged",
            flags=flags,
            title=entry.task.title,
            target=run.target,
            message=entry.message,
            hint=hint_for(run, entry, entry.state, self._names.name_of),
            summary=entry.summary,
            branch=entry.branch,
            questions=(),
            paused=entry.orders.paused,
            ended=entry.ended,
            verdicts=verdicts_for(run, entry),
        )

    def _unfinished_item(self, run: Run, entry: Entry) -> AttentionItem:
        health = self._health(run.id)
        task = task_status(self._project, run, entry, health != "dead", None, self._names)
        reason = task.reason or task.failure or task.state.value
        message, hint = task.message, task.hint
        if task.state.active:
            reason, message = "stuck", "the run's process does not respond"
            hint = f"kill process {run.supervisor}, then run `agentkit resume {run.id}`"
        elif hint is None:
            hint = f"`agentkit resume {run.id}` continues the run"
            if task.state is TaskState.WAITING and not task.reason:
                reason = RunState.PAUSED if run.orders.paused else RunState.INTERRUPTED
                message = run.message or f"its run is {reason}"
        if task.state is TaskState.WAITING and not entry.dispatches:
            hint = f"{hint}; `agentkit cancel {run.id}` gives the run up"
        return AttentionItem(
            task=task.id,
            run=run.id,
            state=task.state,
            reason=str(reason),
            flags=task.flags,
            title=task.title,
            target=run.target,
            message=message,
            hint=hint,
            summary=task.summary,
            branch=task.branch,
            questions=task.questions,
            paused=task.paused,
            ended=task.ended,
            verdicts=verdicts_for(run, entry),
        )
