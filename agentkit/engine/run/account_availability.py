"""Decide whether an account can take a turn now, and back off after a rate limit."""

import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from agentkit.core.states import Failure
from agentkit.engine.project.accounts import Account, missing_program
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Cooldown

_FIRST_BACK_OFF_SECONDS = 5.0
_MAX_BACK_OFF_SECONDS = 900.0


class Unavailable(NamedTuple):
    """Why an account cannot take a turn."""

    reason: str
    message: str
    until: float | None = None
    """When to try again. None if only the user can fix the cause."""


class Availability:
    """Tracks which accounts one supervisor can use. Rate limits are shared through the ledger."""

    def __init__(self, ledger: Ledger, env: Mapping[str, str] | None, max_wait: float) -> None:
        """`env` is None if workers run on other hosts. Programs and logins are then not tested."""
        self._max_wait = max_wait
        self._started = time.time()
        self._ledger = ledger
        self._env = env
        self._barred: dict[str, Failure] = {}

    def obstacle(self, account: Account) -> Unavailable | None:
        """Return why the account cannot take a turn now, or None if it can."""
        failure = self._barred.get(account.label)
        if failure:
            return Unavailable(failure.kind, f"{account.label} cannot be used: {failure.message}")
        if self._env is not None:
            missing = missing_program(account.provider, self._env.get("PATH", os.defpath))
            if missing:
                return Unavailable("provider-missing", missing)
            if account.name and account.login(self._env) == "logged-out":
                return Unavailable("auth", f"{account.label} is logged out")
        cooldown = self._cooldown(account)
        left = cooldown.until - time.time()
        if left <= 0:
            return None
        clock = time.strftime("%a %d %b %H:%M:%S", time.localtime(cooldown.until))
        message = f"{account.label} is rate-limited until {clock}"
        if left > self._max_wait:
            return Unavailable(
                "rate-limit", f"{message}, which is longer than [run] max_wait allows"
            )
        return Unavailable("rate-limit", message, cooldown.until)

    def disable(self, account: Account, failure: Failure) -> None:
        """Stop using an account in this run, because every turn would fail in the same way."""
        self._barred[account.label] = failure

    def cool_down(self, account: Account, retry_at: float | None) -> float:
        """Pause an account until `retry_at`, or else for a back-off. Return when the pause ends."""
        now = time.time()
        with self._ledger.transaction():
            before = self._cooldown(account)
            strikes = before.strikes
            if before.until <= now:  # workers that hit one limit together count as one strike
                strikes += 1
            if not retry_at or retry_at <= now:
                back_off = _FIRST_BACK_OFF_SECONDS * 2 ** min(strikes - 1, 10)
                retry_at = now + min(back_off, _MAX_BACK_OFF_SECONDS)
            until = max(before.until, retry_at)
            self._ledger.put_cooldown(
                account.label, Cooldown(seen=now, until=until, strikes=strikes)
            )
        return until

    def reset_back_off(self, account: Account) -> None:
        """Reset the account's back-off after a turn that was not rate-limited."""
        is_over = self._cooldown(account).until < time.time()
        if is_over and self._ledger.cooldown(account.label).strikes:
            self._ledger.put_cooldown(account.label, Cooldown())

    def _cooldown(self, account: Account) -> Cooldown:
        """Return the account's cooldown.

        A long one that was recorded before this supervisor started is ignored, so the account is
        tried once more: the user may have raised the limit since.
        """
        known = self._ledger.cooldown(account.label)
        may_be_outdated = known.seen < self._started < known.until - _MAX_BACK_OFF_SECONDS
        return Cooldown() if may_be_outdated else known
