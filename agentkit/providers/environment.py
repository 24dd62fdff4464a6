"""The environment that workers and the repository's own commands inherit."""

import os
import shutil
from collections.abc import Mapping, Sequence

from agentkit.core.secrets.names import is_secret_variable
from agentkit.files import shipped_folder
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Provider
from agentkit.providers.options import names_matching
from agentkit.providers.payment.payer import Purchase

_REPOSITORY = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
"""These variables would point a worker's git at the caller's checkout."""

_CALLER_SESSION = ("AGENTKIT_*", "AI_AGENT")
"""These and each provider's `session_variables` belong to the agent that called agentkit."""


def scrub_environment(
    env: Mapping[str, str], provider: Provider | None, passed: Sequence[str]
) -> dict[str, str]:
    """Return `env` without secrets, and without the caller's repository and session.

    The credentials of `provider` are kept, and so are the secrets that match a glob in `passed`.
    Checks, setup and hooks have no provider. They get no provider's credentials, even if passed.
    """
    credentials: set[str] = set()
    callers_patterns = [*_REPOSITORY, *_CALLER_SESSION]
    for built_in in BUILT_IN.values():
        credentials |= built_in.credentials(env)
        callers_patterns += built_in.session_variables

    # GIT_CONFIG_KEY_0 only looks secret, and git refuses to start if it alone is missing.
    allowed = names_matching(env, [*passed, "GIT_CONFIG_*"])
    if provider:
        allowed |= provider.credentials(env)
    else:
        allowed -= credentials

    secrets = credentials.union(filter(is_secret_variable, env))
    secrets.add("BASH_ENV")  # every bash script would run that file, and get what it exports
    dropped = (secrets - allowed) | names_matching(env, callers_patterns)
    return {name: value for name, value in env.items() if name not in dropped}


def launch_environment(
    env: Mapping[str, str], provider: Provider, purchase: Purchase
) -> dict[str, str]:
    """Return a worker's scrubbed environment with the changes that its CLI needs.

    They make the right login or key pay, and keep the CLI's shell from undoing the scrubbing.
    """
    payer = provider.payer(env, purchase)
    launched = payer.environment(env) if payer else dict(env)
    cli = provider.wrapped.cli if provider.wrapped else provider
    return launched | _without_start_up_files(env) | dict(cli.shell_variables)


def _without_start_up_files(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep a shell from reading the user's start-up files."""
    folder = shipped_folder("hooks") / "shell"
    variables = {
        "ZDOTDIR": str(folder),  # every zsh reads .zshenv
        "SHLVL": "2",  # a first bash reads .bashrc under ssh, or if its input is a socket
    }
    if shutil.which("bash", path=env.get("PATH", os.defpath)):
        variables["SHELL"] = str(folder / "bash")
        if "CLAUDE_CODE_SHELL" in env:
            variables["CLAUDE_CODE_SHELL"] = variables["SHELL"]
    return variables
