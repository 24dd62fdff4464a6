"""The planner: a worker that only reads, and answers with a plan, which agentkit then writes.

The latest draft is kept in the dispatch's folder, beside a copy of the plan that it replaces.
"""

import os
import re
import shlex
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from agentkit import plans
from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.kinds import Kind
from agentkit.core.plan import drafts
from agentkit.core.plan.planning import Planning
from agentkit.core.plan.task import Plan, Task
from agentkit.core.report.final_message import split_off_plan
from agentkit.core.report.report import InvalidReport, Report, report_in_message
from agentkit.core.states import TaskState
from agentkit.core.text import decode
from agentkit.engine.dispatch import report_file
from agentkit.engine.dispatch.outcomes import Parked
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.modes.handler import Done, RunChecks
from agentkit.engine.modes.patch import LONGEST_MESSAGE
from agentkit.engine.modes.review import ReviewMode
from agentkit.engine.plan import plan_state
from agentkit.engine.plan.plan_followers import refuse_if_followed
from agentkit.engine.plan.used_ids import used_ids
from agentkit.engine.project.project import Project
from agentkit.engine.run import task_settings
from agentkit.files import private_folder, remove_tree, rewrite, write_atomically, write_new
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place
from agentkit.plans.source import NOT_A_PLAN, Source

_DRAFT, _BEFORE = "plan-draft.md", "plan-before.md"
_TASK_LINE = re.compile(r"^- \[ \] ", re.MULTILINE)
_LARGEST_DRAFT = 2_000_000
_PROBLEMS_SHOWN = 20


class PlannerMode(ReviewMode):
    answer_name = "plan"
    repair_instruction = (
        f"{layout.PLAN_DRAFT} has your latest draft. Fix it, and deliver the whole plan again."
    )
    most_repairs = 2

    def prepare(self, job: Job) -> Place:
        """Give the planner its latest draft, or else the plan that it is to change."""
        records, planning = job.records, _planning(job.records)
        place = super().prepare(job)
        if planning.action != "write" and records.dispatch.turn == 0:
            content = (records.repo.checkout / planning.path).read_bytes()
            write_atomically(private_folder(records.folder) / _BEFORE, content)
        supplies.ensure_real_folder(place.path, layout.OUT)
        remove_tree(place.path / layout.PLAN_DRAFT)
        if text := _latest_text(records):
            write_atomically(place.path / layout.PLAN_DRAFT, text.encode())
        return place

    def read_answer(self, job: Job, place: Place, text: str) -> Report | None:
        """Keep the draft, and judge it unless the planner asks or is blocked."""
        records = job.records
        in_message, prose = split_off_plan(text)
        draft = _edited_file(records, place) or in_message
        if draft and draft == in_message and len(text.encode(errors="replace")) > LONGEST_MESSAGE:
            raise InvalidReport("the final message is over the limit of 120 KB")
        if draft and draft == in_message and _TASK_LINE.search(prose):
            raise InvalidReport(
                "some tasks are outside the code block; fence it with four backticks"
            )
        if draft:
            write_atomically(
                records.folder / _DRAFT, _masked(records, draft).encode(errors="replace")
            )
        report = report_file.read(records, place) or report_in_message(prose)
        if report and not report.is_finished:
            return report
        if _latest_text(records) != _text_before(records):
            _require_valid(records)
        elif not (
            report and report.decision == "unchanged" and _planning(records).action == "revise"
        ):
            raise InvalidReport("no new plan was delivered")
        return report

    def finish(self, job: Job, run_checks: RunChecks) -> Done:
        records, path = job.records, _planning(job.records).path
        super().finish(job, run_checks)
        if _latest_text(records) == _text_before(records):
            return Done(message=f"{path} needed no change")
        _write_plan(records)
        copy = records.folder / _BEFORE
        previous = str(copy) if copy.exists() else None
        command = _run_command(job.context.project, path)
        planned = drafts.describe(_draft(records), _tasks_before(records), command, previous)
        records.update_entry(planned=planned)
        return Done(message=f"wrote {path}")


def _planning(records: Records) -> Planning:
    assert records.run.request.planning is not None
    return records.run.request.planning


def _read(file: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return file.read_bytes()
    return None


def _as_text(content: bytes) -> str:
    return "\n".join(Source("the plan", content).lines)


def _text_before(records: Records) -> str:
    return _as_text(_read(records.folder / _BEFORE) or b"")


def _latest_text(records: Records) -> str:
    draft = _read(records.folder / _DRAFT)
    return _text_before(records) if draft is None else decode(draft)


def _edited_file(records: Records, place: Place) -> str | None:
    """Return the text of the planner's file, unless that is empty or still as it was given."""
    content = supplies.read_regular_file(place.path / layout.PLAN_DRAFT, _LARGEST_DRAFT + 1)
    if len(content) > _LARGEST_DRAFT:
        raise InvalidReport("the plan is over the limit of 2 MB")
    try:
        text = _as_text(content)
    except UsageError as error:
        raise InvalidReport(str(error)) from None
    return text if text.strip() and text != _latest_text(records) else None


def _masked(records: Records, draft: str) -> str:
    """Mask what the planner wrote. The lines that it kept are the user's own, and stay."""
    kept = set(_text_before(records).split("\n")) - {""}
    parts = []
    for is_kept, lines in groupby(draft.split("\n"), kept.__contains__):
        text = "\n".join(lines)
        parts.append(text if is_kept else records.context.clean(text))
    return "\n".join(parts)


def _parse(records: Records, text: str) -> Plan:
    project = records.context.project
    plan = plans.parse_plan(_planning(records).path, text.encode())
    tip, head = plan_state.landing_tip(project), project.repo.commit("HEAD")
    return plan_state.with_done_marked(project.repo, plan, tip, head, None)


def _draft(records: Records) -> Plan:
    return _parse(records, _latest_text(records))


def _tasks_before(records: Records) -> tuple[Task, ...]:
    return _parse(records, _text_before(records)).tasks


def _require_valid(records: Records) -> None:
    planning = _planning(records)
    run = replace(records.run, kind=Kind(), request=replace(records.run.request, provider=None))
    try:
        draft = _draft(records)
        used = used_ids(records.context.project, planning.path)
        found = drafts.problems(draft, _tasks_before(records), used, planning.task_key)
        for task in draft.tasks:
            if (task.provider or task.account) and not task.done:
                task_settings.own_account(run, task)  # raises for an unknown name
    except UsageError as error:
        hint = None if error.code == NOT_A_PLAN else error.hint
        found = ["; ".join(filter(None, (error.message, hint)))]
    if found:
        raise InvalidReport("; ".join(found[:_PROBLEMS_SHOWN]))


def _write_plan(records: Records) -> None:
    """Put the draft in the plan's place, unless that would lose something. Safe to repeat."""
    name, before = _planning(records).path, _read(records.folder / _BEFORE)
    file, text = records.repo.checkout / name, _latest_text(records)
    if before and b"\r" in before:
        text = text.replace("\n", "\r\n")
    content = Source(name, before or b"").encode(text)
    try:
        with records.repo.lock_checkout():
            current = _read(file)
            if current == content:
                return
            refuse_if_followed(records.context.project, name)
            if current != before or (before is None and os.path.lexists(file)):
                raise AgentkitError("plan-changed", f"{name} changed while the planner worked")
            if before is None:
                write_new(file, content)
            else:
                rewrite(file, content)
    except (AgentkitError, FileExistsError) as error:
        cause = error.message if isinstance(error, AgentkitError) else f"{name} already exists"
        message = f"{cause}; the new plan is saved in {records.folder / _DRAFT}"
        raise Parked(TaskState.INTERRUPTED, "plan-changed", message) from None


def _run_command(project: Project, path: str) -> str:
    with suppress(AgentkitError):
        if plan_state.locate(project)[0] == path:
            return "agentkit run --all"
    return f"agentkit run --all --plan {shlex.quote(path)}"
