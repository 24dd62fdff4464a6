"""Where a window's usage is recorded."""

import time
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from agentkit.hosts.sandbox.locations import with_home
from agentkit.providers.base import Provider
from agentkit.providers.sessions import SESSION_LOGS
from agentkit.providers.sessions.base import SessionLog


class UsageSource(Struct, frozen=True):
    """Saved when a window opens, because a run that adopts it may have another environment."""

    provider: str
    folder: str
    worktree: str
    since: float

    def log(self) -> SessionLog:
        return SESSION_LOGS[self.provider](Path(self.folder), Path(self.worktree), self.since)


def usage_source(
    provider: Provider, worktree: Path, hook_state: Path, env: Mapping[str, str]
) -> UsageSource | None:
    """Return the source for a window that opens now. None for a provider from the settings."""
    home = provider.home(with_home(env))
    if home is None or provider.tested_version is None or provider.name not in SESSION_LOGS:
        return None
    folder = worktree / SESSION_LOGS[provider.name].folder(home, hook_state, env)
    return UsageSource(provider.name, str(folder), str(worktree.resolve()), time.time())
