"""What a worker says of its turn. It decides what happens next, and never that work is good."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.kinds import Mode
from agentkit.core.plan.approvals import asks_for_approval
from agentkit.core.report.final_message import prose_in
from agentkit.core.report.report import (
    MAX_REPORT_BYTES,
    REPORT_SCHEMA,
    InvalidReport,
    Report,
    parse_report,
    report_in_message,
)
from agentkit.core.states import MANUAL, FailureClass, TaskState
from agentkit.engine.dispatch.outcomes import Parked, failed
from agentkit.engine.job import Job
from agentkit.engine.modes import patch
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place
from agentkit.ledger.records import Step

_QUOTED = 24_000
_AS_ONE_OBJECT = f"as one JSON object of this schema:\n\n{REPORT_SCHEMA}"
_REPAIRS = {
    Mode.REVIEW: "End your final message with the report, in the form that the brief gave.",
    Mode.PATCH: "Read the files again, and give the whole diff anew, fenced as `diff`.",
}


def act_on_report(job: Job, place: Place, final_text: str) -> None:
    # One from before the user's last message does not say what the worker made of that.
    latest_message = max(
        (message.delivered or 0 for message in job.records.inbox.messages()), default=0
    )
    written = supplies.read_plain(place.path / layout.REPORT, MAX_REPORT_BYTES + 1, latest_message)
    try:
        report = parse_report(written) if written else _said(job, final_text)
        _require_enough(job, report)
        if job.run.mode is Mode.PATCH and (report is None or report.decision == "done"):
            patch.apply_answer(job, place, final_text)
    except InvalidReport as error:
        _repair(job, str(error), written.decode(errors="replace") if written else final_text)
        return
    if report is None:
        job.records.update(step=Step.LAND, repaired=False, unchanged=False)
    else:
        _follow(job, msgspec.convert(job.context.masker.mask_json(_plain(report)), Report))


def keep_summary(job: Job, place: Place) -> None:
    """Where no report is due, but there may be one."""
    with suppress(InvalidReport):
        written = supplies.read_plain(place.path / layout.REPORT, MAX_REPORT_BYTES + 1, 0)
        summary = job.context.clean(parse_report(written).summary)
        job.records.update(summary=summary)
        job.records.update_entry(summary=summary[:2000])


def _said(job: Job, text: str) -> Report | None:
    """A diff may quote anything, so only the words around it can be a report."""
    if job.run.mode is not Mode.PATCH:
        return report_in_message(text)
    prose = job.context.masker.mask(prose_in(text))  # first: a cut could split a secret
    return report_in_message(prose) or (Report("done", prose[-2000:]) if prose else None)


def _require_enough(job: Job, report: Report | None) -> None:
    is_expected = job.run.mode is not Mode.PATCH and not job.run.kind.interactive
    if report is None and is_expected and job.terms.provider.needs_report:
        raise InvalidReport("there is none, or none since the user's last message")
    is_due = job.entry.origin and job.entry.origin.reviews
    if is_due and (report is None or (report.is_finished and not report.verdict)):
        raise InvalidReport('it needs a `verdict`: "approve" or "object"')


def _follow(job: Job, report: Report) -> None:
    if job.entry.origin and report.decision == "ask":  # nobody is there to answer
        reason = f"it asks: {report.questions[0].question}"
        report = replace(report, decision="blocked", questions=(), blocked_reason=reason)
    is_the_product = job.run.mode is Mode.REVIEW or job.entry.origin
    job.records.update(summary=report.summary, verdict=report.verdict, repaired=False)
    job.records.update_entry(
        summary=report.summary if is_the_product else report.summary[:2000],
        findings=report.findings,
        questions=report.questions,
        notified=False,
    )
    if report.is_finished:
        job.records.update(
            step=Step.LAND,
            unchanged=report.decision == "unchanged",
            # A turn that only answers a message need not repeat these two.
            expect_fail=report.expect_fail or job.dispatch.expect_fail,
            subject=report.subject or job.dispatch.subject,
        )
        return
    if report.decision == "ask":
        parked = Parked(TaskState.ASKING, "question", report.questions[0].question)
    else:
        reason = MANUAL if _is_manual(job, report) else "blocked"
        parked = Parked(TaskState.BLOCKED, reason, report.blocked_reason)
    job.records.update(step=Step.PREPARE, resting=parked.as_rest())
    raise parked


def _is_manual(job: Job, report: Report) -> bool:
    texts = (job.task.text, report.blocked_reason or "")
    return report.manual and not any(map(asks_for_approval, texts))


def _plain(report: Report) -> object:
    return msgspec.json.decode(msgspec.json.encode(report))


def _repair(job: Job, problem: str, text: str) -> None:
    what = "answer" if job.run.mode is Mode.PATCH else "report"
    if job.dispatch.repaired:
        raise failed(FailureClass.INVALID_REPORT, f"the worker's {what} is unusable: {problem}")
    usual = f"Change nothing else. Write the report to {layout.REPORT}, {_AS_ONE_OBJECT}"
    says = (
        f"Your {what} could not be used: {job.context.clean(problem)}\n\n"
        f"{_REPAIRS.get(job.run.mode, usual)}\n\n"
        f"What you gave was:\n\n{job.context.clean(text)[:_QUOTED]}"
    )
    job.records.update(step=Step.PREPARE, says=says, repaired=True)
