"""Whether an account can take a turn now."""

import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from agentkit.core.states import Failure
from agentkit.engine.project.accounts import Account, missing_program
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Cooldown

_FIRST_BACK_OFF = 5.0
_LONGEST_BACK_OFF = 900.0


class Unavailable(NamedTuple):
    reason: str
    message: str
    until: float | None = None
    """When to try again; None where only the user can help."""


class Availability:
    def __init__(self, ledger: Ledger, env: Mapping[str, str] | None, max_wait: float) -> None:
        """With no `env`, programs and logins are not this machine's to judge."""
        self._max_wait = max_wait
        self._started = time.time()
        self._ledger = ledger
        self._env = env
        self._barred: dict[str, Failure] = {}

    def obstacle(self, account: Account) -> Unavailable | None:
        if failure := self._barred.get(account.label):
            return Unavailable(failure.kind, f"{account.label} is unusable: {failure.message}")
        if self._env is not None:
            if missing := missing_program(account.provider, self._env.get("PATH", os.defpath)):
                return Unavailable("provider-missing", missing)
            if account.name and account.login(self._env) == "logged-out":
                return Unavailable("auth", f"{account.label} is logged out")
        cooldown = self._cooldown(account)
        left = cooldown.until - time.time()
        if left <= 0:
            return None
        clock = time.strftime("%a %d %b %H:%M:%S", time.localtime(cooldown.until))
        message = f"{account.label} is at its limit until {clock}"
        if left > self._max_wait:
            return Unavailable("rate-limit", f"{message}, past [run] max_wait")
        return Unavailable("rate-limit", message, cooldown.until)

    def bar(self, account: Account, failure: Failure) -> None:
        """No more turns in this run: they would all fail the same way."""
        self._barred[account.label] = failure

    def cool_down(self, account: Account, retry_at: float | None) -> float:
        """Pause an account until its limit resets, or with back-off. Returns that time."""
        now = time.time()
        with self._ledger.transaction():
            before = self._cooldown(account)
            # Workers that meet one limit together count as one strike.
            strikes = before.strikes if before.until > now else before.strikes + 1
            back_off = min(_FIRST_BACK_OFF * 2 ** min(strikes - 1, 10), _LONGEST_BACK_OFF)
            until = max(before.until, retry_at if retry_at and retry_at > now else now + back_off)
            self._ledger.put_cooldown(
                account.label, Cooldown(seen=now, until=until, strikes=strikes)
            )
        return until

    def served(self, account: Account) -> None:
        is_over = self._cooldown(account).until < time.time()
        if is_over and self._ledger.cooldown(account.label).strikes:
            self._ledger.put_cooldown(account.label, Cooldown())

    def _cooldown(self, account: Account) -> Cooldown:
        """A long limit from before this start is tried once more: the user may have raised it."""
        known = self._ledger.cooldown(account.label)
        is_hearsay = known.seen < self._started < known.until - _LONGEST_BACK_OFF
        return Cooldown() if is_hearsay else known
