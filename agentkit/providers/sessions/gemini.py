"""The usage in Gemini CLI's sessions, including those of its subagents."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.providers.config_files import read_config
from agentkit.providers.sessions.base import SessionFile, SessionLog


class _Registry(Struct):
    projects: dict[str, str] = {}
    """For each folder that Gemini has run in, the name under which it keeps the sessions."""


class _Tokens(Struct):
    input: int = 0
    cached: int = 0
    output: int = 0
    thoughts: int = 0


class _Record(Struct):
    id: str
    timestamp: datetime
    tokens: _Tokens


class GeminiLog(SessionLog):
    pattern = "chats/**/*.jsonl"

    def _paths(self) -> Iterator[Path]:
        registry = read_config(self._folder / ".gemini/projects.json", _Registry)
        for folder, name in registry.projects.items():
            if self._is_worktree(folder):
                yield from (self._folder / ".gemini/tmp" / name).glob(self.pattern)

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        record = msgspec.json.decode(line, type=_Record)
        used = record.tokens
        tokens = used.input - used.cached + used.output + used.thoughts
        self._count(record.id, record.timestamp, tokens)
