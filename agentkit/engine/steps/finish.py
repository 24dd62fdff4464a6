"""The last step of a dispatch that lands nothing: a review, a direct edit or a spawned child."""

from functools import partial

from agentkit.engine.job import Job
from agentkit.engine.modes.table import mode_of
from agentkit.engine.steps import orders, run_checks
from agentkit.hosts.slots.place import Place
from agentkit.ledger import transitions


def finish(job: Job) -> None:
    records = job.records
    orders.require_no_unread_messages(records)
    done = mode_of(job).finish(job, partial(_run_checks, job))
    job.workspace.release_slot()
    with records.ledger.transaction():
        orders.require_no_unread_messages(records)
        records.end()
        records.entry = transitions.finish(records.ledger, records.entry, done.branch, done.message)


def _run_checks(job: Job, place: Place) -> None:
    job.records.update(checks=())
    # A review is never retried, so its checks get no rerun.
    reset = _leave_checkout_as_it_is if job.run.mode.edits_checkout else None
    run_checks.require_pass(job, place, job.task_settings.checks, reset=reset, tree=None)


def _leave_checkout_as_it_is() -> None:
    """The user's checkout is never reset, so a rerun sees what the first run left there."""
