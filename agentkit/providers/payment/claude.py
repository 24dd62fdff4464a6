"""Find the ways in which Claude Code could pay."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from agentkit.providers.config_files import read_config
from agentkit.providers.options import is_on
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


def cloud_in(env: Mapping[str, str]) -> Cloud | None:
    return next((cloud for switch, cloud in _CLOUDS.items() if is_on(env, switch)), None)


def find_means(login: str | None, env: Mapping[str, str], settings_files: list[Path]) -> Means:
    """Return the means. Without a terminal, Claude Code prefers any key to its login.

    `env` includes the variables of the settings files.
    """
    keys = set_in(env, KEYS)
    means = Means(keys=keys) if keys and _uses_gateway(env) else Means(login, keys)
    if cloud := cloud_in(env):
        return means._replace(configured=cloud.name)
    for file in reversed(settings_files):
        settings = read_config(file, _Settings)
        if settings.api_key_helper or set_in(settings.env, KEYS):
            return means._replace(configured=f"the key that {file} sets")
    return means


def _uses_gateway(env: Mapping[str, str]) -> bool:
    """Whether the keys are a gateway's. One on this machine is known by its bearer token."""
    url = env.get("ANTHROPIC_BASE_URL")
    has_token = bool(url and env.get("ANTHROPIC_AUTH_TOKEN"))
    return has_token or is_third_party(url, "anthropic.com")
