"""The usage in GitHub Copilot CLI's sessions. Its `cost` counts premium requests, not dollars."""

from datetime import datetime

import msgspec
from msgspec import Struct

from agentkit.providers.sessions.base import SessionFile, SessionLog


class _Tokens(Struct, rename="camel"):
    input_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0


class _Context(Struct):
    cwd: str | None = None


class _Data(Struct):
    context: _Context | None = None
    usage: _Tokens | None = None


class _Record(Struct):
    type: str
    id: str
    timestamp: datetime
    data: _Data


class CopilotLog(SessionLog):
    pattern = "session-state/*/events.jsonl"

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        record = msgspec.json.decode(line, type=_Record)
        context, usage = record.data.context, record.data.usage
        if record.type == "session.start" and context:
            self._locate(file, context.cwd)
        elif record.type == "session.usage_record" and usage:
            tokens = usage.input_tokens - usage.cache_read_tokens + usage.output_tokens
            self._count(record.id, record.timestamp, tokens)
