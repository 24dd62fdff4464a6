"""Install and remove the drain hook in a provider's home."""

from collections.abc import Iterable, Mapping

from agentkit.core.errors import AgentkitError
from agentkit.core.settings import Settings
from agentkit.engine.project.accounts import Account, missing_program
from agentkit.providers import BUILT_IN
from agentkit.providers.base import HookStatus, Provider
from agentkit.providers.calling_session import Session


def install_hook(provider: Provider, env: Mapping[str, str]) -> list[str]:
    """Install the hook, and return a line that says so. Return no line if nothing changed."""
    if provider.hook and provider.hook.install(env):
        return [f"installed the drain hook of {provider.name} in {provider.hook.status(env).file}"]
    return []


def uninstall_hook(provider: Provider, env: Mapping[str, str]) -> list[str]:
    """Remove the hook, and return a line that says so. Return no line if nothing changed."""
    if provider.hook and provider.hook.uninstall(env):
        return [f"removed the drain hook of {provider.name} from {provider.hook.status(env).file}"]
    return []


def install_missing_hooks(
    user_env: Mapping[str, str], settings: Settings, accounts: Iterable[Account]
) -> tuple[list[str], list[str]]:
    """Install the hook for each account that lacks it, and return notes and warnings.

    A failure is only a warning, because `run` and `init` can continue without the hook.
    """
    if not settings.hooks.install:
        return [], []
    notes, warnings = [], []
    for account in accounts:
        provider, env = account.provider, account.environment(user_env)
        if provider.hook is None or missing_program(provider, env.get("PATH", "")):
            continue
        if account.login(user_env) == "logged-out":
            continue
        try:
            status = provider.hook.status(env)
            if _needs_install(status):
                notes += _install_unasked(provider, env)
                status = provider.hook.status(env)
            if status.problem:
                warnings.append(f"{provider.name} may skip agentkit's drain hook: {status.problem}")
        except (AgentkitError, OSError) as error:
            warnings.append(f"{provider.name} has no drain hook, so the guard is off too: {error}")
    return notes, warnings


def install_callers_hook(
    env: Mapping[str, str], settings: Settings, session: Session | None
) -> tuple[list[str], list[str]]:
    """Install the hook for the agent session that is starting a run. Return notes and warnings."""
    if session is None:
        return [], []
    provider = BUILT_IN[session.provider]
    assert provider.hook is not None
    notes, problem = [], None
    try:
        status = provider.hook.status(env)
        if settings.hooks.install and not _needs_install(status):
            problem = status.problem
        elif settings.hooks.install:
            notes = _install_unasked(provider, env)
            if notes:
                notes.append(f"{provider.name} may load it only when you reopen this session")
            problem = provider.hook.status(env).problem
        elif _needs_install(status):
            problem = (
                "its drain hook is missing or outdated, and [hooks] install = false; "
                f"run `agentkit hooks install --provider {provider.name}`"
            )
    except (AgentkitError, OSError) as error:
        problem = str(error)
    if problem:
        return notes, [f"this {provider.name} session will not be told of the run: {problem}"]
    return notes, []


def _install_unasked(provider: Provider, env: Mapping[str, str]) -> list[str]:
    how_to_disable = "([hooks] install = false turns this off)"
    return [f"{line} {how_to_disable}" for line in install_hook(provider, env)]


def _needs_install(status: HookStatus) -> bool:
    return not status.installed or status.outdated or status.trusted is False
