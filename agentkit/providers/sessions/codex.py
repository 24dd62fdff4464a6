"""The usage in Codex's sessions. A subagent has a file of its own."""

from datetime import datetime

import msgspec
from msgspec import Struct

from agentkit.providers.sessions.base import SessionFile, SessionLog


class _Tokens(Struct):
    input_tokens: int
    output_tokens: int
    cached_input_tokens: int = 0


class _Payload(Struct):
    cwd: str | None = None
    response_id: str = ""
    usage: _Tokens | None = None


class _Record(Struct):
    type: str
    timestamp: datetime
    payload: _Payload


class CodexLog(SessionLog):
    pattern = "sessions/**/*.jsonl"

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        record = msgspec.json.decode(line, type=_Record)
        self._locate(file, record.payload.cwd)
        usage = record.payload.usage
        if record.type == "token_usage_record" and usage:
            tokens = usage.input_tokens - usage.cached_input_tokens + usage.output_tokens
            request = record.payload.response_id or str(record.timestamp)
            self._count(request, record.timestamp, tokens)
