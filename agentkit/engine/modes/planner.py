"""The planner: a worker that only reads, and answers with a plan, which agentkit then writes."""

import re
import shlex
from contextlib import suppress

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.kinds import Kind
from agentkit.core.plan import drafts
from agentkit.core.report.final_message import split_off_plan
from agentkit.core.report.report import InvalidReport, Report, report_in_message
from agentkit.core.states import TaskState
from agentkit.engine.dispatch import report_file
from agentkit.engine.dispatch.outcomes import Parked
from agentkit.engine.dispatch.plan_draft import Draft, text_of
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.modes.handler import Done, RunChecks
from agentkit.engine.modes.patch import LONGEST_MESSAGE
from agentkit.engine.modes.review import ReviewMode
from agentkit.engine.plan import plan_state
from agentkit.engine.plan.used_ids import used_ids
from agentkit.engine.project.project import Project
from agentkit.engine.run import task_settings
from agentkit.files import remove_tree, write_atomically
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place
from agentkit.plans.source import NOT_A_PLAN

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
        place, draft = super().prepare(job), Draft(job.records)
        if draft.planning.action != "write" and job.dispatch.turn == 0:
            draft.copy_the_plan()
        supplies.ensure_real_folder(place.path, layout.OUT)
        remove_tree(place.path / layout.PLAN_DRAFT)
        if draft.text:
            write_atomically(place.path / layout.PLAN_DRAFT, draft.text.encode())
        return place

    def read_answer(self, job: Job, place: Place, text: str) -> Report | None:
        """Keep the draft, and judge it unless the planner asks or is blocked."""
        records, draft = job.records, Draft(job.records)
        in_message, prose = split_off_plan(text)
        if in_file := _edited_file(draft, place):
            draft.save(in_file)
        elif in_message:
            _require_whole(text, prose)
            draft.save(in_message)
        report = report_file.read(records, place) or report_in_message(prose)
        if report and not report.is_finished:
            return report
        is_unchanged = report is not None and report.decision == "unchanged"
        if draft.text == draft.text_before:
            if is_unchanged and draft.planning.action == "revise":
                return report
            raise InvalidReport("no new plan was delivered")
        if problems := _problems(records, draft)[:_PROBLEMS_SHOWN]:
            if job.dispatch.repairs >= self.most_repairs:
                problems.append(f"the draft is saved in {draft.file}")
            raise InvalidReport("; ".join(problems))
        return report

    def finish(self, job: Job, run_checks: RunChecks) -> Done:
        draft = Draft(job.records)
        path, message = draft.planning.path, f"{draft.planning.path} needed no change"
        if draft.text != draft.text_before:
            try:
                draft.put_in_place()
            except AgentkitError as error:
                message = f"{error.message}; the new plan is saved in {draft.file}"
                raise Parked(TaskState.INTERRUPTED, "plan-changed", message) from None
            planned = drafts.describe(*_versions(draft), _run_command(job.context.project, path))
            previous = str(draft.copy) if draft.copy.exists() else None
            job.records.update_entry(planned=replace(planned, previous=previous))
            message = f"wrote {path}"
        super().finish(job, run_checks)
        job.records.update_entry(accepted=True)  # there is no work to review
        return Done(message=message)


def _edited_file(draft: Draft, place: Place) -> str | None:
    """Return the text of the planner's file, unless that is empty or still as it was given."""
    content = supplies.read_regular_file(place.path / layout.PLAN_DRAFT, _LARGEST_DRAFT + 1)
    if len(content) > _LARGEST_DRAFT:
        raise InvalidReport("the plan is over the limit of 2 MB")
    try:
        text = text_of(content)
    except UsageError as error:
        raise InvalidReport(error.message) from None
    return text if text.strip() and text != draft.text else None


def _require_whole(message: str, prose: str) -> None:
    """Raise if the code block of a final message may hold only a part of the plan."""
    if len(message.encode(errors="replace")) > LONGEST_MESSAGE:
        raise InvalidReport("the final message is over the limit of 120 KB")
    if _TASK_LINE.search(prose):
        raise InvalidReport("some tasks are outside the code block; fence it with four backticks")


def _versions(draft: Draft) -> tuple[drafts.Version, drafts.Version]:
    """Return the draft, and the plan from before."""
    new, old = draft.text, draft.text_before
    return drafts.Version(new, draft.parse(new)), drafts.Version(old, draft.parse(old))


def _problems(records: Records, draft: Draft) -> list[str]:
    """Return what the planner must fix. A mere warning is worth one turn, and not two."""
    run = replace(records.run, kind=Kind(), request=replace(records.run.request, provider=None))
    try:
        new, old = _versions(draft)
        for task in new.plan.tasks:
            for worker in () if task.done else task_settings.first_workers(run, task):
                if worker.provider or worker.account or worker.entrant:
                    task_settings.own_account(run, worker)  # raises for an unknown name
        used = used_ids(records.context.project, draft.planning.path)
        problems = drafts.problems(new.plan, old.plan, used, draft.planning.task_key)
    except UsageError as error:
        hint = None if error.code == NOT_A_PLAN else error.hint
        return ["; ".join(filter(None, (error.message, hint)))]
    if problems or records.dispatch.repairs:
        return problems
    return drafts.new_warnings(new.plan, old.plan)


def _run_command(project: Project, path: str) -> str:
    with suppress(AgentkitError):
        if plan_state.locate(project)[0] == path:
            return "agentkit run --all"
    return f"agentkit run --all --plan {shlex.quote(path)}"
