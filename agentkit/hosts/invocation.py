"""A command that is ready to run. Every worker, check, setup, hook and notifier starts here."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.procs.watch import Watch


class Invocation(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdin: Path | None
    timeout: float
    """In seconds."""
    leases: tuple[int, ...]
    """File descriptors that the watcher keeps open until the command has ended."""
    confinement: Confinement | None
    """None runs the command with all of the user's rights."""
    stop_signal: int = signal.SIGTERM

    def start(self, watch: Watch) -> None:
        """Start the command under a new watcher, and return without waiting for its end."""
        argv, env, rules = self.argv, self.env, None
        if self.confinement:
            argv = self.confinement.command(argv)
            env = {**env, **self.confinement.variables}
            rules = self.confinement.kernel_rules()
        watch.start(
            argv,
            cwd=self.cwd,
            env=env,
            stdin=self.stdin,
            timeout=self.timeout,
            pass_fds=self.leases,
            rules=rules,
            stop_signal=self.stop_signal,
        )

    def through(self, relay: Sequence[str]) -> "Invocation":
        """Return an invocation of `relay`, which takes this command as its last arguments.

        The relay runs under this command's confinement.
        """
        return self._replace(argv=[*relay, *self.argv])
