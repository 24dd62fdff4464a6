"""Detect checks for each task in a run that had none to detect when it started.

Many plans begin by creating the project. Its later tasks are then checked as a new run would.
"""

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.engine.dispatch import held_tests
from agentkit.engine.dispatch.records import Records
from agentkit.engine.project.detected_settings import settings_for_commit
from agentkit.engine.run.task_settings import resolve_settings
from agentkit.settings import DETECTED


def detect(records: Records) -> None:
    """Give the task the checks and setup that the target's tip calls for, if it has none yet."""
    if not records.run.may_detect_checks or records.run.checks or records.entry.origin:
        return
    commits = [records.repo.tip(records.run.target)]
    if held_tests.is_likely_red(records):
        commits.append(records.dispatch.snapshot)  # these may be the project's first tests
    for commit in commits:
        try:
            loaded = settings_for_commit(records.context.project, commit)
        except UsageError:  # the user is editing a settings file; the run has its own copy
            return
        if loaded.sources["run.checks"] != DETECTED:
            continue
        settings, found = records.run.settings, loaded.settings
        worktree = replace(
            settings.worktree,
            setup=found.worktree.setup,
            keep=found.worktree.keep,
            setup_inputs=found.worktree.setup_inputs,
        )
        checked = replace(settings.run, checks=found.run.checks)
        records.run = replace(
            records.run,
            settings=replace(settings, run=checked, worktree=worktree),
            has_detected_setup=loaded.sources["worktree.setup"] == DETECTED,
        )
        records.task_settings = resolve_settings(
            records.run, records.task, records.task_settings.account
        )
        records.update_entry(has_late_checks=True)
        records.context.warn(loaded.warnings[-1])  # it names the checks
        return
