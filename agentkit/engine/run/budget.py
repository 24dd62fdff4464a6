"""Enforce a run's budgets in tokens and in dollars, and the limit on each dispatch's tokens."""

from collections.abc import Iterable

from agentkit.core.errors import UsageError
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import format_dollars
from agentkit.ledger.records import Entry, Run
from agentkit.providers.base import Provider, Usage

_USE_TOKENS_HINT = "use --budget-tokens instead of --budget-usd or the setting run.budget_usd"


def require_room_for_reserve(run: Run) -> None:
    reserve, budget = run.reserve_tokens, run.budget_tokens
    if reserve and budget and reserve > budget:
        message = f"no task could start: each reserves {reserve:,} of only {budget:,} tokens"
        raise UsageError("usage", message, "lower --reserve-tokens, or raise --budget-tokens")


def require_cost_reports(run: Run, provider: Provider) -> None:
    """Refuse a budget in dollars that could be kept only by guessing a price."""
    if run.budget_usd is None:
        return
    if run.kind.interactive:
        why = "a worker in a window does not report its cost"
    elif not provider.abilities.cost:
        why = f"{provider.name} does not report its cost"
    else:
        return
    raise UsageError("no-cost", f"cannot keep a budget in dollars: {why}", _USE_TOKENS_HINT)


class Budget:
    """Counts the tokens and the dollars that a run's tasks have used."""

    def __init__(self, run: Run) -> None:
        self._spent: dict[str, Usage] = {}
        self._unpriced: str | None = None
        self.use_limits_of(run)

    def use_limits_of(self, run: Run) -> None:
        self._reserve = run.reserve_tokens
        self._tokens = run.budget_tokens
        self._dollars = run.budget_usd

    def record(self, entry: Entry) -> None:
        """Set what a task has used in this run, including its turn in progress."""
        cost = (entry.cost or 0) + entry.live_cost
        self._spent[entry.task.id] = Usage(entry.tokens + entry.live_tokens, cost)

    def record_missing_cost(self, provider: str) -> None:
        """Note that a provider finished a turn without a cost, as for a model it has no price for.

        Under a budget in dollars, no more turns start.
        """
        self._unpriced = provider

    def refusal(self, used: int, at_work: Iterable[int]) -> str | None:
        """Return why a dispatch may not start a turn, or None if the budgets allow it.

        The dispatch has `used` tokens so far, and `at_work` has the same for each running dispatch.
        """
        return self._refusal_for_dollars() or self._refusal_for_tokens(used, at_work)

    def overrun(self, used: int, reserve: int | None) -> Failure | None:
        """Return a failure if a dispatch is over its `reserve`, or the run is over a budget."""
        if reserve is not None and used > reserve:
            message = f"the attempt used {used:,} tokens, over its limit of {reserve:,}"
            return Failure(FailureClass.BUDGET, message, hint="allow more with --reserve-tokens")
        if self._tokens is not None and self._tokens_spent() > self._tokens:
            spent = self._tokens_spent()
            message = f"the run used {spent:,} tokens, over its budget of {self._tokens:,}"
            return Failure(FailureClass.BUDGET, message, hint="allow more with --budget-tokens")
        spent_all = self._out_of_dollars()
        if spent_all:
            return Failure(FailureClass.BUDGET, spent_all, hint="allow more with --budget-usd")
        return None

    def dollars_left(self) -> float | None:
        """Return what is left of the budget in dollars, or None if there is no such budget."""
        if self._dollars is None:
            return None
        return self._dollars - self._dollars_spent()

    def _refusal_for_dollars(self) -> str | None:
        if self._dollars is not None and self._unpriced:
            return f"cannot keep the budget in dollars: {self._unpriced} reported no cost"
        return self._out_of_dollars()

    def _out_of_dollars(self) -> str | None:
        if self._dollars is None or self._dollars_spent() < self._dollars:
            return None
        spent, budget = format_dollars(self._dollars_spent()), format_dollars(self._dollars)
        return f"the run has spent {spent}, and its budget is {budget}"

    def _refusal_for_tokens(self, used: int, at_work: Iterable[int]) -> str | None:
        """What is left of the running dispatches' reserves is not available to others."""
        if self._tokens is None:
            return None
        reserve = self._reserve or 0
        promised = sum(max(reserve - tokens, 0) for tokens in at_work)
        left = self._tokens - self._tokens_spent() - promised
        if left >= max(reserve - used, 1):
            return None
        needed = f", and the task needs {reserve - used:,}" if reserve > used else ""
        return f"{max(left, 0):,} of the run's {self._tokens:,} tokens are left{needed}"

    def _tokens_spent(self) -> int:
        return sum(usage.tokens for usage in self._usages())

    def _dollars_spent(self) -> float:
        return sum(usage.cost or 0 for usage in self._usages())

    def _usages(self) -> list[Usage]:
        return list(self._spent.values())  # a copy, because other threads may add tasks
