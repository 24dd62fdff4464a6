"""The last step of a dispatch that lands nothing: a review, a direct edit or a spawned child."""

from agentkit.core import layout
from agentkit.core.kinds import Mode
from agentkit.core.states import FailureClass
from agentkit.core.units import counted
from agentkit.engine.dispatch import secret_markers, snapshots
from agentkit.engine.dispatch.outcomes import Failed, failed
from agentkit.engine.gates import unchanged
from agentkit.engine.gates.apply import gate_snapshot
from agentkit.engine.job import Job
from agentkit.engine.steps import check, land, prepare
from agentkit.files import remove_tree
from agentkit.hosts.slots.place import Place
from agentkit.ledger import transitions


def conclude(job: Job) -> None:
    land.yield_to_messages(job)
    branch = message = None
    if job.run.mode is Mode.DIRECT:
        message = _judge_in_place(job)
    elif job.run.mode is Mode.REVIEW:
        _check_what_was_reviewed(job)
    else:
        branch = snapshots.put_on_branch(job.records)
    job.workspace.release_slot()
    if job.run.mode is Mode.REVIEW:
        snapshots.delete_refs(job.repo, [job.dispatch])  # it holds only what the reviewer was given
    with job.context.ledger.transaction():
        land.yield_to_messages(job)
        job.records.end()
        job.records.entry = transitions.finish(job.context.ledger, job.entry, branch, message)


def _judge_in_place(job: Job) -> str:
    """The changes are in the checkout whatever comes of this."""
    base, snapshot, place = job.dispatch.base, job.dispatch.snapshot, job.workspace.place
    assert base is not None
    assert snapshot is not None
    assert place is not None
    inspection = gate_snapshot(job.records)
    secret_markers.require_none(inspection)
    _run_checks(job, place)
    job.records.tick.in_place(place.path)
    remove_tree(place.path / layout.OUT)
    if job.entry.unchanged:
        return unchanged.MESSAGE
    return f"it changed {counted(len(inspection.changes), 'file')} in your checkout"


def _check_what_was_reviewed(job: Job) -> None:
    if not job.terms.checks:
        return
    try:
        _run_checks(job, prepare.filled_slot(job))
    except Failed:
        job.records.update_entry(retry=False)  # another review would not make it pass
        raise


def _run_checks(job: Job, place: Place) -> None:
    job.records.update(checks=())
    for command in job.terms.checks:
        if (ran := check.run_check(job, place, command)).code:
            raise failed(FailureClass.CHECK, f"the check `{command}` {ran.how}", ran.output)
