"""With `[review] provider`, have another agent read each diff against its task before it lands."""

from agentkit.core import layout
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.dispatch import secret_markers
from agentkit.engine.dispatch.outcomes import failed, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.gates.apply import gate_snapshot
from agentkit.engine.job import Job
from agentkit.engine.project import masked_diffs
from agentkit.engine.run import brief
from agentkit.engine.run.task_settings import reviewer_account, reviewer_task
from agentkit.engine.steps import children, orders
from agentkit.ledger.records import SNAPSHOT_REFS, Entry, Origin, ReviewResult

_LONGEST_DIFF = 200_000


def require_approval(job: Job, drive: children.Drive) -> None:
    """Fail or hold the task unless the reviewer, if there is one, approves its present snapshot."""
    records = job.records
    if records.run.settings.review.provider is None or records.dispatch.move:
        return
    orders.require_no_unread_messages(records)
    base, snapshot = records.base_and_snapshot()
    opinion = records.dispatch.opinion
    if opinion and opinion.snapshot == snapshot:
        return
    # The gates come first, since a secret must not go to a second provider.
    secret_markers.require_approval(records, gate_snapshot(records))
    entry = _existing_reviewer(records, snapshot) or _create_reviewer(records, base, snapshot)
    reviewer = children.job_for(records.context, entry)
    records.set_current_action(f"{reviewer.dispatch.provider} reviews it")
    with job.stop.on_stop(lambda: children.cancel(reviewer)):
        children.run_child(reviewer, drive)
    job.stop.check()
    _act_on_verdict(records, reviewer.records, snapshot)


def _existing_reviewer(records: Records, snapshot: str) -> Entry | None:
    """Return this snapshot's reviewer, if any. After a crash, its verdict may be unread."""
    for entry in reversed(records.ledger.nested(records.stored_entry())):
        is_usable = entry.state.pending or entry.state is TaskState.DONE
        if is_usable and entry.origin and entry.origin.reviews == snapshot:
            return entry
    return None


def _create_reviewer(records: Records, base: str, snapshot: str) -> Entry:
    name = children.next_id(records, "r")
    records.repo.set_ref(SNAPSHOT_REFS + name, snapshot)
    task = reviewer_task(records.run, name, _review_prompt(records, base, snapshot))
    origin = Origin(dispatch=records.dispatch.id, reviews=snapshot)
    account = reviewer_account(records.run)
    assert account is not None
    return children.create(records, task, origin, account, base=base, snapshot=snapshot)


def _review_prompt(records: Records, base: str, snapshot: str) -> str:
    def diff(*, stat: bool) -> str:
        without = layout.bookkeeping_paths(records.run.plan)
        masker = records.context.masker
        return masked_diffs.patch(records.repo, base, snapshot, masker, stat=stat, without=without)

    if records.entry.unchanged:
        change = "None. The agent reports that the task only verifies, or is already done."
    else:
        change = diff(stat=False)
    if len(change) > _LONGEST_DIFF:
        change = f"Too long to give here. These are its files:\n{diff(stat=True)[-_LONGEST_DIFF:]}"
    task = records.task
    return brief.built_in_text("second-opinion").format(
        id=task.id,
        task=brief.fenced("\n\n".join((*task.lineage, task.text))),
        summary=brief.fenced(records.dispatch.summary or "It gave none."),
        diff=brief.fenced(change.rstrip("\n")),
    )


def _act_on_verdict(records: Records, reviewer: Records, snapshot: str) -> None:
    """Record an approval, fail the attempt on an objection, or hold the task with no verdict."""
    review, entry = reviewer.dispatch, reviewer.entry
    if entry.state is not TaskState.DONE or review.verdict is None:
        why = f"{entry.failure.kind}: {entry.message}" if entry.failure else entry.message
        raise held("unreviewed", f"{review.provider} gave no verdict ({why or entry.state})")
    summary = review.summary or ""
    records.record_event("check", review.verdict, f"{review.provider}: {summary[:200]}")
    if review.verdict == "object":
        objections = "\n".join((summary, *(f"- {finding}" for finding in entry.findings)))
        first_line = summary.partition("\n")[0][:300]
        raise failed(FailureClass.REVIEW, f"{review.provider} objects: {first_line}", objections)
    opinion = ReviewResult(
        snapshot=snapshot,
        dispatch=review.id,
        provider=review.provider,
        model=review.model,
        verdict=review.verdict,
        summary=summary,
    )
    records.update(opinion=opinion)
