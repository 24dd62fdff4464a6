"""A command that is ready to run. Every worker, check, setup, hook and notifier starts here."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from agentkit.procs.watch import Watch

Role = Literal["worker", "check", "setup", "hook", "notify", "relay"]
"""Whose code a command runs. A relay is agentkit's own program between a watcher and a worker."""


class Invocation(NamedTuple):
    role: Role
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdin: Path | None
    timeout: float
    """In seconds."""
    leases: tuple[int, ...]
    """File descriptors that the watcher keeps open until the command has ended."""

    def start(self, watch: Watch) -> None:
        """Start the command under a new watcher, and return without waiting for its end."""
        watch.start(
            self.argv,
            cwd=self.cwd,
            env=self.env,
            stdin=self.stdin,
            timeout=self.timeout,
            pass_fds=self.leases,
        )

    def through(self, relay: Sequence[str]) -> "Invocation":
        """Return an invocation of `relay`, which takes this command as its last arguments."""
        return self._replace(role="relay", argv=[*relay, *self.argv])
