"""Examine the providers that a project uses: their programs, logins and drain hooks."""

from collections.abc import Iterator

from agentkit import plans
from agentkit.commands.doctor.symptom import Symptom
from agentkit.commands.doctor.versions import examine_cli
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.race.lineup import agent_of, parse_lineup
from agentkit.core.settings import Settings
from agentkit.engine.plan import plan_state
from agentkit.engine.project.accounts import (
    Account,
    account_for_label,
    known_accounts,
    missing_program,
)
from agentkit.engine.project.project import Project
from agentkit.providers import BUILT_IN, default_provider, provider_named
from agentkit.providers.base import Provider


def examine_providers(project: Project, settings: Settings) -> Iterator[Symptom]:
    path = project.env.get("PATH", "")
    usual = settings.run.provider or default_provider(settings, path)
    if usual is None:
        message = f"none of {', '.join(BUILT_IN)} is on PATH ({path})"
        yield Symptom(
            "providers",
            "error",
            message,
            "install one of them, or name your own program in providers.NAME.command",
        )
    fallbacks = [account_for_label(settings, label).provider for label in settings.run.fallback]
    can_fall_back = any(not missing_program(other, path) for other in fallbacks)
    in_settings = [usual, *(other.name for other in fallbacks), settings.review.provider]
    in_settings += [agent_of(each).provider for each in parse_lineup(settings.run.race_on_retry)]
    in_settings += [name for name, own in settings.providers.items() if own.command or own.acp]
    used = (*in_settings, *_providers_in_plan(project), _provider_of_last_run(project))
    for name in dict.fromkeys(filter(None, used)):
        try:
            provider = provider_named(name, settings)
        except UsageError as error:
            if name in in_settings:
                raise
            yield Symptom("providers", "warning", f"in the plan: {error.message}", error.hint)
            continue
        missing = missing_program(provider, path)
        fix = f"install {provider.program}, or add its folder to PATH"
        if not missing:
            is_needed = name in (usual, settings.review.provider)
            yield from _examine_provider(project, settings, provider, is_needed=is_needed)
        elif name == usual and not can_fall_back:
            yield Symptom(name, "error", missing, fix)
        else:
            yield Symptom(name, "warning", missing, fix)


def _provider_of_last_run(project: Project) -> str | None:
    """Return the built-in provider that the latest run chose with `--provider`, if any."""
    run = project.ledger.newest_run()
    name = run.request.provider if run else None
    return name if name in BUILT_IN else None


def _providers_in_plan(project: Project) -> list[str]:
    """Return the providers that the plan's open tasks name. A project need not have a plan."""
    try:
        path, tag = plan_state.locate(project)
        plan = plans.read_plan(project.repo.checkout, path, tag=tag)  # a tracker names no provider
    except AgentkitError:
        return []
    open_tasks = [task for task in plan.tasks if not task.done]
    entrants = [agent_of(entrant).provider for task in open_tasks for entrant in task.race]
    return list(filter(None, (*(task.provider for task in open_tasks), *entrants)))


def _examine_provider(
    project: Project, settings: Settings, provider: Provider, *, is_needed: bool
) -> Iterator[Symptom]:
    if provider.tested_version is None:
        yield Symptom(provider.name, "ok", f"runs {provider.program}")
    else:
        yield from examine_cli(project, settings, provider, is_needed=is_needed)
    if not (provider.tested_version or provider.wrapped):
        return
    for account in known_accounts(settings, project.env):
        if account.provider.name == provider.name and account.settings.enabled:
            yield _examine_login(project, settings, account)
            yield from _examine_drain_hook(project, account)


def _examine_drain_hook(project: Project, account: Account) -> Iterator[Symptom]:
    provider = account.provider
    if provider.hook is None:
        return
    name, hook = f"{account.label} hook", provider.hook.status(account.environment(project.env))
    fix = f"agentkit hooks install --provider {provider.name}"
    if account.name:
        fix += f" --account {account.name}"
    if hook.problem or not hook.installed or hook.trusted is False:
        state = "not trusted" if hook.installed else "not installed"
        yield Symptom(name, "warning", hook.problem or f"{state} in {hook.file}", fix)
    elif _skipped_its_hook(project, provider):
        message = f"installed, but {provider.name} did not run it in the latest task"
        yield Symptom(
            name,
            "warning",
            message,
            f"make sure that {provider.name}'s settings do not turn hooks off; then run {fix}",
        )
    else:
        yield Symptom(name, "ok", hook.file)


def _examine_login(project: Project, settings: Settings, account: Account) -> Symptom:
    """Say which login or key pays. Nothing tests whether the provider accepts it."""
    provider, name = account.provider, f"{account.label} login"
    try:
        payer = account.usual_payer(project, settings)
    except UsageError as error:
        return Symptom(name, "error", error.message, error.hint)
    if payer:
        return Symptom(name, "ok", payer.description)
    file = provider.login_file(account.environment(project.env))
    message = f"found no API key, and no login in {file}" if file else "found no API key or login"
    fix = f"run `{provider.program}` and log in; ignore this if your login is in a keychain"
    return Symptom(name, "warning", message, fix)


def _skipped_its_hook(project: Project, provider: Provider) -> bool:
    own = (d for d in project.ledger.dispatches() if d.provider == provider.name and d.summary)
    latest = max(own, key=lambda dispatch: dispatch.started, default=None)
    return latest is not None and latest.hook_skipped
