"""Refuse a task that is known to fail, before any turn is spent on it."""

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.plan.task import Task
from agentkit.core.secrets.masker import Masker
from agentkit.engine.dispatch import envelope_files
from agentkit.engine.run import brief, budget, task_settings
from agentkit.engine.runners.choose import first_command
from agentkit.ledger.records import Run
from agentkit.plans.markdown.keys import values_of_key


def try_task(run: Run, task: Task, masker: Masker) -> None:
    """Raise `UsageError` if the task's command line, handoff or brief could not be built.

    A provider whose cost the budget could not count is refused too.
    """
    _refuse_own_names_in_text(run, task)
    try:
        for account in task_settings.candidate_accounts(run, task):
            budget.require_cost_reports(run, account.provider)
            first_command(run, task_settings.resolve_settings(run, task, account))
        envelope_files.require_handoff_fits(run, task, masker)
        if len(task.text.encode(errors="replace")) + len(run.brief) > brief.MAX_BYTES:
            raise UsageError(
                "brief-too-large", "the brief is over the limit of 2 MB", "split the task"
            )
    except AgentkitError as error:
        is_about_run = error.code in ("no-provider", "no-cost") or run.request.provider
        is_plans_fault = task.line and not is_about_run
        place = f"{run.plan}:{task.line}: " if is_plans_fault else ""
        raise UsageError(error.code, place + error.message, error.hint) from None


def _refuse_own_names_in_text(run: Run, task: Task) -> None:
    """Refuse text such as `(provider: mine)` that names a provider or model of the settings.

    The plan's reader does not know the settings, so it took what may be a field for plain text.
    """
    if not task.line:
        return
    providers = run.settings.providers
    models = [name for provider in providers.values() for name in provider.models]
    for key, names in (("provider", list(providers)), ("model", models)):
        if getattr(task, key):
            continue
        for value in values_of_key(task.text, key):
            if value in names:
                raise UsageError(
                    "invalid-field",
                    f"{run.plan}:{task.line}: cannot tell whether {key}: is a field of task "
                    f"{task.id} or plain text",
                    f'for a field, end the task\'s first line with "— {key}: {value}"; '
                    "for text, put it in double quotes",
                )
