"""Parse the JSON events of `pi --mode json`."""

import re

import msgspec
from msgspec import Struct, field

from agentkit.core.states import FailureClass
from agentkit.providers.base import Usage
from agentkit.providers.output.events import EventTranscript
from agentkit.providers.output.failures import classify_message, failure, is_retry_hopeless
from agentkit.providers.text import tool_call


class _Cost(Struct):
    total: float = 0


class Tokens(Struct, rename="camel"):
    input: int = 0
    cache_write: int = 0
    output: int = 0
    cost: _Cost = field(default_factory=_Cost)

    @property
    def total(self) -> int:
        return self.input + self.cache_write + self.output


class _Block(Struct):
    type: str = ""
    id: str = ""
    text: str = ""
    name: str = ""
    arguments: dict[str, object] = {}


class _Message(Struct, rename="camel"):
    role: str = ""
    content: str | list[_Block] = ""
    usage: Tokens | None = None
    stop_reason: str = ""
    error_message: str = ""
    tool_call_id: str = ""
    is_error: bool = False


class _Session(Struct, tag="session"):
    id: str


class _MessageEnd(Struct, tag="message_end"):
    message: _Message


class _Retry(Struct, tag="auto_retry_start", rename="camel"):
    attempt: int = 0
    delay_ms: float = 0


class _Summary(Struct):
    usage: Tokens | None = None


class _Compacted(Struct, tag="compaction_end"):
    result: _Summary | None = None


class _Settled(Struct, tag="agent_settled"):
    aborted: bool = False


_Event = _Session | _MessageEnd | _Retry | _Compacted | _Settled
_IGNORED_PREFIXES = (
    *("agent_start", "agent_end", "turn_start", "turn_end", "message_start", "message_update"),
    *("tool_execution_", "bash_execution_", "summarization_retry_", "auto_retry_end"),
    *("compaction_start", "entry_appended", "queue_update"),
    *("session_info_changed", "thinking_level_changed"),
)


class PiTranscript(EventTranscript[_Event]):
    def __init__(self, spent: Usage) -> None:
        super().__init__("pi", msgspec.json.Decoder(_Event), spent)
        self._announced_session: str | None = None

    def _read(self, event: _Event) -> str | None:
        match event:
            case _Session():
                self._announced_session = event.id
            case _MessageEnd(_Message(role="assistant") as message):
                # Pi saves a session only once it holds an answer.
                self.session = self._announced_session
                return self._read_reply(message)
            case _MessageEnd(_Message(role="toolResult") as message):
                output = _text_of(message).rstrip()
                if message.is_error and output.startswith("agentkit: "):  # only the guard denies
                    self._record_denial_of(message.tool_call_id)
                return output
            case _Retry():
                self._read_retry(event)
            case _Compacted(_Summary() as summary):
                self._count(summary.usage)
            case _Settled():
                self.has_result = True
                self._completed = not event.aborted and self._error is None
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind.startswith(_IGNORED_PREFIXES)

    def _read_reply(self, message: _Message) -> str:
        self.has_result = False
        self._count(message.usage)
        if message.stop_reason in ("error", "aborted"):
            error = re.sub(r"^(?=\d{3}\b)", "HTTP ", message.error_message or message.stop_reason)
            self._error = classify_message(error, FailureClass.UNKNOWN)
            return error
        self._error = self.fatal = None
        text = _text_of(message)
        self._text = text or self._text
        blocks = message.content if isinstance(message.content, list) else []
        calls = [
            self._remember_call(block.id, tool_call(block.name, block.arguments))
            for block in blocks
            if block.type == "toolCall"
        ]
        if message.stop_reason == "length" and not calls:
            self._error = failure(FailureClass.OUT_OF_CONTEXT, "the model's answer was cut off")
        return "\n".join(self._record_action(line) for line in (text, *calls) if line)

    def _read_retry(self, event: _Retry) -> None:
        if self._error and is_retry_hopeless(
            self._error.kind, event.attempt, event.delay_ms / 1000
        ):
            self.fatal = self._error

    def _count(self, tokens: Tokens | None) -> None:
        if tokens:
            self.usage += Usage(tokens.total, tokens.cost.total or None, measured=True)


def _text_of(message: _Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(block.text for block in message.content if block.text)
