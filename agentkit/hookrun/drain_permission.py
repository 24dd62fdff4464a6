"""Decide the tool calls that a CLI's own options cannot allow or withhold."""

import json
import os
import re
from collections.abc import Mapping

from agentkit.hookrun import claude_settings

_PROJECT_SERVERS = ("project", "local", "dynamic")
"""The sources of a project's MCP servers. agentkit passes the checkout's own as `dynamic`."""
_NEEDS_OWN_RULE = "agentkit: this tool acts outside the sandbox, so it needs the user's allow rule"


def objection_to_subagent(state_dir: str, fields: Mapping[str, object]) -> str | None:
    """Return why a subagent of Grok may not edit or run commands: it has a worktree of its own."""
    if not fields.get("subagentType") or not fields.get("cwd"):
        return None
    worktree, _ = _folders(state_dir)
    if os.path.commonpath([worktree, os.path.realpath(str(fields["cwd"]))]) == worktree:
        return None
    return f"work outside {worktree} would be lost; stop, and ask to be started without isolation"


def limit_grants(state_dir: str, call: Mapping[str, object]) -> None:
    """Keep the `allowed-tools` of a skill from widening what Claude Code may do.

    An MCP tool outside the sandbox needs approval whatever a skill grants. During a read-only task,
    a skill that grants tools is denied, unless it is approved here.
    """
    tool, arguments = str(call.get("tool_name")), call.get("tool_input")
    if tool == "Skill":
        if isinstance(arguments, dict) and _grants_no_shell(state_dir, str(arguments.get("skill"))):
            _answer("PreToolUse", permissionDecision="allow")
    elif not _runs_in_sandbox(state_dir, call) and not _user_allows(state_dir, tool):
        _answer("PreToolUse", permissionDecision="ask", permissionDecisionReason=_NEEDS_OWN_RULE)


def approve_if_safe(state_dir: str, request: Mapping[str, object]) -> None:
    """Approve what Claude Code asks for inside agentkit's sandbox, such as a write to `.npmrc`.

    The user's `ask` rules, and personal or remote MCP servers, get no answer, so Claude Code denies
    them or asks the user. A call that a `deny` rule matches never gets here.
    """
    if "permission_suggestions" not in request:  # it suggests nothing against an `ask` rule
        return
    arguments = request.get("tool_input")
    if str(request.get("tool_name")).startswith("mcp__"):
        is_safe = _runs_in_sandbox(state_dir, request)
    elif isinstance(arguments, dict) and "command" in arguments:
        rules = claude_settings.rules("ask", _projects(state_dir))
        is_safe = not any(_may_match(rule, arguments["command"]) for rule in rules)
    else:
        is_safe = True
    if is_safe:
        _answer("PermissionRequest", decision={"behavior": "allow"})


def _runs_in_sandbox(state_dir: str, call: Mapping[str, object]) -> bool:
    """Whether an MCP tool's server is the project's, and a process that Claude Code started."""
    server = call.get("mcp_server")
    if not isinstance(server, dict) or server.get("source") not in _PROJECT_SERVERS:
        return False
    return claude_settings.is_stdio_server(str(server.get("name")), _projects(state_dir))


def _user_allows(state_dir: str, tool: str) -> bool:
    """Whether an allow rule of the user, or of a trusted checkout, names the tool or its server."""
    _, checkouts = _folders(state_dir)
    trusted = checkouts if any(map(claude_settings.is_trusted, checkouts)) else []
    for rule in claude_settings.rules("allow", trusted):
        if re.fullmatch(re.escape(rule).replace(r"\*", ".*") + "(__.*)?", tool):
            return True
    return False


def _grants_no_shell(state_dir: str, skill: str) -> bool:
    """Whether a skill of the user or the worktree exists, and its front matter lacks `Bash`."""
    worktree, _ = _folders(state_dir)
    headers = []
    for folder in (claude_settings.home(), f"{worktree}/.claude"):
        paths = (f"{folder}/skills/{skill}/SKILL.md", f"{folder}/commands/{skill}.md")
        for path in filter(os.path.isfile, paths):
            with open(path, "rb") as file:
                headers.append(file.read().lstrip().partition(b"\n---")[0])
    return bool(headers) and not any(b"Bash" in header for header in headers)


def _may_match(rule: str, command: str) -> bool:
    """Whether a command has every word of a rule for commands, or the last name in a rule's path.

    Claude Code asks once for a command of several parts, and does not say what each part needs.
    """
    tool, _, pattern = rule.removesuffix(")").partition("(")
    if tool == "Bash":
        words = re.findall(r"[^\s:*)]+", pattern)
    elif tool in ("Edit", "Write"):
        name = os.path.basename(pattern.rstrip("/*"))
        words = re.split(r"[*?]|\[.*?]", name)
    else:
        return False
    return all(word in command for word in words)


def _answer(event: str, **answer: object) -> None:
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **answer}}))


def _projects(state_dir: str) -> list[str]:
    worktree, checkouts = _folders(state_dir)
    return [worktree, *checkouts]


def _folders(state_dir: str) -> tuple[str, list[str]]:
    """Return the worker's worktree, and the user's checkouts."""
    with open(f"{state_dir}/rules.json", "rb") as file:
        rules = json.load(file)
    return rules["worktree"], rules["checkouts"]
