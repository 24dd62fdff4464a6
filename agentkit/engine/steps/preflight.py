"""Refuse a task that is known to fail, before any turn is spent on it."""

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.plan.task import Task
from agentkit.core.race.lineup import agent_of
from agentkit.core.secrets.masker import Masker
from agentkit.engine.run import brief, budget, task_settings
from agentkit.envelopes import bound, model
from agentkit.ledger.records import Run
from agentkit.plans.markdown.keys import values_of_key


def try_task(run: Run, task: Task, masker: Masker) -> None:
    """Raise `UsageError` if the task's command line, handoff or brief could not be built.

    A provider whose cost the budget could not count is refused too.
    """
    _refuse_own_names_in_text(run, task)
    try:
        for worker in task_settings.all_workers(run, task):
            _refuse_account_as_model(run, worker)
            for account in task_settings.candidate_accounts(run, worker):
                budget.require_cost_reports(run, account.provider)
                chosen = task_settings.resolve_settings(run, worker, account)
                task_settings.first_command(run, chosen)
        _require_handoff_fits(run, task, masker)
        if len(task.text.encode(errors="replace")) + len(run.brief) > brief.MAX_BYTES:
            raise UsageError(
                "brief-too-large", "the brief is over the limit of 2 MB", "split the task"
            )
    except AgentkitError as error:
        has_flag = run.request.provider or run.request.race
        is_about_run = error.code in ("no-provider", "no-cost") or has_flag
        is_plans_fault = task.line and not is_about_run
        place = f"{run.plan}:{task.line}: " if is_plans_fault else ""
        raise UsageError(error.code, place + error.message, error.hint) from None


def _refuse_account_as_model(run: Run, worker: Task) -> None:
    """`claude:work` is an account in `run.fallback`, but a model in a lineup."""
    provider, model = agent_of(worker.entrant)
    configured = run.settings.providers.get(provider or "")
    if configured and model in configured.accounts and model not in configured.models:
        raise UsageError(
            "invalid-race",
            f"the entrant {worker.entrant} names an account, where a race takes a model",
            f"choose the account with `agentkit config set --user providers.{provider}.account`",
        )


def _refuse_own_names_in_text(run: Run, task: Task) -> None:
    """Refuse text such as `(provider: mine)` that names a provider or model of the settings.

    The plan's reader does not know the settings, so it took what may be a field for plain text.
    """
    if not task.line:
        return
    providers = run.settings.providers
    models = [name for provider in providers.values() for name in provider.models]
    own_names = {"provider": list(providers), "race": list(providers), "model": models}
    for key, names in own_names.items():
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


def _require_handoff_fits(run: Run, task: Task, masker: Masker) -> None:
    """Refuse a task whose files and dependencies are too long. They cannot move to a sidecar."""
    if sum(map(len, (*task.files, *task.depends_on, *run.settings.gates.forbidden))) > 1000:
        spare = ("x" * 1500,)  # for the keys that only a real dispatch has
        constraints = (*brief.constraints(run, task), *spare)
        document = model.Handoff(
            dispatch_id="d-0", task=model.handoff_task(task), constraints=constraints
        )
        bound.render("handoff", document, masker)
