"""Parse Grok's JSON events, which have Claude Code's format."""

import json
import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.output.claude import StreamTranscript
from agentkit.providers.text import tool_call


class _Fragment(Struct):
    name: str = ""
    partial_json: str = ""


class _StreamChange(Struct):
    content_block: _Fragment | None = None
    delta: _Fragment | None = None


class _StreamEvent(Struct):
    event: _StreamChange


class GrokTranscript(StreamTranscript):
    _tool_name = ""

    def feed(self, line: str) -> str | None:
        if re.match(r'Session "[^"]*" not found locally', line):  # Grok may then search forever
            self.fatal = Failure(FailureClass.UNKNOWN, "grok cannot find the session to resume")
        if line.startswith('{"type":"stream_event"'):
            self._read_fragment(line)
            return None
        return super().feed(line)

    def _read_fragment(self, line: str) -> None:
        """Update `action` from a partial message. The whole one comes only after its tools ran."""
        with suppress(ValueError, RecursionError):  # a truncated fragment, or not a tool call
            change = msgspec.json.decode(line, type=_StreamEvent).event
            if change.content_block:
                self._tool_name = change.content_block.name
            elif change.delta:
                arguments = msgspec.json.decode(change.delta.partial_json, type=dict[str, object])
                self._record_action(tool_call(self._tool_name, arguments))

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
