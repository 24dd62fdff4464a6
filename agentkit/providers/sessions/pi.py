"""The usage in Pi's sessions."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct, field

from agentkit.providers.config_files import read_config
from agentkit.providers.output.pi import Tokens
from agentkit.providers.own_files import user_home
from agentkit.providers.sessions.base import SessionFile, SessionLog


class _Settings(Struct, rename="camel"):
    session_dir: str = ""


class _Message(Struct):
    usage: Tokens | None = None


class _Record(Struct):
    id: str
    timestamp: datetime
    cwd: str | None = None
    message: _Message = field(default_factory=_Message)
    usage: Tokens | None = None
    """Set for a compaction."""


class PiLog(SessionLog):
    pattern = "**/*.jsonl"

    @staticmethod
    def folder(home: Path, hook_state: Path, env: Mapping[str, str]) -> Path:
        settings = read_config(home / "settings.json", _Settings)
        moved = env.get("PI_CODING_AGENT_SESSION_DIR") or settings.session_dir
        if moved.startswith("~/"):
            return user_home(env) / moved.removeprefix("~/")
        return Path(moved or home / "sessions")

    def _read_record(self, line: bytes, file: SessionFile) -> None:
        record = msgspec.json.decode(line, type=_Record)
        self._locate(file, record.cwd)
        usage = record.message.usage or record.usage
        if usage:
            self._count(record.id, record.timestamp, usage.total, usage.cost.total)
