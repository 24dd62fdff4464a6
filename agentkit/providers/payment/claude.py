"""Find the ways in which Claude Code could pay."""

import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from agentkit.providers.config_files import read_config
from agentkit.providers.options import is_on, names_matching
from agentkit.providers.payment.clouds import BEDROCK, FOUNDRY, VERTEX, Cloud
from agentkit.providers.payment.payer import Means, is_third_party, set_in

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)
PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")

_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": BEDROCK,
    "CLAUDE_CODE_USE_MANTLE": BEDROCK,
    "CLAUDE_CODE_USE_VERTEX": VERTEX,
    "CLAUDE_CODE_USE_FOUNDRY": FOUNDRY,
}
_VARIABLES = (
    *_CLOUDS,
    *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_*", "CLAUDE_CODE_API_KEY_*", "CLAUDE_CODE_SKIP_*_AUTH"),
    *("AWS_*", "AZURE_*", "GOOGLE_*", "GCLOUD_*", "CLOUD_ML_REGION", "VERTEX_*"),
    *("*_PROXY", "*_proxy", "NODE_EXTRA_CA_CERTS", "CLAUDE_CODE_CLIENT_*"),
)
"""The variables that choose what pays, and how to reach it."""
_SETTINGS = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    "modelOverrides",
)


class _Settings(Struct, rename="camel"):
    env: dict[str, Any] = {}
    api_key_helper: str | None = None


class _Subscription(Struct, rename="camel"):
    access_token: str | None = None
    scopes: list[str] | None = None


class _Credentials(Struct, rename="camel"):
    claude_ai_oauth: _Subscription = field(default_factory=_Subscription)


class _Config(Struct, rename="camel"):
    oauth_account: dict[str, Any] | None = None


def has_subscription(credentials: Path) -> bool:
    """Whether `.credentials.json` has a login that may use a model, and not only MCP tokens."""
    login = read_config(credentials, _Credentials).claude_ai_oauth
    return bool(login.access_token) and (login.scopes is None or "user:inference" in login.scopes)


def has_keychain_login(config: Path) -> bool:
    """Whether `.claude.json` names an account on macOS. Reading the Keychain could prompt."""
    return sys.platform == "darwin" and bool(read_config(config, _Config).oauth_account)


def with_settings(env: Mapping[str, str], files: Iterable[Path]) -> dict[str, str]:
    """Return `env` with the variables that these settings files set."""
    merged = dict(env)
    for file in files:
        merged |= {name: str(value) for name, value in read_config(file, _Settings).env.items()}
    return merged


def variables_in(file: Path) -> dict[str, str]:
    """Return the variables of a settings file that choose what pays. They may hold keys."""
    variables = with_settings({}, [file])
    return {name: variables[name] for name in names_matching(variables, _VARIABLES)}


def settings_in(file: Path, stronger: Collection[Path]) -> dict[str, Any]:
    """Return the settings of a file that choose what pays, unless a `stronger` file has them."""
    content, variables = read_config(file, dict[str, Any]), variables_in(file)
    for other in stronger:
        for key in read_config(other, dict[str, Any]):
            content.pop(key, None)
        for name in variables_in(other):
            variables.pop(name, None)
    settings = {key: content[key] for key in _SETTINGS if key in content}
    return settings | {"env": variables} if variables else settings


def cloud_in(env: Mapping[str, str]) -> Cloud | None:
    return next((cloud for switch, cloud in _CLOUDS.items() if is_on(env, switch)), None)


def find_means(
    login: str | None, env: Mapping[str, str], settings_files: list[Path], projects: list[Path]
) -> Means:
    """Return the means. Without a terminal, Claude Code prefers any key to its login.

    `env` includes the variables of the settings files. `projects` are the project's among them.
    """
    keys = set_in(env, KEYS)
    means = Means(keys=keys) if keys and _uses_gateway(env) else Means(login, keys)
    if cloud := cloud_in(env):
        return means._replace(configured=cloud.name, cloud=cloud)
    for file in reversed(settings_files):
        settings = read_config(file, _Settings)
        if settings.api_key_helper or set_in(settings.env, KEYS):
            rivals = () if file in projects else keys
            return means._replace(configured=f"the key that {file} sets", rival_keys=rivals)
    return means


def _uses_gateway(env: Mapping[str, str]) -> bool:
    """Whether the keys are a gateway's. One on this machine is known by its bearer token."""
    url = env.get("ANTHROPIC_BASE_URL")
    has_token = bool(url and env.get("ANTHROPIC_AUTH_TOKEN"))
    return has_token or is_third_party(url, "anthropic.com")
