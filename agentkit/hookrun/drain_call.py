"""Read one call of the drain hook and answer it, in the JSON dialect of its provider."""

import json
import os
import re
import sys
import time

from agentkit.core.guard.rules import patched_paths

MAX_ANSWER_BYTES = 8000
"""Providers truncate a hook's answer at about 10 kB."""

_TRANSCRIPT_TAIL_BYTES = 1 << 20
_TRANSCRIPT_WAIT_SECONDS = 3.0
_FIRST_CLAUDE_WITH_CONTEXT_AT_STOP = (2, 1, 163)


class HookCall:
    """A hook call in the dialect of Claude Code and Codex, which Pi's extension also uses."""

    denial_can_carry_messages = True

    def __init__(self, payload: bytes) -> None:
        self.fields = fields = json.loads(payload.decode(errors="replace") or "{}")
        self.session: str | None = fields.get("session_id") or fields.get("sessionId")
        self.from_subagent = bool(fields.get("agent_id") or fields.get("subagentType"))
        self.is_shutdown = fields.get("reason") not in (None, "end_turn")
        """Whether this is Grok's last Stop event, whose answer no model reads."""
        self.follows_blocked_stop = fields.get("stop_hook_active") or fields.get("stopHookActive")
        self.cwd: str = fields.get("cwd") or os.getcwd()
        self.command, self.edited_paths = self._tool_use()
        self.answered = False

    @property
    def final_message(self) -> str:
        return self._field("last_assistant_message") or self._field("lastAssistantMessage")

    def inject(self, text: str) -> None:
        """Add text to the model's context after a tool call."""
        self._answer_event(self._field("hook_event_name") or "PostToolUse", additionalContext=text)

    def deny(self, reason: str, messages: str | None = None) -> None:
        """Refuse the tool call, and pass on the user's queued messages with the reason."""
        answer = {"permissionDecision": "deny", "permissionDecisionReason": f"agentkit: {reason}"}
        if messages:
            answer["additionalContext"] = messages
        self._answer_event("PreToolUse", **answer)

    def block_stop(self, reason: str) -> None:
        """Keep the agent from ending its turn, and tell it why."""
        self._answer({"decision": "block", "reason": reason})

    def inject_at_stop(self, text: str) -> None:
        """Give the model text, and one more round in which to act on it."""
        self.block_stop(text)

    def _tool_use(self) -> tuple[str, list[str]]:
        """Return the tool call's shell command and the files that it edits. Either may be empty."""
        arguments = self.fields.get("tool_input")
        if not isinstance(arguments, dict):
            arguments = _parse_truncated_arguments(arguments)
        command = arguments.get("command") or ""
        if self._field("tool_name") == "apply_patch":
            return "", patched_paths(command)
        paths = [arguments[key] for key in ("file_path", "notebook_path") if arguments.get(key)]
        return command, paths

    def _field(self, key: str) -> str:
        return str(self.fields.get(key) or "")

    def _answer_event(self, event: str, **answer: str) -> None:
        self._answer({"hookSpecificOutput": {"hookEventName": event, **answer}})

    def _answer(self, answer: object) -> None:
        self.answered = True
        sys.stdout.write(json.dumps(answer))
        sys.stdout.flush()


class _ClaudeCall(HookCall):
    def inject_at_stop(self, text: str) -> None:
        """Avoid a block if possible: Claude Code calls it an error, and sends its reason twice."""
        version = re.match(r"claude-code_(\d+)-(\d+)-(\d+)", os.environ.get("AI_AGENT", ""))
        if version and tuple(map(int, version.groups())) >= _FIRST_CLAUDE_WITH_CONTEXT_AT_STOP:
            self.inject(text)
        else:
            self.block_stop(text)


class _GrokCall(HookCall):
    denial_can_carry_messages = False
    """Grok truncates a denial's reason, and drops any context that comes with it."""


class _OpenCodeCall(HookCall):
    denial_can_carry_messages = False
    """The plugin passes on only the reason."""


class _GeminiCall(HookCall):
    denial_can_carry_messages = False
    """The hook only guards, so messages wait for the next turn."""

    def __init__(self, payload: bytes) -> None:
        super().__init__(payload)
        if self.command:
            self.cwd = os.path.join(self.cwd, self.fields["tool_input"].get("dir_path") or "")

    def deny(self, reason: str, messages: str | None = None) -> None:
        self._answer({"decision": "deny", "reason": f"agentkit: {reason}"})


class _CopilotCall(HookCall):
    def deny(self, reason: str, messages: str | None = None) -> None:
        """Put the messages in the reason, the only part of a denial that reaches the model."""
        if messages:
            reason = f"{reason}\n\n{messages}"
        super().deny(reason)

    @property
    def final_message(self) -> str:
        """The model's last message, read from the session's transcript.

        Copilot writes the transcript a moment late. It is complete once it shows this hook's start.
        """
        path = self._field("transcriptPath")
        deadline = time.monotonic() + _TRANSCRIPT_WAIT_SECONDS
        lines = _last_lines(path)
        while path and not _is_stop_hook_running(lines) and time.monotonic() <= deadline:
            time.sleep(0.02)
            lines = _last_lines(path)
        for line in reversed(lines):
            if line.startswith(b'{"type":"assistant.message"'):
                return str(json.loads(line)["data"].get("content"))
        return ""

    def _tool_use(self) -> tuple[str, list[str]]:
        tool = self._field("toolName")
        arguments = self.fields.get("toolArgs") or {}
        if tool == "apply_patch":
            texts = arguments.values() if isinstance(arguments, dict) else [arguments]
            return "", patched_paths("\n".join(map(str, texts)))
        if not isinstance(arguments, dict):
            arguments = json.loads(arguments)
        if tool == "bash":
            return arguments.get("command") or "", []
        only_reads = tool == "view" or arguments.get("command") == "view"
        if only_reads or not arguments.get("path"):
            return "", []
        return "", [arguments["path"]]

    def _answer_event(self, event: str, **answer: str) -> None:
        self._answer(answer)


def _last_lines(path: str) -> list[bytes]:
    """Return the complete lines at the end of a file, or none if the file is missing."""
    if not os.path.isfile(path):
        return []
    with open(path, "rb") as log:
        log.seek(max(os.path.getsize(path) - _TRANSCRIPT_TAIL_BYTES, 0))
        return log.read().split(b"\n")[:-1]


def _is_stop_hook_running(transcript: list[bytes]) -> bool:
    """Whether the last hook event in Copilot's transcript is the start of a stop hook."""
    for line in reversed(transcript):
        if line.startswith(b'{"type":"hook.'):
            return line.startswith(b'{"type":"hook.start"') and b'"hookType":"agentStop"' in line
    return False


def parse_call(provider: str, payload: bytes) -> HookCall:
    """Read the JSON that a provider passes to the hook."""
    dialects = {
        "claude": _ClaudeCall,
        "grok": _GrokCall,
        "copilot": _CopilotCall,
        "gemini": _GeminiCall,
        "opencode": _OpenCodeCall,
    }
    return dialects.get(provider, HookCall)(payload)


def _parse_truncated_arguments(start: object) -> dict[str, str]:
    """Return the command and the file path from the start of a tool's JSON arguments.

    Grok passes arguments of over 128 KiB as truncated JSON text.
    """
    if not isinstance(start, str):
        return {}
    found = re.findall(r'[{,]\s*"(command|file_path)":\s*"((?:[^"\\]+|\\u\w{4}|\\[^u ])*)', start)
    return {key: json.loads(f'"{text}"') for key, text in found}
