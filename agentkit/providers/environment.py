"""The environment that workers and the repository's own commands inherit."""

from collections.abc import Mapping, Sequence

from agentkit.core.secrets.names import is_secret_variable
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Provider
from agentkit.providers.options import names_matching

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
    dropped = (secrets - allowed) | names_matching(env, callers_patterns)
    return {name: value for name, value in env.items() if name not in dropped}
