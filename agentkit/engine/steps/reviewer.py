"""`[review] provider`: another agent reads each diff against its task before it lands."""

from agentkit.core import layout
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.dispatch import secret_markers
from agentkit.engine.dispatch.outcomes import failed, held
from agentkit.engine.gates.apply import gate_snapshot
from agentkit.engine.job import Job
from agentkit.engine.project import masked_diffs
from agentkit.engine.run import brief
from agentkit.engine.run.terms import reviewer_account, reviewer_task
from agentkit.engine.steps import children, land
from agentkit.ledger.records import SNAPSHOTS, Opinion, Origin

_LONGEST_DIFF = 200_000


def require(job: Job, drive: children.Drive) -> None:
    """Return only if the reviewer approves of this very snapshot."""
    if job.run.settings.review.provider is None or job.dispatch.move:
        return
    land.yield_to_messages(job)
    base, snapshot, opinion = job.dispatch.base, job.dispatch.snapshot, job.dispatch.opinion
    assert base is not None
    assert snapshot is not None
    if opinion and opinion.snapshot == snapshot:
        return
    # The gates come first, since a secret must not go to a second provider.
    secret_markers.require_approval(job.records, gate_snapshot(job.records))
    reviewer = _earlier(job, snapshot) or _recorded(job, base, snapshot)
    job.records.show_action(f"{reviewer.dispatch.provider} reviews it")
    with job.stop.calls(lambda: children.cancel(reviewer)):
        children.see_through(reviewer, drive)
    job.stop.check()
    _heed(job, reviewer, snapshot)


def _earlier(job: Job, snapshot: str) -> Job | None:
    """One that a crash interrupted, or that has spoken and was not heard."""
    ledger = job.context.ledger
    for entry in reversed(ledger.nested(ledger.entry(job.run.id, job.task.id))):
        is_of_use = entry.state.pending or entry.state is TaskState.DONE
        if is_of_use and entry.origin and entry.origin.reviews == snapshot:
            return children.job_for(job, entry)
    return None


def _recorded(job: Job, base: str, snapshot: str) -> Job:
    name = children.next_id(job, "r")
    job.repo.set_ref(SNAPSHOTS + name, snapshot)
    task = reviewer_task(job.run, name, _question(job, base, snapshot))
    origin = Origin(dispatch=job.dispatch.id, reviews=snapshot)
    start = {"tip": job.dispatch.tip, "base": base, "snapshot": snapshot}
    account = reviewer_account(job.run)
    assert account is not None
    return children.job_for(job, children.record(job, task, origin, account, **start))


def _question(job: Job, base: str, snapshot: str) -> str:
    def diff(*, stat: bool) -> str:
        without = layout.bookkeeping(job.run.plan)
        masker = job.context.masker
        return masked_diffs.patch(job.repo, base, snapshot, masker, stat=stat, without=without)

    change = diff(stat=False)
    if job.entry.unchanged:
        change = "None. The agent reports that the task only verifies, or is already done."
    if len(change) > _LONGEST_DIFF:
        change = f"Too long to give here. These are its files:\n{diff(stat=True)[-_LONGEST_DIFF:]}"
    return brief.part("second-opinion").format(
        id=job.task.id,
        task=brief.fenced("\n\n".join((*job.task.lineage, job.task.text))),
        summary=brief.fenced(job.dispatch.summary or "It gave none."),
        diff=brief.fenced(change.rstrip("\n")),
    )


def _heed(job: Job, reviewer: Job, snapshot: str) -> None:
    said, entry = reviewer.dispatch, reviewer.entry
    if entry.state is not TaskState.DONE or said.verdict is None:
        why = f"{entry.failure.kind}: {entry.message}" if entry.failure else entry.message
        raise held("unreviewed", f"{said.provider} gave no verdict ({why or entry.state})")
    summary = said.summary or ""
    job.records.note("check", said.verdict, f"{said.provider}: {summary[:200]}")
    if said.verdict == "object":
        objections = "\n".join((summary, *(f"- {finding}" for finding in entry.findings)))
        first = summary.partition("\n")[0][:300]
        raise failed(FailureClass.REVIEW, f"{said.provider} objects: {first}", objections)
    opinion = Opinion(
        snapshot=snapshot,
        dispatch=said.id,
        provider=said.provider,
        model=said.model,
        verdict=said.verdict,
        summary=summary,
    )
    job.records.update(opinion=opinion)
