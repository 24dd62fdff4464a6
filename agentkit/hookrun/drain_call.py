"""One call of the hook, in its provider's dialect. Nothing else knows their keys."""

import json
import os
import sys

from agentkit.core.guard.rules import patched_paths

_TRANSCRIPT_TAIL = 1 << 20
_LOG_PATIENCE = 3.0


class Call:
    """The dialect of Claude Code and Codex, which Pi's extension speaks too."""

    denial_carries_news = True

    def __init__(self, payload: bytes) -> None:
        self._fields = fields = json.loads(payload.decode(errors="replace") or "{}")
        self.session: str | None = fields.get("session_id") or fields.get("sessionId")
        self.from_subagent = bool(fields.get("agent_id") or fields.get("subagentType"))
        self.is_shutdown = fields.get("reason") not in (None, "end_turn")
        """Grok's last Stop, which no model hears."""
        self.cwd: str = fields.get("cwd") or os.getcwd()
        self.command, self.edits = self._tool_use()
        self.answered = False

    @property
    def final_message(self) -> str:
        return self._text("last_assistant_message") or self._text("lastAssistantMessage")

    def inject(self, text: str) -> None:
        self._answer_event(self._text("hook_event_name") or "PostToolUse", additionalContext=text)

    def deny(self, reason: str, news: str | None = None) -> None:
        self._answer_event(
            "PreToolUse",
            permissionDecision="deny",
            permissionDecisionReason=f"agentkit: {reason}",
            **({"additionalContext": news} if news else {}),
        )

    def block_stop(self, reason: str) -> None:
        self._answer({"decision": "block", "reason": reason})

    def _tool_use(self) -> tuple[str, list[str]]:
        """The shell command, or else the files to be edited."""
        arguments = self._fields.get("tool_input")
        arguments = arguments if isinstance(arguments, dict) else _start_of(arguments)
        command = arguments.get("command") or ""
        if self._text("tool_name") == "apply_patch":
            return "", patched_paths(command)
        return command, [arguments[k] for k in ("file_path", "notebook_path") if arguments.get(k)]

    def _text(self, key: str) -> str:
        return str(self._fields.get(key) or "")

    def _answer_event(self, event: str, **answer: str) -> None:
        self._answer({"hookSpecificOutput": {"hookEventName": event, **answer}})

    def _answer(self, answer: object) -> None:
        self.answered = True
        sys.stdout.write(json.dumps(answer))
        sys.stdout.flush()


class _GrokCall(Call):
    denial_carries_news = False
    """Grok cuts a denial's reason short, and drops whatever comes with it."""


class _CopilotCall(Call):
    def deny(self, reason: str, news: str | None = None) -> None:
        """Nothing but the reason of a denial reaches the model."""
        super().deny(f"{reason}\n\n{news}" if news else reason)

    @property
    def final_message(self) -> str:
        """It is only in the session's log, which Copilot writes a moment late.

        The log has caught up once it shows this very hook starting.
        """
        import time

        path, deadline = self._text("transcriptPath"), time.monotonic() + _LOG_PATIENCE
        while not _shows_stop_hook(lines := _last_lines(path)):
            if not path or time.monotonic() > deadline:
                break
            time.sleep(0.02)
        said = [line for line in lines if line.startswith(b'{"type":"assistant.message"')]
        return str(json.loads(said[-1])["data"].get("content")) if said else ""

    def _tool_use(self) -> tuple[str, list[str]]:
        tool, arguments = self._text("toolName"), self._fields.get("toolArgs") or {}
        if tool == "apply_patch":
            texts = arguments.values() if isinstance(arguments, dict) else [arguments]
            return "", patched_paths("\n".join(map(str, texts)))
        arguments = arguments if isinstance(arguments, dict) else json.loads(arguments)
        if tool == "bash":
            return arguments.get("command") or "", []
        only_looks = tool == "view" or arguments.get("command") == "view"
        return "", [arguments["path"]] if arguments.get("path") and not only_looks else []

    def _answer_event(self, event: str, **answer: str) -> None:
        self._answer(answer)


def _last_lines(path: str) -> list[bytes]:
    if not os.path.isfile(path):
        return []
    with open(path, "rb") as log:
        log.seek(max(os.path.getsize(path) - _TRANSCRIPT_TAIL, 0))
        return log.read().split(b"\n")[:-1]


def _shows_stop_hook(lines: list[bytes]) -> bool:
    last = next((line for line in reversed(lines) if line.startswith(b'{"type":"hook.')), b"")
    return last.startswith(b'{"type":"hook.start"') and b'"hookType":"agentStop"' in last


def call_of(provider: str, payload: bytes) -> Call:
    return {"grok": _GrokCall, "copilot": _CopilotCall}.get(provider, Call)(payload)


def _start_of(cut: object) -> dict[str, str]:
    """Grok gives arguments of over 128 KiB as the start of their JSON text."""
    if not isinstance(cut, str):
        return {}
    import re

    found = re.findall(r'[{,]\s*"(command|file_path)":\s*"((?:[^"\\]+|\\u\w{4}|\\[^u ])*)', cut)
    return {key: json.loads(f'"{text}"') for key, text in found}
