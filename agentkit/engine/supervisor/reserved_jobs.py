"""Keep a job free for an urgent task that only waits for another task to land.

A worker's job is free once its turn ends, but its dependents are ready only after the landing. If a
less urgent task took the job in between, the plan's longest path would wait for a whole turn.
"""

import time
from collections.abc import Iterable

from agentkit.core.plan.scheduler import Scheduler
from agentkit.core.states import TaskState
from agentkit.engine.job import Job

_SHARE_OF_TURN = 0.1
"""A job stays free for at most this share of the time that its last task worked."""


class ReservedJobs:
    def __init__(self) -> None:
        self.retry_at: float | None = None
        """When the first of the reservations that were last counted ends."""
        self._in_line_since: dict[str, float] = {}
        self._landing_seconds = 0.0
        """How long the latest task took from the end of its turn to its landing."""

    def count(self, jobs: Iterable[Job], scheduler: Scheduler) -> int:
        """Return how many jobs are to stay free now."""
        now, deadlines = time.time(), []
        for job in jobs:
            if job.entry.state not in (TaskState.CHECKING, TaskState.LANDED):
                continue
            since = self._in_line_since.setdefault(job.task.id, now)
            longest_wait = _SHARE_OF_TURN * job.dispatch.seconds
            is_due_soon = max(self._landing_seconds, now - since) < longest_wait
            if is_due_soon and scheduler.holds_back_a_better_task(job.task.id):
                deadlines.append(since + longest_wait)
        self.retry_at = min(deadlines, default=None)
        return len(deadlines)

    def note_end(self, job: Job) -> None:
        since = self._in_line_since.pop(job.task.id, None)
        if job.entry.state is TaskState.LANDED:
            self._landing_seconds = time.time() - since if since else 0.0
