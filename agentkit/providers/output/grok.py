"""Parse Grok's JSON events, which have Claude Code's format."""

import json
import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.base import Usage
from agentkit.providers.output.claude import StreamTranscript
from agentkit.providers.text import tool_call

_DENIAL = re.compile(r'"text":"(?:Hook denied:|Tool `[^`]+` was not executed:)')


class _Fragment(Struct):
    name: str = ""
    partial_json: str = ""


class _StreamChange(Struct):
    content_block: _Fragment | None = None
    delta: _Fragment | None = None


class _StreamEvent(Struct):
    event: _StreamChange


class GrokTranscript(StreamTranscript):
    """Grok prints nothing while it retries a request, so silence outside a tool is an outage."""

    def __init__(self, program: str, spent: Usage) -> None:
        super().__init__(program, spent)
        self.awaits_model_silently = True
        self._tool_name = ""

    def feed(self, line: str) -> str | None:
        if re.match(r'Session "[^"]*" not found locally', line):  # Grok may then search forever
            self.fatal = Failure(FailureClass.UNKNOWN, "grok cannot find the session to resume")
        if line.startswith('{"type":"stream_event"'):
            self._read_fragment(line)
            return None
        if line.startswith('{"type":"assistant"'):  # its tools have run, and the model is next
            self.awaits_model_silently = '"type":"tool_use"' in line
        return super().feed(line)

    def _failure_from(self, message: str, *codes: str | None) -> Failure:
        """Put an error on one line. Grok spreads it over several, as a JSON object."""
        return super()._failure_from(" ".join(message.split()), *codes)

    def _read_fragment(self, line: str) -> None:
        """Update `action` from a partial message. The whole one comes only after its tools ran."""
        with suppress(ValueError, RecursionError):  # a truncated fragment, or not a tool call
            change = msgspec.json.decode(line, type=_StreamEvent).event
            if change.content_block:
                self._tool_name = change.content_block.name
                self.has_result = False
                if self._tool_name:
                    self.awaits_model_silently = False
            elif change.delta:
                arguments = msgspec.json.decode(change.delta.partial_json, type=dict[str, object])
                self._record_action(tool_call(self._tool_name, arguments))

    def _is_denial(self, error: str) -> bool:
        return bool(_DENIAL.search(error))

    def _tool_output(self, text: str) -> str:
        """Return only the text that the model saw.

        The rest of Grok's result repeats a command's output as a list of bytes, which cannot be
        masked.
        """
        if not text.startswith('{"'):
            return text
        outputs = re.findall(r'"(?:tool_)?output_for_prompt":("(?:[^"\\]|\\["\\/bfnrtu])*")', text)
        try:
            return "\n".join(
                json.loads(part).removeprefix("exit: 0\n").rstrip() for part in outputs
            )
        except ValueError:
            return ""
