"""A job that works on the target's tip instead of on a task.

It has the same sandbox as a task's job, and runs on the same hosts. But neither its task nor its
dispatch is in the ledger.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.job import Job
from agentkit.engine.project.orphaned_slots import TIP_HOLDER, slot_reservation
from agentkit.engine.project.project import new_id
from agentkit.engine.run import ownership
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.task_settings import first_workers, own_account
from agentkit.engine.runners import choose
from agentkit.engine.steps import check_tip, late_checks
from agentkit.files import remove_tree
from agentkit.ledger.records import Dispatch


class _UnstoredRecords(Records):
    """Records that exist only in memory."""

    def update(self, **changes: Any) -> None:
        self.dispatch = replace(self.dispatch, **changes)

    def update_entry(self, **changes: Any) -> None:
        self.entry = replace(self.entry, **changes)

    def record_event(self, kind: str, state: str, message: str) -> None:
        """Record nothing, since events are about tasks."""


def create(context: RunContext, like: Task) -> Job:
    """`like` only lends its provider, since a job must have one."""
    run = context.run
    like = first_workers(run, like)[0]
    task = Task(id=check_tip.TASK_ID, text="", provider=like.provider, entrant=like.entrant)
    dispatch = Dispatch(
        id=new_id(TIP_HOLDER),
        run=run.id,
        task=task.id,
        attempt=1,
        provider=own_account(run, like).provider.name,
        model=None,
        effort=None,
        started=time.time(),
    )
    records = _UnstoredRecords(context, ownership.new_entry(run, task, 0), dispatch)
    late_checks.detect(records)
    return Job(records, Workspace(records, is_mirror=choose.is_remote(run)))


@contextmanager
def reserved(job: Job) -> Iterator[None]:
    """Let the job hold a slot. Afterwards that is idle, so a task gets it with its setup done."""
    reservation = slot_reservation(job.context.project, job.dispatch.id)
    held = reservation.hold()
    try:
        yield
    finally:
        try:
            job.workspace.release_slot()
        finally:
            job.workspace.close()
            reservation.path.unlink(missing_ok=True)
            os.close(held)
            remove_tree(job.records.folder)
