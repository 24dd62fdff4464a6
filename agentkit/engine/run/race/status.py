"""Build the status of a task's race and of its entrants.

The fields are the keys of their JSON. `./dev docs` copies each docstring to docs/reference.md.
"""

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.changes import Diffstat
from agentkit.core.race.records import PASSED, ChosenBy
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.run.race import races
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry


class RaceStatus(Struct, frozen=True, kw_only=True):
    winner: int
    chosen_by: ChosenBy
    reason: str


class EntrantStatus(Struct, frozen=True, kw_only=True):
    """The status of one entrant."""

    number: int
    """Its place in the order given, from 1."""
    id: str | None = None
    """Its id, which `cancel` and `show` accept. Null for a task that is known only from git."""
    provider: str
    """Its provider."""
    model: str | None
    """Its model, unless that is the provider's default."""
    state: TaskState
    """A task state. The winner has the task's own, and a loser that passed ends as `done`."""
    failure: FailureClass | None
    """The class of its failure."""
    reason: str | None
    """A code for why it is in its state: one of a task's, or `passed` or `lost`."""
    message: str | None = None
    """The failure or the reason, in words."""
    won: bool = False
    """Whether it is the winner."""
    can_land: bool = False
    """Whether `land --entrant` accepts it now."""
    tokens: int = 0
    """The tokens that it has used."""
    cost: float | None = None
    """Its cost in US dollars, if the provider reports it."""
    diffstat: Diffstat | None = None
    """The `files` that it changes, and the lines `added` and `removed`. Null until it stops."""
    failed_tests: int | None = None
    """How many of the other entrants' new tests fail on its code. Null if none were run."""
    dispatch: str | None = None
    """The id of its attempt."""
    summary: str | None = None
    """The summary from its report."""
    action: str | None = None
    """What its worker or its check is doing now."""


def race_status(entry: Entry) -> RaceStatus | None:
    """Return who has won the task's race, and why. None unless an entrant has."""
    choice = entry.race.choice if entry.race else None
    if choice is None or choice.by is None:
        return None
    return RaceStatus(winner=choice.number, chosen_by=choice.by, reason=choice.reason)


def entrant_statuses(ledger: Ledger, entry: Entry, state: TaskState) -> list[EntrantStatus]:
    """Return the entrants of the task's race. `state` is the state that the task is shown in."""
    statuses = []
    choice = entry.race.choice if entry.race else None
    for entrant in ledger.latest_entrants(entry):
        status = _as_stored(ledger, entrant)
        can_land = races.why_not_landable(ledger, entry, entrant) is None
        if choice and choice.number == status.number:
            status = _as_chosen(status, entry, state, has_won=choice.by is not None)
        elif not entry.is_racing:
            status = _as_loser(status, can_land=can_land)
        elif status.state.pending and not state.pending:  # it stops and continues with its task
            status = replace(status, state=state if state.stopped else TaskState.WAITING)
        statuses.append(replace(status, can_land=can_land))
    return statuses


def _as_stored(ledger: Ledger, entrant: Entry) -> EntrantStatus:
    entered, dispatch = entrant.entrant, ledger.last_dispatch(entrant)
    assert entered is not None
    failure = races.failure_of(ledger, entrant)
    dispatches = list(filter(None, map(ledger.dispatch_if_known, entrant.dispatches)))
    costs = [each.cost for each in dispatches if each.cost is not None]
    if entrant.live_cost:
        costs.append(entrant.live_cost)
    return EntrantStatus(
        number=entered.number,
        id=entrant.task.id,
        provider=(dispatch or entered).provider,
        model=(dispatch or entered).model,
        state=TaskState.FAILED if failure else entrant.state,
        failure=failure.kind if failure else None,
        reason=None if failure else entrant.reason,
        message=failure.message if failure else entrant.message,
        tokens=sum(each.tokens for each in dispatches) + entrant.live_tokens,
        cost=sum(costs) if costs else None,
        diffstat=entered.diffstat,
        failed_tests=entered.failed_tests,
        dispatch=entrant.dispatch,
        summary=entrant.summary,
        action=entrant.action if entrant.state.active else None,
    )


def _as_chosen(
    status: EntrantStatus, entry: Entry, state: TaskState, *, has_won: bool
) -> EntrantStatus:
    if status.failure and not has_won:
        return status
    failure = entry.failure.kind if entry.failure else None
    return replace(
        status, state=state, failure=failure, reason=entry.reason, message=None, won=has_won
    )


def _as_loser(status: EntrantStatus, *, can_land: bool) -> EntrantStatus:
    if status.state is TaskState.HELD:
        if status.reason == PASSED:
            status = replace(status, reason="lost")
        return replace(status, state=TaskState.HELD if can_land else TaskState.DONE)
    if status.state in (TaskState.FAILED, TaskState.BLOCKED):
        return status
    return replace(status, state=TaskState.CANCELLED, action=None)
