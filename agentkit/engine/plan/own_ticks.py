"""Remember a run's own ticks, so that a long plan is not parsed again after each landing."""

from agentkit.core.plan.task import Plan
from agentkit.engine.plan import plan_source
from agentkit.git.repository import Repository
from agentkit.plans.plan_files import Edits


class OwnTicks:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._next_digest: dict[str | None, str | None] = {}
        """For each tick, the plan's digest after it, by the digest before it."""
        self._parsed: tuple[bytes, Plan] | None = None

    def record(self, plan: str, before: Edits, after: Edits) -> None:
        """Record a tick. `before` and `after` have the content of the files that it changes."""
        old, new = plan_source.digests_with(self._repo, plan, (before, after))
        if old and new and old != new:
            self._next_digest[old] = new

    def skip(self, known: str | None, current: str | None) -> str | None:
        """Return the digest that the recorded ticks lead to from `known`, stopping at `current`."""
        while known != current and known in self._next_digest:
            known = self._next_digest.pop(known)
        return known

    def remember_parsed(self, content: bytes, plan: Plan) -> None:
        self._parsed = content, plan

    def parsed(self, content: bytes) -> Plan | None:
        """Return the plan that a file holds, if its content is as the last tick left it."""
        last = self._parsed
        return last[1] if last and last[0] == content else None
