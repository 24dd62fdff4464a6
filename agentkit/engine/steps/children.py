"""Tasks that work for another dispatch: spawned children, and reviewers.

Each takes the whole pipeline as a job of its own, with one attempt. No scheduler knows of it, so
it never waits for the job that its parent holds.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from agentkit.core.lifecycle import Order
from agentkit.core.plan.task import Task
from agentkit.core.states import TaskState
from agentkit.engine.job import Job
from agentkit.engine.project.accounts import Account
from agentkit.engine.project.project import new_id
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.terms import nested_run, terms
from agentkit.hosts.stopping import Stopped
from agentkit.ledger import transitions
from agentkit.ledger.ledger import NESTED
from agentkit.ledger.records import Dispatch, Entry, Origin, Step

Drive = Callable[[Job], None]


def next_id(parent: Job, letter: str) -> str:
    prefix = f"{parent.dispatch.id}.{letter}"
    return f"{prefix}{len(parent.context.ledger.dispatches(prefix)) + 1}"


def record(parent: Job, task: Task, origin: Origin, account: Account, **start: str | None) -> Entry:
    """`start` has the commits that it begins from, as fields of its dispatch."""
    ledger, now = parent.context.ledger, time.time()
    entry = Entry(
        run=parent.run.id,
        task=task,
        target=parent.run.target,
        scope=NESTED,
        inbox=new_id("i"),
        dispatches=(task.id,),
        attempts=1,
        retry=False,
        origin=origin,
    )
    chosen = terms(nested_run(parent.run, entry), task, account)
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
        started=now,
    )
    with ledger.transaction():
        ledger.put_dispatch(replace(dispatch, **start))
        transitions.create(ledger, entry)
        known = ledger.entry(parent.run.id, parent.task.id).nested
        ledger.update_entry(parent.run.id, parent.task.id, nested=(*known, task.id))
    return entry


def unfinished(parent: Job) -> list[Job]:
    ledger = parent.context.ledger
    entries = ledger.nested(ledger.entry(parent.run.id, parent.task.id))
    jobs = (job_for(parent, entry) for entry in entries)
    return [job for job in jobs if job.dispatch.step is not Step.ENDED]


def job_for(parent: Job, entry: Entry) -> Job:
    return Job.create(parent.context, entry, parent.context.ledger.dispatch(entry.task.id))


def see_through(job: Job, drive: Drive) -> None:
    """To its end: nothing else would take it up again after a message or a rate limit."""
    job.context.running_children[job.dispatch.id] = job.stop
    while _admit(job):
        if job.entry.orders.stop_as:
            job.stop.set()
        try:
            drive(job)
        except Exception:  # or its parent would wait for it for ever
            outcome = (TaskState.INTERRUPTED, "internal-error", None, job.entry.branch)
            if job.entry.state.active:
                job.records.entry = transitions.park(job.context.ledger, job.entry, *outcome)
            raise
        obstacle = job.context.availability.obstacle(job.terms.account)
        if job.entry.reason == "rate-limit" and obstacle:
            with suppress(Stopped):
                job.stop.sleep((obstacle.until or 0) - time.time())
    job.records.update(step=Step.ENDED, ended=job.dispatch.ended or time.time())
    del job.context.running_children[job.dispatch.id]


def _admit(job: Job) -> bool:
    """False once the task has ended, or was cancelled while it waited."""
    ledger = job.context.ledger
    with ledger.transaction():
        job.records.entry = ledger.entry(job.run.id, job.task.id)
        if job.entry.state.pending:
            job.records.entry = transitions.admit(ledger, job.entry, job.dispatch)
    return job.entry.state.active


def pass_on_stops(context: RunContext) -> None:
    """After a change from outside, such as `cancel` of a child."""
    for name, stop in list(context.running_children.items()):
        if context.ledger.entry_of(context.ledger.dispatch(name)).orders.stop_as:
            stop.set()


def end_all(parent: Job, drive: Drive) -> None:
    """Those that a crash left at work."""
    for job in unfinished(parent):
        cancel(job)
        see_through(job, drive)


def cancel(job: Job) -> None:
    ledger = job.context.ledger
    with ledger.transaction():
        if ledger.entry(job.run.id, job.task.id).state.pending:
            transitions.give(ledger, job.entry, Order.CANCEL_RUN)
    job.stop.set()
