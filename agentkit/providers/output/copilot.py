"""Parse the JSON events of GitHub Copilot CLI, and the file with its usage."""

from collections import Counter
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import TurnEnding, Usage
from agentkit.providers.output.events import EventTranscript
from agentkit.providers.output.failures import billing_failure, classify_message, failure
from agentkit.providers.text import tool_call

USAGE_FILE = "copilot-usage.json"
LOG_FOLDER_PREFIX = "copilot-logs-"


class _Tokens(Struct, rename="camel"):
    input_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0


class _Metrics(Struct):
    usage: _Tokens


class _UsageFile(Struct, rename="camel"):
    model_metrics: dict[str, _Metrics]


class _Text(Struct):
    content: str = ""
    message: str = ""


class _Error(_Text):
    code: str | int | None = None


class _Data(_Text, rename="camel"):
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: dict[str, object] | str | None = None
    result: _Text | str | None = None
    error: _Error | str | None = None
    error_type: str = ""
    error_message: str = ""
    status_code: int | None = None


_Kind = Literal[
    "model.call_start", "model.call_failure", "assistant.message", "session.error", "result",
    "tool.execution_start", "tool.execution_complete",
]  # fmt: skip
_EVENT_FAMILIES = (
    *("abort", "agent", "assistant", "auto_mode_switch", "capabilities", "command", "commands"),
    *("elicitation", "exit_plan_mode", "external_tool", "hook", "human_response", "mcp", "mcp_app"),
    *("model", "pending_messages", "permission", "prompt_cache_break", "sampling", "sandbox"),
    *("session", "session_limits_exhausted", "skill", "subagent", "system", "tool", "tool_search"),
    *("ui", "user", "user_input", "workflow"),
)
"""The part before the dot in the names of Copilot's more than 160 kinds of event."""


class _Event(Struct, rename="camel"):
    type: _Kind
    data: _Data = field(default_factory=_Data)
    agent_id: str | None = None
    """Set in a subagent."""
    session_id: str | None = None
    exit_code: int | None = None


_ERROR_TYPES = {
    "authentication": FailureClass.AUTH,
    "authorization": FailureClass.AUTH,
    "rate_limit": FailureClass.RATE_LIMIT,
    "context_limit": FailureClass.OUT_OF_CONTEXT,
}


class CopilotTranscript(EventTranscript[_Event]):
    def __init__(self, spent: Usage, folder: Path | None) -> None:
        super().__init__("copilot", msgspec.json.Decoder(_Event), spent)
        self._folder = folder
        self._failed_requests: Counter[FailureClass] = Counter()

    def finish(self, exit_code: int) -> TurnEnding:
        self._read_usage_file()
        return super().finish(exit_code)

    def _read(self, event: _Event) -> str | None:
        data = event.data
        from_subagent = event.agent_id is not None
        match event.type:
            case "model.call_start":
                self.session = self.session or self._session_of_log_folder()
            case "assistant.message":
                self._failed_requests.clear()
                if not from_subagent:
                    self._text = data.content or self._text
                    self._error = self.fatal = None
                return self._record_action(data.content)
            case "tool.execution_start":
                call = self._remember_call(data.tool_call_id, _describe_call(data))
                return self._record_action(call)
            case "tool.execution_complete":
                if isinstance(data.error, _Error) and data.error.code == "denied":
                    self._record_denial_of(data.tool_call_id)
                output = data.result or data.error
                if isinstance(output, _Text):
                    return (output.content or output.message).strip()
            case "model.call_failure":
                return self._read_failed_request(_failure_from(data))
            case "session.error":
                if not from_subagent:
                    self._error = _failure_from(data)
                return data.message
            case "result":
                self.session = event.session_id or self.session
                self.has_result = True
                self._completed = event.exit_code == 0 and self._error is None
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind not in get_args(_Kind) and kind.partition(".")[0] in _EVENT_FAMILIES

    def _session_of_log_folder(self) -> str | None:
        if self._folder:
            for logs in self._folder.glob(f"{LOG_FOLDER_PREFIX}*"):
                return logs.name.removeprefix(LOG_FOLDER_PREFIX)
        return None

    def _read_failed_request(self, error: Failure) -> str:
        """Give up at the second refused login or rate limit. Copilot would retry for a minute."""
        self._failed_requests[error.kind] += 1
        is_lasting = error.kind in (FailureClass.AUTH, FailureClass.RATE_LIMIT)
        if is_lasting and self._failed_requests[error.kind] > 1:
            self.fatal = error
        return error.message

    def _read_usage_file(self) -> None:
        """Set `usage` from the file that Copilot writes at exit, which covers the whole session."""
        if self._folder is None:
            return
        try:
            file = msgspec.json.decode((self._folder / USAGE_FILE).read_bytes(), type=_UsageFile)
        except (OSError, ValueError):  # Copilot ended without writing it: the turn is unmeasured
            return
        models = [metrics.usage for metrics in file.model_metrics.values()]
        total = sum(m.input_tokens - m.cache_read_tokens + m.output_tokens for m in models)
        self.usage = Usage(max(total - self._spent.tokens, 0), measured=True)


def _describe_call(data: _Data) -> str:
    if data.arguments and isinstance(data.arguments, dict):
        return tool_call(data.tool_name, data.arguments)
    return data.tool_name


def _failure_from(data: _Data) -> Failure:
    message = data.message or data.error_message or data.error_type
    if data.status_code and message.startswith(str(data.status_code)):
        message = f"HTTP {message}"
    elif data.status_code and str(data.status_code) not in message:
        message = f"HTTP {data.status_code}: {message}"
    if data.error_type == "quota":
        return billing_failure(message)
    if data.error_type in _ERROR_TYPES:
        return failure(_ERROR_TYPES[data.error_type], message)
    is_outage = (data.status_code or 0) >= 500 or message.startswith("Failed to get response from")
    return classify_message(message, FailureClass.NETWORK if is_outage else FailureClass.UNKNOWN)
