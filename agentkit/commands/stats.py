"""`stats`: how each provider and model has done in this repository, from the ledger."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from agentkit.core.race.records import PASSED
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.project.project import Project
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, Step

_RESULTS = (TaskState.HELD, TaskState.FAILED, TaskState.BLOCKED, TaskState.ASKING)
_NOT_THE_WORKERS_FAULT = (
    FailureClass.NETWORK,
    FailureClass.RATE_LIMIT,
    FailureClass.CONFIG,
    FailureClass.AUTH,
    FailureClass.PERMISSION,
    FailureClass.SETUP,
    FailureClass.SPAWN,
    FailureClass.BUDGET,
)


class ProviderStats(Struct, frozen=True, kw_only=True):
    """The record of one provider and model."""

    provider: str
    """The provider."""
    model: str | None
    """The model. Null for the provider's default."""
    attempts: int
    """Its attempts at work that was meant to land, in races too."""
    first_attempts: int
    """Its first attempts at a task, outside races, that have landed or failed."""
    landed_first: int
    """How many of those landed."""
    races: int
    """The races that it finished. Each of its entrants counts."""
    races_passed: int
    """In how many of those it passed, without changing what the tests expect."""
    races_won: int
    """How many of those it won. A tie is a win for each."""
    seconds: float
    """The time of all its turns."""
    median_seconds: float | None
    """The median time of an attempt's turns."""
    tokens: int
    """The tokens of all its attempts."""
    cost: float | None
    """The cost of all its attempts in US dollars, as far as the provider reports it."""
    mean_cost: float | None
    """The mean cost of the attempts that have one."""


def stats(project: Project) -> list[ProviderStats]:
    """Return a row for each provider and model, the one with the most attempts first."""
    history = _History(project.ledger)
    by_agent: defaultdict[tuple[str, str | None], list[Dispatch]] = defaultdict(list)
    for dispatch in history.attempts:
        by_agent[dispatch.provider, dispatch.model].append(dispatch)
    rows = [_row(history, attempts) for attempts in by_agent.values()]
    return sorted(rows, key=lambda row: (-row.attempts, row.provider, row.model or ""))


class _History:
    """All attempts in the ledger, and how they ended."""

    def __init__(self, ledger: Ledger) -> None:
        entries = ledger.all_entries()
        landing_runs = {run.id for run in ledger.runs() if run.mode.lands}
        helpers = {entry.task.id for entry in entries if entry.origin}
        self._dispatches = {dispatch.id: dispatch for dispatch in ledger.dispatches()}
        self._next = {each.earlier: each for each in self._dispatches.values() if each.earlier}
        # A message reopens a failed dispatch, and then only the entry remembers the failure.
        self._failures = {
            attempt.dispatch: attempt.failure for entry in entries for attempt in entry.failures
        }
        entrants = [entry for entry in entries if entry.entrant and entry.dispatches]
        self._raced = {name for entrant in entrants for name in entrant.dispatches}
        self.finishers = {e.dispatches[-1]: e for e in entrants if self._has_finished(e)}
        """The entrants that finished in a race that is over, by their last dispatch."""
        self.attempts = [
            dispatch
            for dispatch in self._dispatches.values()
            if dispatch.turn and dispatch.run in landing_runs and dispatch.id not in helpers
        ]

    def _has_finished(self, entrant: Entry) -> bool:
        race = self._dispatches.get(entrant.entrant.race) if entrant.entrant else None
        is_excused = entrant.failure is not None and entrant.failure.kind in _NOT_THE_WORKERS_FAULT
        return (
            bool(race and race.step is Step.ENDED) and entrant.state in _RESULTS and not is_excused
        )

    def is_first(self, dispatch: Dispatch) -> bool:
        """Whether it is a task's first attempt, perhaps after a fallback has taken over."""
        if dispatch.id in self._raced:
            return False
        earlier = self._dispatches.get(dispatch.earlier or "")
        if earlier is None:
            return True
        was_refused = earlier.failure is None or earlier.failure.kind in _NOT_THE_WORKERS_FAULT
        return was_refused and self.has_landed(earlier) is None and self.is_first(earlier)

    def has_landed(self, dispatch: Dispatch) -> bool | None:
        """Whether the work landed or failed. None if neither, or if the worker is not to blame.

        Work with a merge conflict counts as the attempt that resolves the conflict does.
        """
        failure = self._failures.get(dispatch.id) or dispatch.failure
        if (
            failure is None
            or failure.kind in _NOT_THE_WORKERS_FAULT
            or self._is_tips_fault(dispatch)
        ):
            return True if dispatch.commit else None
        if failure.kind is FailureClass.CONFLICT:
            resolving = self._next.get(dispatch.id)
            return self.has_landed(resolving) if resolving else None
        return False

    def _is_tips_fault(self, dispatch: Dispatch) -> bool:
        """Only a last attempt is blamed on the tip. Those before it failed the same check."""
        retry, failed = self._next.get(dispatch.id), dispatch.failed_check
        if dispatch.blame or not (failed and retry and retry.failed_check):
            return dispatch.blame == "tip"
        return retry.failed_check.command == failed.command and self._is_tips_fault(retry)


def _row(history: _History, attempts: Sequence[Dispatch]) -> ProviderStats:
    outcomes = [history.has_landed(attempt) for attempt in attempts if history.is_first(attempt)]
    entrants = [history.finishers[each.id] for each in attempts if each.id in history.finishers]
    times = [attempt.seconds for attempt in attempts if attempt.seconds]
    costs = [attempt.cost for attempt in attempts if attempt.cost is not None]
    return ProviderStats(
        provider=attempts[0].provider,
        model=attempts[0].model,
        attempts=len(attempts),
        first_attempts=len(outcomes) - outcomes.count(None),
        landed_first=outcomes.count(True),
        races=len(entrants),
        races_passed=sum(entrant.reason == PASSED for entrant in entrants),
        races_won=sum(map(_has_won, entrants)),
        seconds=round(sum(times), 2),
        median_seconds=round(median(times), 2) if times else None,
        tokens=sum(attempt.tokens for attempt in attempts),
        cost=round(sum(costs), 6) if costs else None,
        mean_cost=round(sum(costs) / len(costs), 6) if costs else None,
    )


def _has_won(entry: Entry) -> bool:
    return entry.entrant is not None and (entry.entrant.has_won or entry.entrant.has_tied)
