"""Parse Claude Code's stream of JSON events. Grok prints the same format."""

import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import Usage
from agentkit.providers.output.events import EventTranscript
from agentkit.providers.output.failures import (
    LONG_WAIT_SECONDS,
    billing_failure,
    classify_message,
    failure,
    is_retry_hopeless,
)
from agentkit.providers.text import tool_call


class Tokens(Struct, frozen=True):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def total(self) -> int:
        parts = (self.input_tokens, self.cache_creation_input_tokens, self.output_tokens)
        return sum(filter(None, parts))


class ModelTokens(Struct, rename="camel"):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.cache_creation_input_tokens + self.output_tokens


class _Part(Struct):
    text: str = ""


class _Block(_Part):
    type: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, object] = {}
    tool_use_id: str = ""
    is_error: bool | None = None
    content: str | list[_Part] | None = None


class _Message(Struct):
    id: str = ""
    content: str | list[_Block] = ""
    usage: Tokens | None = None


class _System(Struct, tag="system"):
    subtype: str = ""
    session_id: str | None = None
    attempt: int = 0
    retry_delay_ms: float = 0
    error: str | None = None
    error_status: int | None = None
    tasks: list[object] | None = None
    tool_use_id: str | None = None


class _Assistant(Struct, tag="assistant"):
    message: _Message
    error: str | None = None
    parent_tool_use_id: str | None = None


class _User(Struct, tag="user"):
    message: _Message


class _Limit(Struct, rename="camel"):
    status: str = ""
    resets_at: float | None = None


class _LimitEvent(Struct, tag="rate_limit_event"):
    rate_limit_info: _Limit


class _Denial(Struct):
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: dict[str, object] = {}


class _Result(Struct, tag="result", rename={"model_usage": "modelUsage"}):
    subtype: str = "success"
    is_error: bool = False
    result: str | None = None
    errors: list[str] | None = None
    terminal_reason: str | None = None
    stop_reason: str | None = None
    usage: Tokens | None = None
    model_usage: dict[str, ModelTokens] | None = None
    total_cost_usd: float | None = None
    permission_denials: list[_Denial] | None = None


_Event = _System | _Assistant | _User | _LimitEvent | _Result
_IGNORED_EVENTS = (
    *("stream_event", "tool_progress", "tool_use_summary", "auth_status", "keep_alive"),
    *("prompt_suggestion", "conversation_reset", "command_lifecycle", "active_goal"),
)

_ERROR_CODES = {
    "authentication_failed": FailureClass.AUTH,
    "overloaded": FailureClass.NETWORK,
    "rate_limit": FailureClass.RATE_LIMIT,
    "model_not_found": FailureClass.CONFIG,
    "server_error": FailureClass.NETWORK,
    "prompt_too_long": FailureClass.OUT_OF_CONTEXT,
    "error_max_budget_usd": FailureClass.BUDGET,
    "max_turns": FailureClass.MAX_TURNS,
    "error_max_turns": FailureClass.MAX_TURNS,
}
_INTERRUPTED = ("aborted_streaming", "aborted_tools")
_BILLING_CODES = ("billing_error", "oauth_org_not_allowed", "account_on_hold")
_MAX_TRACKED_MESSAGES = 256


class StreamTranscript(EventTranscript[_Event]):
    def __init__(self, program: str, spent: Usage) -> None:
        super().__init__(program, msgspec.json.Decoder(_Event), spent)
        self._tokens_by_message: dict[str, int] = {}
        self._error_code: str | None = None
        self._resets_at: float | None = None

    def _read(self, event: _Event) -> str | None:
        match event:
            case _System(subtype="api_retry"):
                return self._read_retry(event)
            case _System(subtype="init"):
                self.session = event.session_id or self.session
                self.has_result = self._completed = False  # a background task has woken the worker
            case _System(subtype="background_tasks_changed"):
                self.may_continue = bool(event.tasks)
            case _System(subtype="permission_denied"):  # a turn that is cut short has no result
                self._record_denial_of(event.tool_use_id or "")
            case _Assistant():
                return self._read_reply(event)
            case _User():
                return self._read_tool_results(event.message)
            case _LimitEvent(limit):
                self._resets_at = limit.resets_at if limit.status == "rejected" else None
            case _Result():
                return self._read_result(event)
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind in _IGNORED_EVENTS

    def _read_tool_results(self, message: _Message) -> str:
        for block in _blocks_of(message):
            if block.is_error and self._is_denial(_text_of(block.content)):
                self._record_denial_of(block.tool_use_id)
        return self._tool_output(_text_of(message.content))

    def _is_denial(self, error: str) -> bool:
        """Whether a tool's error is a denial, in a CLI that has no event for one."""
        return False

    def _tool_output(self, text: str) -> str:
        """Return the part of a tool's result to log. A subclass may override this."""
        return text

    def _read_retry(self, event: _System) -> str:
        cause = event.error or "unknown"
        if event.error_status:
            cause += f" (HTTP {event.error_status})"
        elif cause == "unknown":
            cause = "no answer"
        kind = _ERROR_CODES.get(event.error or "")
        if kind is None and (event.error_status is None or event.error_status >= 500):
            kind = FailureClass.NETWORK
        delay = event.retry_delay_ms / 1000
        if kind and is_retry_hopeless(kind, event.attempt, delay):
            retry_at = self._resets_at
            if not retry_at and delay >= LONG_WAIT_SECONDS:
                retry_at = time.time() + delay
            how = "did not serve" if kind is FailureClass.NETWORK else "refused"
            message = f"the API {how} {self._program}'s request: {cause}"
            self.fatal = failure(kind, message, retry_at)
        return f"retry {event.attempt}: {cause}"

    def _read_reply(self, event: _Assistant) -> str:
        message = event.message
        text = _text_of(message.content)
        from_subagent = event.parent_tool_use_id is not None
        if not from_subagent:
            self.has_result = self._completed = False
        if event.error:
            if not from_subagent:
                self._error_code = event.error
                self._error = self._failure_from(text or event.error)
            return text
        self._count(message)
        if not from_subagent:
            self._text = text or self._text
            self._error = self._error_code = self.fatal = None
        calls = [block for block in _blocks_of(message) if block.type == "tool_use"]
        lines = [text, *(self._remember_call(c.id, tool_call(c.name, c.input)) for c in calls)]
        return "\n".join(self._record_action(line) for line in lines if line)

    def _count(self, message: _Message) -> None:
        """Add a message's new tokens to `usage`.

        Every block of a message repeats the message's usage, and subagents' messages interleave.
        """
        if message.usage is None:
            return
        added = message.usage.total - self._tokens_by_message.pop(message.id, 0)
        self._tokens_by_message[message.id] = message.usage.total
        if len(self._tokens_by_message) > _MAX_TRACKED_MESSAGES:
            del self._tokens_by_message[next(iter(self._tokens_by_message))]
        self.usage += Usage(added, measured=True)

    def _read_result(self, event: _Result) -> str | None:
        self._set_final_usage(event)
        for denial in event.permission_denials or ():
            call = self._calls.get(denial.tool_use_id)
            self._record_denial(call or tool_call(denial.tool_name, denial.tool_input))
        if event.terminal_reason in _INTERRUPTED:  # it was stopped, and only reports its usage
            interrupted = Failure(FailureClass.CRASH, f"{self._program} was interrupted")
            self._error = self._error or interrupted
            return None
        self.has_result = True
        self._completed = not event.is_error and event.subtype == "success"
        if event.stop_reason == "cancelled":  # how Grok ends when a call needs a person's approval
            self._completed = False
            self._error = failure(FailureClass.PERMISSION, f"{self._program} cancelled the turn")
            return self._error.message
        if self._completed:
            self._error = None
            self._text = event.result or self._text
            return None
        message = event.result or "; ".join(event.errors or ()) or event.subtype
        is_logged = self._error is not None
        self._error = self._failure_from(message, event.terminal_reason, event.subtype)
        return None if is_logged else message

    def _set_final_usage(self, event: _Result) -> None:
        """Set `usage` from the turn's result.

        `event.usage` covers this turn but omits subagents. The other figures cover the session.
        """
        models = (event.model_usage or {}).values()
        session_tokens = sum(model.total for model in models)
        turn_tokens = (event.usage or Tokens()).total
        tokens = max(session_tokens - self._spent.tokens, turn_tokens, self.usage.tokens)
        cost = None
        if event.total_cost_usd:
            cost = max(event.total_cost_usd - (self._spent.cost or 0), 0.0)
        self.usage = Usage(tokens, cost, measured=self.usage.measured or event.usage is not None)

    def _failure_from(self, message: str, *codes: str | None) -> Failure:
        """Classify an error by the first known code, or else by its message."""
        for code in (*codes, self._error_code):
            if code in _BILLING_CODES:
                return billing_failure(message, self._resets_at)
            if code in _ERROR_CODES:
                return failure(_ERROR_CODES[code], message, self._resets_at)
        error = classify_message(message, FailureClass.UNKNOWN)
        if error.kind is FailureClass.RATE_LIMIT:
            return failure(error.kind, message, self._resets_at)
        return error


def _blocks_of(message: _Message) -> list[_Block]:
    return message.content if isinstance(message.content, list) else []


def _text_of(content: str | Sequence[_Part] | None) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    texts = []
    for part in content:
        if isinstance(part, _Block) and part.content:
            texts.append(_text_of(part.content))
        else:
            texts.append(part.text)
    return "\n".join(filter(None, texts))
