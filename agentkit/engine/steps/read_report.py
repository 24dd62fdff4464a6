"""Act on the worker's report. It decides the next step, and never that the work is good."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from agentkit.core.plan.approvals import asks_for_approval
from agentkit.core.report.report import InvalidReport, Report, parse_report
from agentkit.core.states import MANUAL, FailureClass, TaskState
from agentkit.engine.dispatch import denied, report_file
from agentkit.engine.dispatch.outcomes import Parked, failed
from agentkit.engine.dispatch.records import SHORT_SUMMARY, Records
from agentkit.engine.job import Job
from agentkit.engine.modes.table import mode_of
from agentkit.hosts.slots.place import Place
from agentkit.ledger.records import Step

_LONGEST_QUOTE = 24_000


def act_on_report(job: Job, place: Place, final_text: str) -> None:
    """Record the next step, or raise `Parked` if the worker asks or is blocked."""
    records = job.records
    try:
        report = mode_of(job).read_answer(job, place, final_text)
    except InvalidReport as error:
        written = report_file.current_content(records, place).decode(errors="replace")
        _ask_for_repair(job, str(error), written or final_text)
        return
    if report is None:
        records.update(step=Step.LAND, repairs=0, unchanged=False)
        return
    report = _masked(records, report)
    if records.entry.origin and report.decision == "ask":  # nobody answers a child or a reviewer
        reason = f"the worker asks: {report.questions[0].question}"
        report = replace(report, decision="blocked", questions=(), blocked_reason=reason)
    _record(job, report)
    _follow_decision(job, report)


def keep_summary(records: Records, place: Place) -> None:
    """Record the summary of a report that was not required, if the worker wrote a valid one."""
    with suppress(InvalidReport):
        report = _masked(records, parse_report(report_file.content(place)))
        summary = records.context.clean(report.summary)
        records.update(summary=summary)
        records.update_entry(summary=summary[:SHORT_SUMMARY])
        _record_results(records, report)


def _masked(records: Records, report: Report) -> Report:
    as_json = msgspec.json.decode(msgspec.json.encode(report))
    return msgspec.convert(records.context.masker.mask_json(as_json), Report)


def _record(job: Job, report: Report) -> None:
    summary = report.summary
    if not mode_of(job).keeps_whole_summary and not job.entry.origin:
        summary = summary[:SHORT_SUMMARY]
    job.records.update(
        summary=report.summary, verdict=report.verdict, winner=report.winner, repairs=0
    )
    job.records.update_entry(
        summary=summary, findings=report.findings, questions=report.questions, notified=False
    )
    _record_results(job.records, report)


def _record_results(records: Records, report: Report) -> None:
    """Record the artifacts and the story's reason. A later turn need not repeat the artifacts."""
    artifacts = report.artifacts
    if not artifacts and records.dispatch.turn > 1:
        artifacts = records.entry.artifacts
    records.update_entry(artifacts=artifacts, story_complete_reason=report.story_complete_reason)


def _follow_decision(job: Job, report: Report) -> None:
    records = job.records
    if report.is_finished:
        records.update(
            step=Step.LAND,
            unchanged=report.decision == "unchanged",
            # A turn that only answers a message need not repeat these two.
            expect_fail=report.expect_fail or records.dispatch.expect_fail,
            subject=report.subject or records.dispatch.subject,
        )
        return
    if report.decision == "ask":
        parked = Parked(TaskState.ASKING, "question", report.questions[0].question)
    elif _is_manual(records, report):
        parked = Parked(TaskState.BLOCKED, MANUAL, report.blocked_reason)
    else:
        parked = Parked(TaskState.BLOCKED, "blocked", _blocked_reason(job, report))
    records.update(step=Step.PREPARE, resting=parked.as_resting_state())
    raise parked


def _blocked_reason(job: Job, report: Report) -> str | None:
    """Return the worker's reason, with the setting that helps if the sandbox was in its way."""
    denial = denied.in_last_turn(job.workspace, report.blocked_reason or "")
    if denial is None:
        return report.blocked_reason
    return f"{report.blocked_reason} ({denial.what}; {denial.fix})"


def _is_manual(records: Records, report: Report) -> bool:
    """Whether the task is a check by hand. An approval is not: later tasks must wait for it."""
    texts = (records.task.text, report.blocked_reason or "")
    return report.manual and not any(asks_for_approval(text) for text in texts)


def _ask_for_repair(job: Job, problem: str, given: str) -> None:
    """Give the worker one more turn to correct its answer, or fail if it has had enough."""
    mode, clean = mode_of(job), job.context.clean
    if job.dispatch.repairs >= mode.most_repairs:
        message = f"the worker's {mode.answer_name} is invalid: {problem}"
        raise failed(FailureClass.INVALID_REPORT, message)
    says = (
        f"Your {mode.answer_name} could not be used: {clean(problem)}\n\n"
        f"{mode.repair_instruction}\n\n"
        f"What you gave was:\n\n{clean(given)[:_LONGEST_QUOTE]}"
    )
    job.records.update(step=Step.PREPARE, says=says, repairs=job.dispatch.repairs + 1)
