"""The usage that agentkit's plugin for OpenCode writes down. See hooks/opencode/window.mjs."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.providers.sessions.base import SessionFile, SessionLog


class _Cache(Struct):
    write: int = 0


class _Tokens(Struct):
    input: int
    output: int
    reasoning: int
    cache: _Cache


class _Record(Struct):
    id: str
    timestamp: datetime
    tokens: _Tokens
    cost: float | None = None


class OpenCodeLog(SessionLog):
    pattern = "usage.jsonl"

    @staticmethod
    def folder(home: Path, hook_state: Path, env: Mapping[str, str]) -> Path:
        return hook_state

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        record = msgspec.json.decode(line, type=_Record)
        used = record.tokens
        tokens = used.input + used.cache.write + used.output + used.reasoning
        self._count(record.id, record.timestamp, tokens, record.cost)
