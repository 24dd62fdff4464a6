"""The usage in Grok's sessions. It records a prompt's usage when it has finished answering."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from agentkit.providers.config_files import read_config
from agentkit.providers.sessions.base import SessionFile, SessionLog

_TICKS_PER_DOLLAR = 1e10
_MAX_PATH_BYTES = 4096


class _Summary(Struct):
    session_kind: str | None = None


class _Tokens(Struct, rename="camel"):
    input_tokens: int = 0
    cached_read_tokens: int = 0
    output_tokens: int = 0
    cost_usd_ticks: int | None = None


class _Update(Struct):
    prompt_id: str
    usage: _Tokens


class _Meta(Struct, rename="camel"):
    agent_timestamp_ms: int


class _Params(Struct, rename={"meta": "_meta"}):
    update: _Update
    meta: _Meta


class _Record(Struct):
    params: _Params


class GrokLog(SessionLog):
    pattern = "*/updates.jsonl"

    def _paths(self) -> Iterator[Path]:
        """Yield the worktree's sessions, except subagents: a parent's usage includes theirs."""
        for group in self._folder.glob("sessions/*"):
            if self._is_worktree(_folder_of(group)):
                yield from (path for path in group.glob(self.pattern) if not _is_subagent(path))

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        params = msgspec.json.decode(line, type=_Record).params
        usage = params.update.usage
        time = datetime.fromtimestamp(params.meta.agent_timestamp_ms / 1000, UTC)
        tokens = usage.input_tokens - usage.cached_read_tokens + usage.output_tokens
        cost = (usage.cost_usd_ticks or 0) / _TICKS_PER_DOLLAR
        self._count(params.update.prompt_id, time, tokens, cost)


def _folder_of(group: Path) -> str:
    """Return the folder that a group of sessions ran in. A long path is kept in a file."""
    if not (group / ".cwd").is_file():
        return os.path.join("/", unquote(group.name))
    with (group / ".cwd").open("rb") as file:
        return os.fsdecode(file.read(_MAX_PATH_BYTES)).rstrip("\n")


def _is_subagent(updates: Path) -> bool:
    kind = read_config(updates.with_name("summary.json"), _Summary).session_kind
    return (kind or "").startswith("subagent")
