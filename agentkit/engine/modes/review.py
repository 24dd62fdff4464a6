"""Review mode: the worker only reads, and its report is the result."""

from agentkit.core.report.report import InvalidReport, Report
from agentkit.engine.dispatch import snapshots
from agentkit.engine.dispatch.outcomes import Failed
from agentkit.engine.dispatch.records import Records
from agentkit.engine.job import Job
from agentkit.engine.modes.handler import Done, RunChecks
from agentkit.engine.modes.worktree import WorktreeMode
from agentkit.git.checkout import checkout_files
from agentkit.hosts.slots.place import Place


class ReviewMode(WorktreeMode):
    repair_instruction = "End your final message with the report, in the form that the brief gave."
    continues_earlier_work = False
    keeps_whole_summary = True

    def read_answer(self, job: Job, place: Place, text: str) -> Report | None:
        report = super().read_answer(job, place, text)
        origin = job.entry.origin
        if origin is None or (report and not report.is_finished):
            return report
        if origin.choices:
            if report is None or report.winner not in origin.choices:
                letters = " or ".join(f'"{letter}"' for letter in origin.choices)
                raise InvalidReport(f"the report needs a `winner`: {letters}")
        elif report is None or not report.verdict:
            raise InvalidReport('the report needs a `verdict`: "approve" or "object"')
        return report

    def finish(self, job: Job, run_checks: RunChecks) -> Done:
        """Run the checks on what was reviewed, and delete the copy that the worker was given."""
        if job.task_settings.checks:
            try:
                run_checks(self.prepare(job))
            except Failed:
                job.records.update_entry(retry=False)  # another review would not make them pass
                raise
        job.workspace.release_slot()
        snapshots.delete_refs(job.repo, [job.dispatch])
        return Done()

    def _save_first_snapshot(self, records: Records, tip: str, base: str) -> tuple[str, ...]:
        """Give the reviewer the user's uncommitted changes too."""
        if records.repo.branch() == records.run.target:
            snapshots.save_snapshot(records, checkout_files.files_tree(records.repo), base)
        return ()
