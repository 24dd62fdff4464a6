"""Have another agent approve a task's work: all of it, or its edits to the tests."""

from collections.abc import Callable

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.dispatch import secret_markers
from agentkit.engine.dispatch.outcomes import Parked, failed, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.gates.apply import gate_snapshot
from agentkit.engine.job import Job
from agentkit.engine.project import masked_diffs
from agentkit.engine.project.accounts import Account
from agentkit.engine.run import brief
from agentkit.engine.run.task_settings import reviewer_account, reviewer_task
from agentkit.engine.steps import children, old_judge, orders
from agentkit.git import trees
from agentkit.ledger.records import SNAPSHOT_REFS, Entry, OldJudgeFailure, Origin, ReviewResult

_LONGEST_DIFF = 200_000


def require_approval(job: Job, drive: children.Drive) -> None:
    """Fail or hold the task unless the reviewer of `[review]`, if any, approves its snapshot."""
    records = job.records
    account = reviewer_account(records.run)
    if account is None or records.dispatch.move:
        return
    orders.require_no_unread_messages(records)
    opinion = records.dispatch.opinion
    if opinion and opinion.snapshot == records.dispatch.snapshot:
        return
    # The gates come first, since a secret must not go to a second provider.
    secret_markers.require_approval(records, gate_snapshot(records))
    reviewer = _review(job, drive, account, None)
    records.update(opinion=_approval(records, reviewer, lambda why: held("unreviewed", why)))


def require_tests_approved(job: Job, drive: children.Drive, result: OldJudgeFailure) -> None:
    """Fail or hold the task unless a reviewer approves the edits that make its checks pass.

    After `land`, no agent is asked. The user is there to decide.
    """
    records = job.records
    account = reviewer_account(records.run) or _own_account_if_agent(records)
    if account is None or records.entry.orders.released:
        raise old_judge.hold(result)
    orders.require_no_unread_messages(records)
    job.workspace.release_slot()
    reviewer = _review(job, drive, account, result)
    review = _approval(records, reviewer, lambda why: old_judge.hold(result, why))
    changed = replace(result.changed, accepted_by="reviewer")
    old_judge.record(records, replace(result, changed=changed, review=review))


def _own_account_if_agent(records: Records) -> Account | None:
    """Return the worker's account, unless its provider has no read-only session to review in."""
    account = records.task_settings.account
    return account if account.provider.abilities.read_only else None


def _review(
    job: Job, drive: children.Drive, account: Account, tests: OldJudgeFailure | None
) -> Records:
    """Run a reviewer of the present snapshot until it ends, and return its records."""
    records = job.records
    base, snapshot = records.base_and_snapshot()
    origin = Origin(dispatch=records.dispatch.id, reviews=snapshot, reviews_tests=bool(tests))
    prompt = _prompt(records, tests)
    entry = _existing_reviewer(records, origin, prompt)
    if entry is None:
        name = children.next_id(records, "r")
        records.repo.set_ref(SNAPSHOT_REFS + name, snapshot)
        task = reviewer_task(records.run, name, prompt, records.dispatch)
        entry = children.create(records, task, origin, account, base=base, snapshot=snapshot)
    reviewer = children.job_for(records.context, entry)
    records.set_current_action(f"getting a second opinion from {reviewer.dispatch.provider}")
    children.run_reviewer(job, reviewer, drive)
    return reviewer.records


def _existing_reviewer(records: Records, wanted: Origin, prompt: str) -> Entry | None:
    """Return the reviewer that has this question already. After a crash, it may have answered."""
    for entry in reversed(records.ledger.nested(records.stored_entry())):
        is_outdated = wanted.reviews_tests and entry.task.text != prompt
        is_usable = entry.state.pending or (entry.state is TaskState.DONE and not is_outdated)
        if is_usable and entry.origin and replace(entry.origin, dispatch=wanted.dispatch) == wanted:
            return entry
    return None


def _prompt(records: Records, tests: OldJudgeFailure | None) -> str:
    task = records.task
    values = {
        "id": task.id,
        "task": brief.fenced("\n\n".join((*task.lineage, task.text))),
        "summary": brief.fenced(records.dispatch.summary or "The agent gave no summary."),
        "diff": brief.fenced(_diff(records, tests).rstrip("\n")),
    }
    if tests is None:
        return brief.built_in_text("second-opinion").format(**values)
    edits = brief.fenced("\n".join(map(str, tests.changed.edits)))
    failure = brief.fenced(f"{tests.failure.message}\n\n{tests.failure.output}".rstrip())
    return brief.built_in_text("changed-tests").format(edits=edits, failure=failure, **values)


def _diff(records: Records, tests: OldJudgeFailure | None) -> str:
    """Return the change. If it is too long, return the edits to the tests and a list of files."""
    if records.entry.unchanged:
        return "None. The agent reports that the task only verifies, or is already done."
    repo, masker = records.repo, records.context.masker
    base, snapshot = records.base_and_snapshot()
    without = layout.bookkeeping_paths(records.run.plan)

    def diff(tree: str, *, stat: bool = False) -> str:
        return masked_diffs.patch(repo, base, tree, masker, stat=stat, without=without)

    whole = diff(snapshot)
    if len(whole) <= _LONGEST_DIFF:
        return whole
    files = diff(snapshot, stat=True)[-_LONGEST_DIFF:]
    text = f"The diff is too long to include. It changes these files:\n{files}"
    if tests:
        paths = [edit.path for edit in tests.changed.edits]
        edits = diff(trees.with_files_from(repo, base, paths, source=snapshot))
        text += f"\nThe edits to the tests start like this:\n{edits[:_LONGEST_DIFF]}"
    return text


def _approval(records: Records, reviewer: Records, hold: Callable[[str], Parked]) -> ReviewResult:
    """Return the reviewer's approval. An objection fails the attempt, and no verdict holds it."""
    review, entry = reviewer.dispatch, reviewer.entry
    if entry.state is not TaskState.DONE or review.verdict is None:
        why = f"{entry.failure.kind}: {entry.message}" if entry.failure else entry.message
        raise hold(f"{review.provider} gave no verdict ({why or entry.state})")
    summary = review.summary or ""
    records.record_event("check", review.verdict, f"{review.provider}: {summary[:200]}")
    if review.verdict == "object":
        objections = "\n".join((summary, *(f"- {finding}" for finding in entry.findings)))
        first_line = summary.partition("\n")[0][:300]
        objects = "objects"
        tests = records.dispatch.current_old_judge
        if tests and entry.origin and entry.origin.reviews_tests:
            objects = "objects to the edits to the tests"
            objections += (
                "\n\nWithout the edits to the tests, "
                f"{tests.failure.message}:\n{tests.failure.output}"
            )
        raise failed(FailureClass.REVIEW, f"{review.provider} {objects}: {first_line}", objections)
    _, snapshot = records.base_and_snapshot()
    return ReviewResult(
        snapshot=snapshot,
        dispatch=review.id,
        provider=review.provider,
        model=review.model,
        verdict=review.verdict,
        summary=summary,
    )
