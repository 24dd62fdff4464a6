"""Token budgets: `--reserve-tokens` for each dispatch, `--budget-tokens` for the run."""

from collections.abc import Iterable

from agentkit.core.request import RunRequest
from agentkit.core.states import Failure, FailureClass


class Budget:
    def __init__(self, request: RunRequest) -> None:
        self._reserve = request.reserve_tokens
        self._total = request.budget_tokens
        self._spent: dict[str, int] = {}

    def record(self, task: str, tokens: int) -> None:
        """All that a task has used in this run, its turn under way included."""
        self._spent[task] = tokens

    def refusal(self, used: int, at_work: Iterable[int]) -> str | None:
        """Why a dispatch that has `used` this much may not take a turn beside those `at_work`."""
        if self._total is None:
            return None
        reserve = self._reserve or 0
        promised = sum(max(reserve - tokens, 0) for tokens in at_work)
        left = self._total - self._all_spent() - promised
        if left >= max(reserve - used, 1):
            return None
        needed = f", and it needs {reserve - used:,}" if reserve > used else ""
        return f"{max(left, 0):,} of the run's {self._total:,} tokens are left{needed}"

    def overrun(self, used: int, reserve: int | None) -> Failure | None:
        """Why a dispatch that has `used` this much of its `reserve` must stop."""
        if reserve is not None and used > reserve:
            message, flag = f"it used {used:,} tokens of its {reserve:,}", "--reserve-tokens"
        elif self._total is not None and (spent := self._all_spent()) > self._total:
            message, flag = (
                f"the run used {spent:,} tokens of its {self._total:,}",
                "--budget-tokens",
            )
        else:
            return None
        return Failure(FailureClass.BUDGET, message, hint=f"allow more with {flag}")

    def _all_spent(self) -> int:
        return sum(list(self._spent.values()))  # a copy: other threads record meanwhile
