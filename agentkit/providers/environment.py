"""The environment that workers and the repository's own commands inherit."""

from collections.abc import Mapping, Sequence

from agentkit.core.secrets.names import is_secret_name
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Provider
from agentkit.providers.options import matching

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
"""These would point a worker's git at the caller's checkout."""

_CALLING_AGENT = (
    "AGENTKIT_*",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_*",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_*",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_*",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_*",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SANDBOX*",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "COPILOT_AGENT_SESSION_ID",
    "COPILOT_CLI",
    "COPILOT_CLI_BINARY_VERSION",
    "COPILOT_CLI_RESOLVED_DIST_DIR",
    "COPILOT_LOADER_PID",
    "GROK_AGENT",
    "GROK_SESSION_ID",
    "PI_MODEL",
    "PI_PROVIDER",
    "PI_REASONING_LEVEL",
    "PI_SESSION_*",
)
"""Set for the tools of an agent that runs agentkit. A worker is no part of that session."""


def scrubbed(
    env: Mapping[str, str], provider: Provider | None, passed: Sequence[str]
) -> dict[str, str]:
    """`env` without secrets, but for the provider's own and those that `passed` matches.

    With no provider (checks, setup, hooks), not even `passed` lets a provider's credentials in.
    """
    credentials = {name for known in BUILT_IN.values() for name in known.credentials(env)}
    # GIT_CONFIG_KEY_0 only looks secret, and git refuses to start if it alone is missing.
    allowed = matching(env, [*passed, "GIT_CONFIG_*"])
    allowed = allowed | provider.credentials(env) if provider else allowed - credentials
    secrets = credentials.union(filter(is_secret_name, env))
    dropped = (secrets - allowed) | matching(env, _REPOSITORY + _CALLING_AGENT)
    return {name: value for name, value in env.items() if name not in dropped}
