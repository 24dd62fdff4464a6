"""The usage in Claude Code's sessions, including those of its subagents."""

from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.providers.base import Usage
from agentkit.providers.output.claude import ModelTokens, Tokens
from agentkit.providers.sessions.base import SessionFile, SessionLog


class _Message(Struct):
    id: str = ""
    usage: Tokens | None = None


class _Record(Struct, rename="camel"):
    type: str
    timestamp: datetime | None = None
    cwd: str | None = None
    message: _Message | None = None
    start_time: float = 0
    model_usage: dict[str, ModelTokens] = {}
    cost: float = msgspec.field(default=0, name="totalCostUSD")


class ClaudeLog(SessionLog):
    """Each message has its tokens. At the end of a session, Claude Code adds running totals.

    Only those have the cost, and the requests that leave no message, such as a compaction.
    """

    pattern = "projects/**/*.jsonl"

    def __init__(self, folder: Path, worktree: Path, since: float) -> None:
        super().__init__(folder, worktree, since)
        self._continued: set[Path] = set()
        """The files that have been read up to a record from this window."""
        self._totals_before: dict[float, Usage] = {}
        """By the time at which Claude Code began to count. A resumed session keeps that time."""
        self._totals_after: dict[float, Usage] = {}

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        record = msgspec.json.decode(line, type=_Record)
        self._locate(file, record.cwd)
        if file.is_elsewhere:
            return
        if record.type == "cost-state":
            self._read_totals(record, file)
        elif record.timestamp and self._is_recent(record.timestamp):
            self._continued.add(file.path)
            if record.message and record.message.usage:
                self._count(record.message.id, record.timestamp, record.message.usage.total)

    def _read_totals(self, record: _Record, file: SessionFile) -> None:
        tokens = sum(model.total for model in record.model_usage.values())
        totals = self._totals_after if file.path in self._continued else self._totals_before
        if tokens >= totals.get(record.start_time, Usage()).tokens:
            totals[record.start_time] = Usage(tokens, record.cost)

    def _total(self) -> Usage:
        tokens, cost = 0, 0.0
        for start, after in self._totals_after.items():
            before = self._totals_before.get(start, Usage())
            tokens += max(after.tokens - before.tokens, 0)
            cost += max((after.cost or 0) - (before.cost or 0), 0)
        messages = super()._total()
        return Usage(max(tokens, messages.tokens), cost or None, messages.measured or tokens > 0)
