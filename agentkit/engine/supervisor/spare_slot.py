"""Check out and set up one more slot while the workers run, so that the next task need not wait.

A task keeps its slot for its checks, so the task that takes over its job needs another one.
"""

import threading
from collections.abc import Collection
from contextlib import suppress

from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Task
from agentkit.engine.dispatch.outcomes import Failed
from agentkit.engine.job import Job
from agentkit.engine.run.context import RunContext
from agentkit.engine.steps import check
from agentkit.engine.supervisor import tip_job
from agentkit.hosts.stopping import Stopped
from agentkit.ledger.records import Step

_SLOW_SECONDS = 2.0
"""If a slot is ready sooner than this, preparing one in advance is not worth the disk space."""


class SpareSlot:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._preparing: tuple[Job, threading.Thread] | None = None

    def update(self, jobs: Collection[Job], upcoming: Task | None) -> None:
        """Start to prepare a slot, if the upcoming task would otherwise have to."""
        if self._preparing and self._preparing[1].is_alive():
            return
        if upcoming and self._would_save_time(jobs) and self._is_pool_short():
            with suppress(AgentkitError):  # the task will meet this too, and report it
                job = tip_job.create(self._context, upcoming)
                thread = threading.Thread(target=_prepare, args=(job,), name="spare", daemon=True)
                self._preparing = job, thread
                thread.start()

    def close(self) -> None:
        if self._preparing:
            job, thread = self._preparing
            job.stop.set()
            thread.join()

    def _would_save_time(self, jobs: Collection[Job]) -> bool:
        """Whether slots are slow, and every job has a worker that will keep its slot afterwards."""
        if self._context.pool.slowest_reset < _SLOW_SECONDS:
            return False
        local = (job for job in jobs if not job.workspace.is_mirror)
        working = [job for job in local if job.dispatch.step is Step.WORK]
        keeping = [job for job in working if job.records.lands and check.needs_slot(job.records)]
        return bool(keeping) and len(working) >= self._context.run.jobs

    def _is_pool_short(self) -> bool:
        slots = self._context.pool.slots()
        has_idle_slot = any(slot.record.holder is None for slot in slots)
        return not has_idle_slot and len(slots) < 2 * self._context.run.jobs


def _prepare(job: Job) -> None:
    """Leave an idle slot in the pool. A task that meets the same failure will report it."""
    with suppress(Failed, Stopped, AgentkitError, OSError), tip_job.reserved(job):
        job.workspace.reset_slot(job.context.target.tip())
