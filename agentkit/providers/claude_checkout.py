"""Give Claude Code in a slot what the user has set for the checkout.

Auto memory is not carried over: each slot has its own.
"""

import glob
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from agentkit.files import private_folder, write_atomically
from agentkit.providers.base import Origin

Settings = dict[str, Any]

_INSTRUCTIONS = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")
_RULE_FROM_ROOT = re.compile(r"^(Read|Edit|Write)\(/(?!/)")


class Project(Struct, rename="camel"):
    """A folder's entry in `.claude.json`."""

    has_trust_dialog_accepted: bool = False
    mcp_servers: Settings = {}
    disabled_mcp_servers: list[str] = []

    @property
    def enabled_servers(self) -> Settings:
        servers = self.mcp_servers.items()
        return {name: each for name, each in servers if name not in self.disabled_mcp_servers}


class Config(Struct):
    projects: dict[str, Project] = {}


class _Rules(Struct):
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


def local_settings(origin: Origin, *, is_trusted: bool) -> Settings:
    """Return the checkout's `settings.local.json`. If it is untrusted, only its restrictions."""
    try:
        content = (origin.checkout / ".claude/settings.local.json").read_bytes()
        settings = msgspec.json.decode(content, type=Settings)
        rules = msgspec.convert(settings.get("permissions", {}), _Rules)
    except (OSError, ValueError):
        return {}
    permissions = {"ask": _anchored(rules.ask, origin), "deny": _anchored(rules.deny, origin)}
    if not is_trusted:
        return {"permissions": permissions}
    permissions["allow"] = _anchored(rules.allow, origin)
    return settings | {"permissions": settings.get("permissions", {}) | permissions}


def _anchored(rules: list[str], origin: Origin) -> list[str]:
    """Make `Edit(/docs)` name the slot's folder. It would be relative to the settings file."""
    return [_RULE_FROM_ROOT.sub(lambda rule: f"{rule[1]}(/{origin.slot}/", each) for each in rules]


def without_checkout_instructions(origin: Origin) -> Settings:
    """Return the setting that skips the checkout's instructions, where the slot has its own."""
    checkout = glob.escape(str(origin.checkout))
    copied = (name for name in _INSTRUCTIONS if (origin.slot / name.removesuffix("/**")).exists())
    return {"claudeMdExcludes": [f"{checkout}/{name}" for name in copied]}


def merged(first: Any, second: Any) -> Any:
    """Merge settings as Claude Code does: lists are joined, and other values of `second` win."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    return second


def save(home: Path, worktree: Path, kind: str, content: Settings) -> Path:
    """Write settings that may hold keys into Claude Code's home, which checks cannot read."""
    slot = hashlib.sha256(bytes(worktree)).hexdigest()[:16]
    file = private_folder(home / "agentkit") / f"{slot}-{kind}.json"
    write_atomically(file, json.dumps(content).encode())
    return file
