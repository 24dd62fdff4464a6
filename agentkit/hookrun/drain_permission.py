"""Decide the tool calls that a CLI's own options cannot allow or withhold."""

import json
import os
import re
from collections.abc import Iterator, Mapping

_PROJECT_SERVERS = ("project", "local", "dynamic")
"""The sources of a project's MCP servers. agentkit passes the checkout's own as `dynamic`."""
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_APPROVAL = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


def objection_to_subagent(state_dir: str, fields: Mapping[str, object]) -> str | None:
    """Return why a subagent of Grok may not edit or run commands: it has a worktree of its own."""
    if not fields.get("subagentType") or not fields.get("cwd"):
        return None
    worktree, _ = _folders(state_dir)
    if os.path.commonpath([worktree, os.path.realpath(str(fields["cwd"]))]) == worktree:
        return None
    return f"work outside {worktree} would be lost; stop, and ask to be started without isolation"


def approve_if_safe(state_dir: str, request: Mapping[str, object]) -> None:
    """Approve what Claude Code asks for inside agentkit's sandbox, such as a write to `.npmrc`.

    The user's `ask` rules and personal MCP servers get no answer, so Claude Code denies them or
    asks the user. A call that a `deny` rule matches never gets here.
    """
    if "permission_suggestions" not in request:  # it suggests nothing against an `ask` rule
        return
    server, arguments = request.get("mcp_server"), request.get("tool_input")
    if str(request.get("tool_name")).startswith("mcp__"):
        is_safe = isinstance(server, dict) and server.get("source") in _PROJECT_SERVERS
    elif isinstance(arguments, dict) and "command" in arguments:
        is_safe = not _may_match_ask_rule(state_dir, arguments["command"])
    else:
        is_safe = True
    if is_safe:
        print(json.dumps({"hookSpecificOutput": _APPROVAL}))


def _may_match_ask_rule(state_dir: str, command: str) -> bool:
    """Whether the command has every word of an `ask` rule.

    Claude Code asks once for a command of several parts, and does not say what each part needs.
    """
    for rule in _ask_rules(state_dir):
        tool, _, pattern = rule.partition("(")
        if tool == "Bash" and all(word in command for word in re.findall(r"[^\s:*)]+", pattern)):
            return True
    return False


def _folders(state_dir: str) -> tuple[str, list[str]]:
    """Return the worker's worktree, and the user's checkouts."""
    with open(f"{state_dir}/rules.json", "rb") as file:
        rules = json.load(file)
    return rules["worktree"], rules["checkouts"]


def _ask_rules(state_dir: str) -> Iterator[str]:
    worktree, checkouts = _folders(state_dir)
    home = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    paths = [f"{home}/settings.json"]
    paths += [f"{folder}/managed-settings.json" for folder in _MANAGED_FOLDERS]
    for folder in (worktree, *checkouts):
        paths += [f"{folder}/.claude/settings.json", f"{folder}/.claude/settings.local.json"]
    for path in filter(os.path.isfile, paths):
        try:
            with open(path, "rb") as file:
                yield from map(str, json.load(file)["permissions"]["ask"])
        except (OSError, ValueError, KeyError, TypeError):  # Claude Code ignores a broken file too
            continue
