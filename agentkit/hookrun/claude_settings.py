"""Read the permission rules and the MCP servers that Claude Code has in a worker's turn."""

import json
import os
from collections.abc import Iterator, Sequence

_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def home() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def rules(kind: str, folders: Sequence[str]) -> Iterator[str]:
    """Yield the `allow` or `ask` rules of the user, the administrator and these projects."""
    paths = [f"{home()}/settings.json"]
    paths += [f"{folder}/managed-settings.json" for folder in _MANAGED_FOLDERS]
    for folder in folders:
        paths += [f"{folder}/.claude/settings.json", f"{folder}/.claude/settings.local.json"]
    for path in paths:
        found = _value(path, "permissions", kind)
        if isinstance(found, list):
            yield from map(str, found)


def is_trusted(checkout: str) -> bool:
    return _value(_config_file(), "projects", checkout, "hasTrustDialogAccepted") is True


def is_stdio_server(name: str, folders: Sequence[str]) -> bool:
    """Whether these projects define an MCP server, and none of them gives it a URL."""
    found = []
    for folder in folders:
        found.append(_value(f"{folder}/.mcp.json", "mcpServers", name))
        found.append(_value(_config_file(), "projects", folder, "mcpServers", name))
    servers = [each for each in found if isinstance(each, dict)]
    return bool(servers) and not any("url" in server for server in servers)


def _config_file() -> str:
    if os.path.exists(f"{home()}/.config.json"):
        return f"{home()}/.config.json"
    return f"{os.environ.get('CLAUDE_CONFIG_DIR') or os.path.expanduser('~')}/.claude.json"


def _value(path: str, *keys: str) -> object:
    """Return a nested value of a JSON file, or None. Claude Code ignores a broken file too."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            value = json.load(file)
        for key in keys:
            value = value[key]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return value
