"""Decide whether an account can take a turn now, and back off after a limit or an outage."""

import os
import time
from typing import NamedTuple

from agentkit.core.settings import Settings
from agentkit.core.states import OUTAGE, Failure, FailureClass
from agentkit.core.units import parse_duration
from agentkit.engine.project.accounts import Account, missing_program
from agentkit.engine.project.cli_versions import VersionCheck
from agentkit.engine.project.project import Project
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Cooldown

LOGIN_RENEWAL_SECONDS = 2.0
"""How long the worker that renews a shared login may need to save it."""
_FIRST_BACK_OFF_SECONDS = 5.0
_MAX_BACK_OFF_SECONDS = 900.0
_FIRST_OUTAGE_BACK_OFF_SECONDS = 2.0
_OUTAGE_BACK_OFF_GROWTH = 1.25
"""An outage does not say when it ends, so all of the last wait may be lost time."""
_MAX_OUTAGE_BACK_OFF_SECONDS = 60.0
_SHORTEST_PROBE_SECONDS = 1.0


class Unavailable(NamedTuple):
    """Why an account cannot take a turn."""

    reason: str
    message: str
    until: float | None = None
    """When to try again. None if only the user can fix the cause."""


class Availability:
    """Tracks which accounts one supervisor can use. Cooldowns are shared through the ledger."""

    def __init__(self, project: Project, ledger: Ledger, settings: Settings) -> None:
        self._max_wait = parse_duration(settings.run.max_wait)
        self._started = time.time()
        self._ledger = ledger
        self._env = project.env
        self._is_local = settings.cluster.address is None
        """Programs and logins are tested only if workers run on this machine."""
        self._versions = VersionCheck(project, settings)
        self._barred: dict[str, Failure] = {}
        self._first_refusal: dict[str, float] = {}
        self._last_success: dict[str, float] = {}
        self._failing_tasks: dict[str, set[str]] = {}
        """The tasks that have met a server error since the account's last success."""
        self._blamed_tasks: set[str] = set()
        """The tasks that have failed while others succeeded."""
        self._cooled_for: dict[str, float] = {}
        """The seconds of all cooldowns since the account's last success. Work does not count."""
        self._probe_seconds: dict[str, float] = {}
        """For an account in an outage, how long its next turn is to run before others start."""
        self._probe_ends: dict[str, float] = {}

    def obstacle(self, account: Account) -> Unavailable | None:
        """Return why the account cannot take a turn now, or None if it can."""
        lasting = self._lasting_obstacle(account)
        if lasting:
            return lasting
        cooldown = self._cooldown(account)
        if cooldown.until <= time.time():
            return self._running_probe(account)
        clock = time.strftime("%a %d %b %H:%M:%S", time.localtime(cooldown.until))
        is_too_long = self._exceeds_max_wait(account)
        if cooldown.outage is None:
            reason, message = "rate-limit", f"{account.label} is rate-limited until {clock}"
            if is_too_long:
                message += ", which is longer than [run] max_wait allows"
        else:
            when = "for longer than [run] max_wait allows" if is_too_long else f"(retry at {clock})"
            reason = OUTAGE
            message = f"{account.label} is overloaded or unreachable {when}: {cooldown.outage}"
        return Unavailable(reason, message, None if is_too_long else cooldown.until)

    def is_worth_waiting_for(self, account: Account) -> bool:
        """Whether the account can take a turn now, or may do so within `max_wait`."""
        return not self._lasting_obstacle(account) and not self._exceeds_max_wait(account)

    def disable(self, account: Account, failure: Failure) -> None:
        """Stop using an account in this run, because every turn would fail in the same way."""
        self._barred[account.label] = failure

    def forgive_refusal(self, account: Account, turn_began: float) -> bool:
        """Record that a login was refused, and return whether to try it once more.

        Workers that renew one token together are refused together. So only a turn that began after
        the first refusal, and the time to renew, counts as the second.
        """
        first = self._first_refusal.setdefault(account.label, time.time())
        return account.label not in self._barred and turn_began < first + LOGIN_RENEWAL_SECONDS

    def forget_refusal(self, account: Account) -> None:
        """Note that the login has worked since it was refused, so another refusal is a new one."""
        self._first_refusal.pop(account.label, None)

    def note_turn(self, account: Account) -> None:
        """Note that a turn starts. The first after an outage's back-off is a probe.

        Other tasks wait until the probe has ended, or has lasted twice as long as the turn that
        failed. That wait is never longer than the back-off was.
        """
        seconds = self._probe_seconds.pop(account.label, None)
        if seconds is not None:
            self._probe_ends[account.label] = time.time() + seconds

    def cool_down(self, account: Account, failure: Failure, turn_began: float) -> None:
        """Pause an account until its limit ends, or else for a back-off. `failure` is masked."""
        now = time.time()
        outage = failure.message if failure.kind is FailureClass.NETWORK else None
        with self._ledger.transaction():
            before = self._cooldown(account)
            strikes = before.strikes
            if before.until <= now:  # workers that fail together count as one strike
                strikes += 1
            until = failure.retry_at or 0
            if until <= now:
                until = now + (_outage_back_off(strikes) if outage else back_off(strikes))
            if until < before.until:
                until, outage = before.until, before.outage
            cooldown = Cooldown(seen=now, until=until, strikes=strikes, outage=outage)
            self._ledger.put_cooldown(account.label, cooldown)
            added = until - max(before.until, now)
            self._cooled_for[account.label] = self._cooled_for.get(account.label, 0) + added
            self._forget_probe(account)
            if outage:
                seconds = max(2 * (now - turn_began), _SHORTEST_PROBE_SECONDS)
                self._probe_seconds[account.label] = min(seconds, _outage_back_off(strikes))

    def record_success(self, account: Account) -> None:
        """Forget the account's troubles after a turn that it served, except a limit in force."""
        self._last_success[account.label] = time.time()
        self.forget_refusal(account)
        self._failing_tasks.pop(account.label, None)
        self._cooled_for.pop(account.label, None)
        self._forget_probe(account)
        cooldown = self._cooldown(account)
        is_over = cooldown.outage is not None or cooldown.until < time.time()
        if is_over and self._ledger.cooldown(account.label).strikes:
            self._ledger.put_cooldown(account.label, Cooldown())

    def blame_task(self, account: Account, task: str, last_failed: float | None) -> bool:
        """Record a task's server error, and return whether it is the task's own.

        It is if the account has served a turn since the task last failed, and only this task has
        failed since that turn. That also holds for the task's later attempts.
        """
        failing = self._failing_tasks.setdefault(account.label, set())
        failing.add(task)
        if len(failing) > 1 or self._cooldown(account).strikes:
            return False
        if last_failed is not None and self._last_success.get(account.label, 0) >= last_failed:
            self._blamed_tasks.add(task)
        return task in self._blamed_tasks

    def has_repeated_outage(self, account: Account) -> bool:
        """Whether an outage has outlasted the account's first back-off."""
        cooldown = self._cooldown(account)
        return cooldown.outage is not None and cooldown.strikes > 1

    def _running_probe(self, account: Account) -> Unavailable | None:
        ends = self._probe_ends.get(account.label, 0)
        if ends <= time.time():
            return None
        message = f"{account.label} is overloaded or unreachable, and one task is trying it again"
        return Unavailable(OUTAGE, message, ends)

    def _forget_probe(self, account: Account) -> None:
        self._probe_seconds.pop(account.label, None)
        self._probe_ends.pop(account.label, None)

    def _lasting_obstacle(self, account: Account) -> Unavailable | None:
        failure = self._barred.get(account.label)
        if failure:
            return Unavailable(failure.kind, f"{account.label} cannot be used: {failure.message}")
        if self._is_local:
            missing = missing_program(account.provider, self._env.get("PATH", os.defpath))
            if missing:
                return Unavailable("provider-missing", missing)
            if account.name and account.login(self._env) == "logged-out":
                return Unavailable("auth", f"{account.label} is logged out")
            outdated = self._versions.find_outdated([account.provider])
            if old := outdated.get(account.provider.name):
                return Unavailable("provider-outdated", old.message)
        return None

    def _exceeds_max_wait(self, account: Account) -> bool:
        """Whether this run's cooldowns together are too long, or what is left of another run's."""
        left = self._cooldown(account).until - time.time()
        return max(self._cooled_for.get(account.label, 0), left) > self._max_wait

    def _cooldown(self, account: Account) -> Cooldown:
        """Return the account's cooldown.

        An outage or a long limit that was recorded before this supervisor started is ignored, so
        the account is tried once more: the user may have reconnected, or raised the limit, since.
        """
        known = self._ledger.cooldown(account.label)
        is_long = self._started < known.until - _MAX_BACK_OFF_SECONDS
        may_be_outdated = known.seen < self._started and (is_long or known.outage is not None)
        return Cooldown() if may_be_outdated else known


def back_off(strikes: int) -> float:
    """Return the seconds to wait after this many failures in a row."""
    return min(_FIRST_BACK_OFF_SECONDS * 2.0 ** min(strikes - 1, 10), _MAX_BACK_OFF_SECONDS)


def _outage_back_off(strikes: int) -> float:
    seconds = _FIRST_OUTAGE_BACK_OFF_SECONDS * _OUTAGE_BACK_OFF_GROWTH ** min(strikes - 1, 100)
    return min(seconds, _MAX_OUTAGE_BACK_OFF_SECONDS)
