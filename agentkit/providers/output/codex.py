"""Parse the JSON events of `codex exec --json`."""

import re
import shlex
from typing import Literal

import msgspec
from msgspec import Struct

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import (
    TurnEnding,
    Usage,
)
from agentkit.providers.output.events import EventTranscript
from agentkit.providers.output.failures import classify_message
from agentkit.providers.text import one_line

_MAX_PARSED_COMMAND = 20_000
_MAX_NETWORK_WAITS = 3
_DENIAL_ON_STDERR = re.compile(
    r"\S+ ERROR codex_core::tools::router: error=.{0,100}?(?:"
    r"blocked by PreToolUse hook: (?P<hook>.+)"
    r'|Rejected\(\\"(?!approval request failed)(?P<rule>.+)\\"\)'
    r"|(?P<patch>patch rejected.+))"
)
"""Codex prints no event for a call that it refuses at once, and seldom names the call."""


class _Change(Struct):
    path: str = ""
    kind: str = "edit"


class _Error(Struct):
    message: str = ""


class _Item(Struct):
    type: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    aggregated_output: str | None = None
    exit_code: int | None = None
    status: str = ""
    changes: list[_Change] = []
    tool: str = ""
    query: str = ""
    error: _Error | None = None


class _Tokens(Struct):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Event(Struct):
    type: Literal[
        "thread.started", "item.started", "item.completed", "turn.completed", "turn.failed", "error"
    ]
    thread_id: str | None = None
    item: _Item | None = None
    usage: _Tokens | None = None
    message: str = ""
    error: _Error | None = None


class CodexTranscript(EventTranscript[_Event]):
    def __init__(self, spent: Usage) -> None:
        super().__init__("codex", msgspec.json.Decoder(_Event), spent)
        self._any_tool_succeeded = False
        self._network_waits = 0
        self._sandbox_error: str | None = None

    def feed(self, line: str) -> str | None:
        denial = _DENIAL_ON_STDERR.match(line)
        if denial:
            self._record_denial(denial["hook"] or denial["rule"] or denial["patch"])
        return super().feed(line)

    def finish(self, exit_code: int) -> TurnEnding:
        """Fail the turn if the sandbox could not start: every command fails, yet Codex exits 0."""
        ending = super().finish(exit_code)
        if ending.failure or self._any_tool_succeeded or not self._sandbox_error:
            return ending
        failure = Failure(
            FailureClass.PERMISSION,
            f"codex could not start its sandbox: {self._sandbox_error}",
            hint="allow user namespaces here, or set providers.codex.bypass_sandbox = true "
            "in your agentkit user settings (read-only modes always need the sandbox)",
        )
        return TurnEnding(ending.text, failure)

    def _read(self, event: _Event) -> str | None:
        match event:
            case _Event("thread.started"):
                self.session = event.thread_id or self.session
            case _Event("item.started", item=_Item() as item):
                self.has_result = False
                return self._record_action(_describe_call(item))
            case _Event("item.completed", item=_Item() as item):
                return self._read_completed_item(item)
            case _Event("turn.completed"):
                self.has_result = self._completed = True
                self._error = self.fatal = None
                self._count(event.usage)
            case _Event("error"):
                return self._read_error(event.message)
            case _Event("turn.failed"):
                return self._read_failed_turn(event.error or _Error())
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind in ("turn.started", "item.updated")

    def _read_completed_item(self, item: _Item) -> str:
        if item.type == "error":  # only a warning
            return item.message
        self._error = self.fatal = None
        self._network_waits = 0
        if item.type == "agent_message":
            self._text = item.text
            return self._record_action(item.text)
        if _lacked_approval(item):
            self._record_denial(_describe_call(item))
        output = (item.aggregated_output or "").rstrip()
        self._any_tool_succeeded |= item.status == "completed"
        if not item.exit_code:
            return output
        if output.startswith(("bwrap:", "sandbox-exec:")):
            self._sandbox_error = one_line(output)
        return f"{output}\n[exit {item.exit_code}]".lstrip()

    def _read_error(self, message: str) -> str:
        """Record an error. Codex retries after most, and would wait for the network forever.

        Two refused logins in a row are fatal.
        """
        previous = self._error
        self._error = classify_message(message, FailureClass.UNKNOWN)
        if previous and previous.kind is self._error.kind is FailureClass.AUTH:
            self.fatal = self._error
        if "waiting for network" in message:
            self._network_waits += 1
            if self._network_waits >= _MAX_NETWORK_WAITS:
                self.fatal = self._error
        return message

    def _read_failed_turn(self, error: _Error) -> str | None:
        self.has_result, self._completed = True, False
        previous = self._error
        self._error = classify_message(error.message or "the turn failed", FailureClass.UNKNOWN)
        if previous and previous.message == self._error.message:  # already in the log
            return None
        return error.message

    def _count(self, session: _Tokens | None) -> None:
        """Set `usage` from the session's running total.

        Codex reports nothing for a turn that fails or is stopped. Those tokens are counted only if
        the session is resumed.
        """
        if session:
            total = session.input_tokens - session.cached_input_tokens + session.output_tokens
            self.usage = Usage(max(total - self._spent.tokens, 0), measured=True)


def _lacked_approval(item: _Item) -> bool:
    """Whether the call needed an approval. A command that did has failed with no exit code."""
    if item.error:
        return "approval" in item.error.message
    never_ran = bool(item.command) and item.exit_code is None and not item.aggregated_output
    return item.status == "declined" or (item.status == "failed" and never_ran)


def _describe_call(item: _Item) -> str:
    if item.command:
        return f"$ {_without_shell(item.command)}"
    if item.changes:
        return "\n".join(f"{change.kind} {change.path}" for change in item.changes)
    if item.query and not item.tool:
        return f"search {item.query}"
    return item.tool


def _without_shell(command: str) -> str:
    """Return the script inside a shell's command line: `ls -l` for `/bin/bash -lc 'ls -l'`."""
    if len(command) >= _MAX_PARSED_COMMAND:
        return command
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return words[2]
    return command
