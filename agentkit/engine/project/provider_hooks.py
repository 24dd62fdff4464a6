"""Install and remove the drain hook in a provider's home."""

from collections.abc import Iterable, Mapping

from agentkit.core.errors import AgentkitError
from agentkit.core.settings import Settings
from agentkit.engine.project.accounts import Account, missing_program
from agentkit.providers.base import Provider


def install_hook(provider: Provider, env: Mapping[str, str]) -> list[str]:
    if provider.hook and provider.hook.install(env):
        return [f"installed the drain hook of {provider.name} in {provider.hook.status(env).file}"]
    return []


def uninstall_hook(provider: Provider, env: Mapping[str, str]) -> list[str]:
    if provider.hook and provider.hook.uninstall(env):
        return [f"removed the drain hook of {provider.name} from {provider.hook.status(env).file}"]
    return []


def install_missing(
    usual: Mapping[str, str], settings: Settings, accounts: Iterable[Account]
) -> tuple[list[str], list[str]]:
    """For `run` and `init`: what was installed, and warnings. They go on without a hook."""
    notes, warnings = [], []
    for account in accounts if settings.hooks.install else ():
        provider, env = account.provider, account.environment(usual)
        if provider.hook is None or missing_program(provider, env.get("PATH", "")):
            continue
        if account.login(usual) == "logged-out":
            continue
        try:
            state = provider.hook.status(env)
            if not state.installed or state.trusted is False:
                off = "([hooks] install = false turns this off)"
                notes += [f"{line} {off}" for line in install_hook(provider, env)]
                state = provider.hook.status(env)
            if state.problem:
                warnings.append(f"{provider.name} may skip agentkit's hook: {state.problem}")
        except (AgentkitError, OSError) as error:
            warnings.append(f"{provider.name} has no drain hook, so no guard either: {error}")
    return notes, warnings
