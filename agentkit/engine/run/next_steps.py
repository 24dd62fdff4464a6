"""Suggest the commands that continue a run. A command that would do nothing is not suggested."""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.core.states import (
    AWAITS_IMPLEMENTATION,
    GIVEN_UP,
    MANUAL,
    NO_LAND,
    PARENT_HELD,
    TESTS_CHANGED,
    FailureClass,
    TaskState,
)
from agentkit.engine.run import schedule
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run

_NEEDS_A_NEW_RUN = ("plan", "budget")
"""The values of `Entry.reason` for which `resume` does not help."""
_CANNOT_LAND_YET = (
    AWAITS_IMPLEMENTATION,
    PARENT_HELD,
    "branch-refused",
    "target-missing",
    "plan",
)
"""The values of `Entry.reason` for which `land` does not help."""


class NextStep(Struct, frozen=True):
    """A command to suggest, and what it would do."""

    command: str
    effect: str


def while_live(run_id: str, *, is_paused: bool) -> list[NextStep]:
    """Return the steps for a run that has a supervisor."""
    if is_paused:
        return [
            NextStep(f"agentkit resume {run_id}", "continue"),
            NextStep(f"agentkit wait {run_id}", "follow the workers that are still running"),
        ]
    return [
        NextStep(f"agentkit wait {run_id}", "follow the run"),
        NextStep(f"agentkit cancel {run_id}", "stop the run and keep its work"),
    ]


def when_idle(
    ledger: Ledger,
    run: Run,
    entries: Sequence[Entry],
    gone: Collection[str],
    name_of: Callable[[Entry], str],
) -> list[NextStep]:
    """Return the steps for a run that has no supervisor, the most useful first.

    `gone` has the ids of its landed tasks that have left the target. Each kind of step is suggested
    only for the first task that needs it.
    """
    own = [entry for entry in entries if not entry.is_history]
    asking = [entry for entry in own if entry.state is TaskState.ASKING]
    held = [entry for entry in own if _can_be_landed(entry)]
    blocked = [e for e in own if e.state is TaskState.BLOCKED and e.reason != MANUAL]
    stopped = [entry for entry in own if _must_resume_by_name(entry) or entry.task.id in gone]

    steps = []
    if asking:
        steps.append(
            NextStep(f'agentkit answer {name_of(asking[0])} "…"', "answer the worker's question")
        )
    if _can_resume(ledger, run, entries, gone):
        steps.append(NextStep(f"agentkit resume {run.id}", "continue"))
    if held:
        steps.append(_land_step(run, held, name_of))
    if blocked:
        command = f'agentkit send {name_of(blocked[0])} "…"'
        steps.append(NextStep(command, "tell the worker that it can continue"))
    if stopped:
        effect = "continue the task" if stopped[0].orders.is_halted else "try the task again"
        steps.append(NextStep(f"agentkit resume {name_of(stopped[0])}", effect))
    return steps


def _can_be_landed(entry: Entry) -> bool:
    return entry.state is TaskState.HELD and entry.reason not in _CANNOT_LAND_YET


def _land_step(run: Run, held: Sequence[Entry], name_of: Callable[[Entry], str]) -> NextStep:
    """Suggest a task with changed tests, the whole run under `--no-land`, or else the first."""
    for entry in held:
        if entry.reason == TESTS_CHANGED:
            command = f"agentkit land {name_of(entry)}"
            return NextStep(command, "accept the test edits and land the task")
    by_request = [entry for entry in held if entry.reason == NO_LAND and not entry.orders.is_halted]
    if len(by_request) > 1:
        return NextStep(f"agentkit land {run.id}", "check the held work again and land it")
    return NextStep(f"agentkit land {name_of(held[0])}", "check the work again and land it")


def _must_resume_by_name(entry: Entry) -> bool:
    """Whether `resume` acts on this task only when it is given the task's name."""
    if entry.state is TaskState.FAILED:
        is_over_budget = entry.failure is not None and entry.failure.kind is FailureClass.BUDGET
        return not is_over_budget  # it would stop again at once
    if entry.state is TaskState.CANCELLED and entry.reason in GIVEN_UP:
        return True
    is_resumable = entry.state.pending or entry.state.stopped or entry.state is TaskState.SKIPPED
    return entry.orders.is_halted and (is_resumable or entry.reason == AWAITS_IMPLEMENTATION)


def _can_resume(ledger: Ledger, run: Run, entries: Sequence[Entry], gone: Collection[str]) -> bool:
    """Whether `resume` of the run would start or continue a task."""
    unhalted = [entry for entry in entries if not (entry.is_history or entry.orders.is_halted)]
    if any(e.state.active or schedule.is_stopped_unfinished(e) for e in unhalted):
        return True
    queued = [
        e for e in unhalted if e.state is TaskState.WAITING or schedule.is_blocked_by_dependency(e)
    ]
    if any(e.state is TaskState.WAITING and ledger.held_tests_dispatch(e) for e in queued):
        return True
    candidates = {entry.task.id for entry in queued if entry.reason not in _NEEDS_A_NEW_RUN}
    if not candidates:
        return False
    graph = schedule.graph_of(run, entries)
    candidates.difference_update(schedule.blocked_by_no_land(ledger, graph, entries))
    held = {entry.task.id for entry in entries if schedule.can_be_built_on(entry)}
    for entry in queued:
        if entry.reason == PARENT_HELD and held.intersection(graph.ancestors(entry.task.id)):
            candidates.discard(entry.task.id)
    # Ask a scheduler, in which every task except the candidates has ended, whether one can start.
    ended = {}
    for entry in entries:
        if entry.task.id in gone:
            ended[entry.task.id] = Outcome.FAILED
        elif entry.task.id not in candidates:
            ended[entry.task.id] = schedule.outcome_of(ledger, entry) or Outcome.PARKED
    return Scheduler(graph, ended=ended).start() is not None
