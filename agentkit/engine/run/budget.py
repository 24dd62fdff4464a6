"""Enforce token budgets: `--reserve-tokens` for each dispatch, `--budget-tokens` for the run."""

from collections.abc import Iterable

from agentkit.core.request import RunRequest
from agentkit.core.states import Failure, FailureClass


class Budget:
    """Counts the tokens that a run's tasks have used."""

    def __init__(self, request: RunRequest) -> None:
        self._reserve = request.reserve_tokens
        self._total = request.budget_tokens
        self._spent: dict[str, int] = {}

    def record(self, task: str, tokens: int) -> None:
        """Set how many tokens a task has used in this run, including its turn in progress."""
        self._spent[task] = tokens

    def refusal(self, used: int, at_work: Iterable[int]) -> str | None:
        """Return why a dispatch may not start a turn, or None if the budget allows it.

        The dispatch has `used` tokens so far, and `at_work` has the same for each running dispatch.
        What is left of their reserves is not available to others.
        """
        if self._total is None:
            return None
        reserve = self._reserve or 0
        promised = sum(max(reserve - tokens, 0) for tokens in at_work)
        left = self._total - self._all_spent() - promised
        if left >= max(reserve - used, 1):
            return None
        needed = f", and the task needs {reserve - used:,}" if reserve > used else ""
        return f"{max(left, 0):,} of the run's {self._total:,} tokens are left{needed}"

    def overrun(self, used: int, reserve: int | None) -> Failure | None:
        """Return a failure if a dispatch is over its `reserve`, or the run is over its budget."""
        if reserve is not None and used > reserve:
            message = f"the attempt used {used:,} tokens, over its limit of {reserve:,}"
            return Failure(FailureClass.BUDGET, message, hint="allow more with --reserve-tokens")
        if self._total is None:
            return None
        spent = self._all_spent()
        if spent <= self._total:
            return None
        message = f"the run used {spent:,} tokens, over its budget of {self._total:,}"
        return Failure(FailureClass.BUDGET, message, hint="allow more with --budget-tokens")

    def _all_spent(self) -> int:
        return sum(list(self._spent.values()))  # copy first: other threads may add tasks
