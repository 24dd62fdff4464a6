"""Count the tokens and the cost of an ACP session.

ACP's schema describes a prompt's `usage` as the session's running totals, but many agents send the
counts of that prompt alone. Cost is always a running total.
"""

import math

from acp import schema

from agentkit.providers.acp.wire import Event

_COUNT_EACH_PROMPT = ("gemini-cli", "claude-agent-acp", "claude-code-acp")
_COUNT_LAST_REQUEST = ("opencode", "codex-acp")
"""These report one model request of the many in a prompt, so their tokens are estimated instead."""
_OMIT_THOUGHTS = ("gemini-cli",)
"""These leave thought tokens out of the total."""


class Meter:
    """Turns one session's reports into `usage` events.

    `is_reopened` means that an earlier process had the session, so the first report may include
    what that process reported.
    """

    def __init__(self, agent: str = "", session: str = "", *, is_reopened: bool = False) -> None:
        self.session = session
        self._agent = agent
        self._is_reopened = is_reopened
        self._has_running_totals = agent not in (*_COUNT_EACH_PROMPT, *_COUNT_LAST_REQUEST)
        self._last_usage: schema.Usage | None = None
        self._has_seen_growth = False
        self._sum_of_reports = 0
        self._tokens = 0
        self._last_amount: float | None = None
        self._cost_before_resets = 0.0
        self._emitted_cost = None if is_reopened else 0.0

    def session_event(self) -> Event:
        """Return the event that starts a turn, with what has been counted before the turn."""
        may_repeat = self._is_reopened and self._has_running_totals and self._last_usage is None
        tokens = None if may_repeat else self._tokens
        return Event("session", self.session, tokens=tokens, cost=self._emitted_cost)

    def count_tokens(self, usage: schema.Usage | None) -> Event | None:
        """Return the event for the tokens that a prompt added, or None if they are unknown.

        The reports count as running totals until one of them does not grow. From then on they are
        added up, and that includes the earlier ones. But once they have grown, a report that
        equals the last is the same total again.
        """
        if usage is None or self._agent in _COUNT_LAST_REQUEST:
            return None
        if usage.total_tokens == 0:  # as for a prompt that was cancelled before any request
            return Event("usage", tokens=0)
        last = self._last_usage
        if last and _has_grown(last, usage):
            self._has_seen_growth = True
        elif last and not (self._has_seen_growth and usage == last):
            self._has_running_totals = False
        self._last_usage = usage
        reported = max(usage.total_tokens - (usage.cached_read_tokens or 0), 0)
        if self._agent in _OMIT_THOUGHTS:
            reported += usage.thought_tokens or 0
        self._sum_of_reports += reported
        total = reported if self._has_running_totals else self._sum_of_reports
        added = max(total - self._tokens, 0)
        self._tokens += added
        return Event("usage", tokens=added)

    def record_cost(self, cost: schema.Cost | None) -> None:
        """Record a running total in US dollars. A lower total means that the agent began again."""
        if cost is None or cost.currency.upper() != "USD" or not 0 <= cost.amount < math.inf:
            return
        if self._last_amount is not None and cost.amount < self._last_amount:
            self._cost_before_resets += self._last_amount
        self._last_amount = cost.amount

    def take_cost(self) -> Event | None:
        """Return the event for the session's cost, or None if the agent has reported none."""
        if self._last_amount is None:
            return None
        self._emitted_cost = self._cost_before_resets + self._last_amount
        return Event("usage", cost=self._emitted_cost)


def _has_grown(before: schema.Usage, after: schema.Usage) -> bool:
    """Whether two reports can be running totals. Every prompt adds to both input and output."""
    return (
        after.total_tokens > before.total_tokens
        and after.input_tokens >= before.input_tokens
        and (after.output_tokens > before.output_tokens or not before.output_tokens)
        and (after.cached_read_tokens or 0) >= (before.cached_read_tokens or 0)
    )
