"""The agent CLIs that can be workers.

To add one, subclass `base.Provider` in a new file here, and add a line to `BUILT_IN`.
"""

import os
import shutil
from collections.abc import Sequence
from copy import copy
from importlib import import_module

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.settings import Settings
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Provider, Wrapped
from agentkit.providers.command import CommandProvider

_LAUNCHERS = ("env", "npx", "bunx", "pnpx", "pnpm", "npm", "yarn", "dlx", "exec", "node", "bun")
"""The words that may come before the real program in a command."""


def _load(*paths: str) -> dict[str, Provider]:
    """Create a provider from each `module.Class` in this package, and key it by its name."""
    providers: dict[str, Provider] = {}
    for path in paths:
        module, _, class_name = path.rpartition(".")
        provider = getattr(import_module(f"{__name__}.{module}"), class_name)()
        providers[provider.name] = provider
    return providers


BUILT_IN = _load(
    "claude.Claude",
    "codex.Codex",
    "grok.Grok",
    "pi.Pi",
    "copilot.Copilot",
    "acp.gemini.Gemini",
    "acp.opencode.OpenCode",
)
"""The built-in providers by name, in order of preference."""


def provider_named(name: str, settings: Settings) -> Provider:
    """Return the provider with this name, or raise `UsageError`.

    A provider that the settings define wins, so that a new built-in name never replaces it.
    """
    known = BUILT_IN | _configured_providers(settings)
    if name in known:
        provider = copy(known[name])
        if name in settings.providers:
            provider.auth = settings.providers[name].auth
        return provider
    raise UsageError(
        "unknown-provider",
        f"there is no provider {name!r} (known: {', '.join(known)})",
        did_you_mean(name, known) or f'define it: [providers.{name}] command = ["program", "arg"]',
    )


def default_provider(settings: Settings, path: str) -> str | None:
    """Return the name of the first built-in provider on `path`, or of the only configured one."""
    for name, provider in BUILT_IN.items():
        if shutil.which(provider.program, path=path):
            return name
    configured = list(_configured_providers(settings))
    return configured[0] if len(configured) == 1 else None


def _configured_providers(settings: Settings) -> dict[str, Provider]:
    providers: dict[str, Provider] = {}
    for name, table in settings.providers.items():
        if table.command:
            providers[name] = CommandProvider(name, table.command)
        elif table.acp:
            providers[name] = AcpProvider(name, table.acp)
        else:
            continue
        providers[name].credential_patterns = table.credentials
        providers[name].wrapped = _wrapped_cli(name, table.command or table.acp)
    return providers


def _wrapped_cli(name: str, command: Sequence[str]) -> Wrapped | None:
    """Return the built-in CLI that a configured provider runs, judged by its program or name."""
    variables = {}
    program = ""
    for word in command:
        variable, equals, value = word.partition("=")
        if equals and variable.isidentifier():
            variables[variable] = value
        elif not word.startswith("-") and os.path.basename(word) not in _LAUNCHERS:
            program = os.path.basename(word).partition("@")[0]  # without a package's version
            break
    by_program = (cli for cli in BUILT_IN.values() if program in (cli.program, *cli.other_names))
    cli = next(by_program, BUILT_IN.get(name))
    return Wrapped(cli, variables) if cli else None
