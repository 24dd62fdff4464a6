"""Run the tasks that work for another dispatch: spawned children, and reviewers.

Each takes the whole pipeline as a job of its own, with one attempt. The scheduler does not know of
it, so it never waits for the place among `jobs` that its parent holds.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from agentkit.core.lifecycle import Order
from agentkit.core.plan.task import Task
from agentkit.core.states import TaskState
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.project.accounts import Account
from agentkit.engine.project.project import new_id
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.task_settings import nested_run, resolve_settings
from agentkit.hosts.stopping import Stopped
from agentkit.ledger import transitions
from agentkit.ledger.ledger import NESTED_SCOPE
from agentkit.ledger.records import Dispatch, Entry, Origin, Step

Drive = Callable[[Job], None]
"""`pipeline.drive`. It is passed in, because the pipeline imports this module."""


def next_id(parent: Records, letter: str) -> str:
    """Return the id for the parent's next child (letter `c`) or reviewer (letter `r`)."""
    prefix = f"{parent.dispatch.id}.{letter}"
    return f"{prefix}{len(parent.ledger.dispatches(prefix)) + 1}"


def create(
    parent: Records,
    task: Task,
    origin: Origin,
    account: Account,
    *,
    base: str,
    snapshot: str | None = None,
) -> Entry:
    """Record a child that starts from `base`, with the files of `snapshot` if that is given."""
    ledger = parent.ledger
    entry = Entry(
        run=parent.run.id,
        task=task,
        target=parent.run.target,
        scope=NESTED_SCOPE,
        inbox=new_id("i"),
        dispatches=(task.id,),
        attempts=1,
        retry=False,
        origin=origin,
    )
    chosen = resolve_settings(nested_run(parent.run, entry), task, account)
    dispatch = Dispatch(
        id=task.id,
        run=entry.run,
        task=task.id,
        attempt=1,
        provider=account.provider.name,
        account=account.name,
        model=chosen.launch.model,
        model_source=chosen.model_source,
        effort=chosen.launch.effort,
        started=time.time(),
        tip=parent.dispatch.tip,
        base=base,
        snapshot=snapshot,
    )
    with ledger.transaction():
        ledger.put_dispatch(dispatch)
        transitions.create(ledger, entry)
        siblings = parent.stored_entry().nested
        ledger.update_entry(parent.run.id, parent.task.id, nested=(*siblings, task.id))
    return entry


def job_for(context: RunContext, entry: Entry) -> Job:
    return Job.create(context, entry, context.ledger.dispatch(entry.task.id))


def unfinished(parent: Records) -> list[Job]:
    entries = parent.ledger.nested(parent.stored_entry())
    jobs = (job_for(parent.context, entry) for entry in entries)
    return [job for job in jobs if job.dispatch.step is not Step.ENDED]


def run_child(job: Job, drive: Drive) -> None:
    """Drive a child until it ends, across messages and rate limits."""
    records, running = job.records, job.context.running_children
    running[job.dispatch.id] = job.stop
    while _admit(records):
        if job.entry.orders.stop_as:
            job.stop.set()
        try:
            drive(job)
        except Exception:
            _record_crash(records)  # or its parent would wait for it forever
            raise
        obstacle = job.context.availability.obstacle(job.task_settings.account)
        if job.entry.reason == "rate-limit" and obstacle:
            with suppress(Stopped):
                job.stop.sleep_until(obstacle.until or 0)
    records.update(step=Step.ENDED, ended=job.dispatch.ended or time.time())
    del running[job.dispatch.id]


def run_reviewer(parent: Job, reviewer: Job, drive: Drive) -> None:
    """Drive a reviewer or a judge until it ends. Raises if its parent is stopped meanwhile.

    After a race's entrants have finished, the task holds no job, so the reviewer waits for one.
    """
    with ExitStack() as held:
        has_no_job = parent.entry.race and parent.entry.state is not TaskState.RUNNING
        if has_no_job and reviewer.entry.state.pending:
            name, account = reviewer.task.id, reviewer.task_settings.account
            held.enter_context(parent.context.races.holding_job(name, account, parent.stop))
        with parent.stop.on_stop(lambda: cancel(reviewer)):
            run_child(reviewer, drive)
    parent.stop.check()


def _admit(records: Records) -> bool:
    """Mark the child as running. Returns False if it has ended, or was cancelled as it waited."""
    with records.ledger.transaction():
        records.entry = records.stored_entry()
        if records.entry.state.pending:
            records.entry = transitions.admit(records.ledger, records.entry, records.dispatch)
    return records.entry.state.active


def _record_crash(records: Records) -> None:
    entry = records.entry
    if entry.state.active:
        records.entry = transitions.park(
            records.ledger, entry, TaskState.INTERRUPTED, "internal-error", None, entry.branch
        )


def pass_on_stops(context: RunContext) -> None:
    """Stop each running child that a command has cancelled or interrupted."""
    for dispatch_id, stop in list(context.running_children.items()):
        if context.ledger.entry_of(context.ledger.dispatch(dispatch_id)).orders.stop_as:
            stop.set()


def cancel_children(parent: Records, drive: Drive) -> None:
    """Cancel unfinished children and wait for them. A crash may have left some running."""
    for job in unfinished(parent):
        cancel(job)
        run_child(job, drive)


def cancel(job: Job) -> None:
    ledger = job.context.ledger
    with ledger.transaction():
        if job.records.stored_entry().state.pending:
            transitions.order_task(ledger, job.entry, Order.CANCEL_RUN)
    job.stop.set()
