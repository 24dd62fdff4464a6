"""`mcp install` and `mcp uninstall`: register agentkit's MCP server with an agent CLI."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.core.settings import Settings
from agentkit.engine.project.accounts import (
    Account,
    account_named,
    credential_names,
    missing_program,
)
from agentkit.engine.project.project import Project
from agentkit.providers import BUILT_IN, default_provider, mcp_clients
from agentkit.settings import load

# With -P, a module in the user's repository cannot shadow one of agentkit's.
_SERVER_COMMAND = (sys.executable, "-P", "-m", "agentkit", "mcp")
_PASSED_VARIABLES = (
    *("AGENTKIT_DISPATCH", "SSH_AUTH_SOCK", "XDG_CONFIG_HOME"),
    *("TRELLIS_CHANNEL", "TRELLIS_CHANNEL_NAME", "TRELLIS_CONTEXT_ID"),
    *("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"),
)
"""The variables that the agent CLI is asked to pass on to the server."""


def install_mcp(
    project: Project | None,
    env: Mapping[str, str],
    providers: Sequence[str] = (),
    account: str | None = None,
) -> list[str]:
    """Register the MCP server with agent CLIs, for all repositories. Return the accounts."""
    settings = _settings(project, env)
    accounts = _accounts(settings, env, providers, account)
    homes = filter(None, (provider.home_variable for provider in BUILT_IN.values()))
    variables = sorted({*_PASSED_VARIABLES, *homes, *credential_names(settings, env)})
    for each in accounts:
        server = mcp_clients.Server(_SERVER_COMMAND, variables)
        mcp_clients.register(each.provider, each.environment(env), server)
    return [each.label for each in accounts]


def uninstall_mcp(
    project: Project | None,
    env: Mapping[str, str],
    providers: Sequence[str] = (),
    account: str | None = None,
) -> list[str]:
    """Remove the MCP server from agent CLIs. Return the accounts."""
    accounts = _accounts(_settings(project, env), env, providers, account)
    for each in accounts:
        mcp_clients.unregister(each.provider, each.environment(env))
    return [each.label for each in accounts]


def _settings(project: Project | None, env: Mapping[str, str]) -> Settings:
    return project.settings if project else load(Path(os.devnull), env).settings


def _accounts(
    settings: Settings, env: Mapping[str, str], providers: Sequence[str], account: str | None
) -> list[Account]:
    """Return the named providers' accounts, or by default that of the provider a run would use."""
    path = env.get("PATH", "")
    if not providers:
        usual = settings.run.provider or default_provider(settings, path)
        if not usual:
            raise UsageError("no-provider", "no agent CLI is on PATH", "install an agent CLI")
        providers = [usual]
    accounts = [account_named(settings, name, account) for name in dict.fromkeys(providers)]
    for each in accounts:
        if problem := missing_program(each.provider, path):
            raise UsageError("provider-missing", problem, "install it, or put it on PATH")
    return accounts
