"""The commands that take a run further from where it stands. Each one changes something."""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.core.states import AWAITS_IMPLEMENTATION, GIVEN_UP, MANUAL, NO_LAND, TaskState
from agentkit.engine.run import schedule
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run

_NEEDS_A_NEW_RUN = ("plan", "budget")
_CANNOT_LAND_YET = (
    AWAITS_IMPLEMENTATION,
    "parent-held",
    "branch-refused",
    "target-missing",
    "plan",
)


class NextStep(Struct, frozen=True):
    command: str
    effect: str


def while_live(run_id: str, *, is_paused: bool) -> list[NextStep]:
    if is_paused:
        return [
            NextStep(f"agentkit resume {run_id}", "continue"),
            NextStep(f"agentkit wait {run_id}", "follow the workers that are still running"),
        ]
    return [
        NextStep(f"agentkit wait {run_id}", "follow it"),
        NextStep(f"agentkit cancel {run_id}", "stop it, keeping its work"),
    ]


def at_rest(
    ledger: Ledger,
    run: Run,
    entries: Sequence[Entry],
    gone: Collection[str],
    name_of: Callable[[Entry], str],
) -> list[NextStep]:
    """For a run with no supervisor. `gone` has its landed tasks that have left the target."""
    own = [entry for entry in entries if not entry.is_history]
    unfinished = [entry for entry in own if not entry.state.succeeded]
    steps = []
    for entry in _first(unfinished, lambda e: e.state is TaskState.ASKING):
        steps.append(NextStep(f'agentkit answer {name_of(entry)} "…"', "its worker continues"))
    if _can_resume(ledger, run, entries, gone):
        steps.append(NextStep(f"agentkit resume {run.id}", "continue"))
    steps += _landing(run, [e for e in unfinished if _can_be_landed(e)], name_of)
    for entry in _first(unfinished, lambda e: e.state is TaskState.BLOCKED and e.reason != MANUAL):
        command = f'agentkit send {name_of(entry)} "…"'
        steps.append(NextStep(command, "tell it that the obstacle is gone"))
    for entry in _first(own, lambda e: _needs_its_name(e) or e.task.id in gone):
        effect = "continue it" if entry.orders.is_halted else "try it again"
        steps.append(NextStep(f"agentkit resume {name_of(entry)}", effect))
    return steps


def _first(entries: Sequence[Entry], is_wanted: Callable[[Entry], bool]) -> list[Entry]:
    return [entry for entry in entries if is_wanted(entry)][:1]


def _can_be_landed(entry: Entry) -> bool:
    return entry.state is TaskState.HELD and entry.reason not in _CANNOT_LAND_YET


def _landing(run: Run, held: Sequence[Entry], name_of: Callable[[Entry], str]) -> list[NextStep]:
    if sum(entry.reason == NO_LAND and not entry.orders.is_halted for entry in held) > 1:
        return [NextStep(f"agentkit land {run.id}", "check the held work again and land it")]
    effect = "check its work again and land it"
    return [NextStep(f"agentkit land {name_of(entry)}", effect) for entry in held[:1]]


def _needs_its_name(entry: Entry) -> bool:
    """Whether `resume` acts on this task only when it is given the task's name."""
    if entry.state is TaskState.FAILED:
        return True
    if entry.state is TaskState.CANCELLED and entry.reason in GIVEN_UP:
        return True
    is_resumable = entry.state.pending or entry.state.stopped or entry.state is TaskState.SKIPPED
    return entry.orders.is_halted and (is_resumable or entry.reason == AWAITS_IMPLEMENTATION)


def _can_resume(ledger: Ledger, run: Run, entries: Sequence[Entry], gone: Collection[str]) -> bool:
    """Whether `resume` of the run would start or continue a task."""
    free = [entry for entry in entries if not (entry.is_history or entry.orders.is_halted)]
    if any(e.state.active or schedule.is_stopped_unfinished(e) for e in free):
        return True
    in_line = [e for e in free if e.state is TaskState.WAITING or schedule.rests_behind_others(e)]
    if any(e.state is TaskState.WAITING and ledger.red_tests(e) for e in in_line):
        return True
    names = {entry.task.id for entry in in_line if entry.reason not in _NEEDS_A_NEW_RUN}
    if not names:
        return False
    graph = schedule.graph_of(run, entries)
    names.difference_update(schedule.behind_no_land(ledger, graph, entries))
    held = {entry.task.id for entry in entries if schedule.is_held_by_request(entry)}
    for entry in in_line:
        if entry.reason == "parent-held" and held.intersection(graph.ancestors(entry.task.id)):
            names.discard(entry.task.id)
    ended = {}
    for entry in entries:
        if entry.task.id in gone:
            ended[entry.task.id] = Outcome.FAILED
        elif entry.task.id not in names:
            ended[entry.task.id] = schedule.outcome_of(ledger, entry) or Outcome.PARKED
    return Scheduler(graph, ended=ended).start() is not None
