"""An ACP agent that stays up between the turns of one dispatch, under a watcher of its own."""

import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from agentkit.core.units import NO_TIME_LIMIT
from agentkit.files import locked, private_folder, write_atomically
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.shell import wait_for
from agentkit.procs.watch import Watch
from agentkit.providers.acp import client
from agentkit.providers.acp.agent import Acp
from agentkit.providers.base import Launch

"""Each turn has its own, and the bridge leaves when it idles."""


class Resident:
    """All its state is in files, so that any process can find it, use it or end it."""

    def __init__(self, dispatch_folder: Path) -> None:
        self.folder = dispatch_folder / "agent"
        self.watch = Watch(self.folder)
        self._fit = self.folder / "fit"

    @property
    def is_recorded(self) -> bool:
        """From before its start until `forget`."""
        return self._fit.exists()

    def ensure(
        self,
        provider: Acp,
        launch: Launch,
        cwd: Path,
        env: Mapping[str, str],
        *,
        idle: float,
        lease: int,
    ) -> bool:
        """Start the agent, unless one that fits is up or starting. Says whether one was."""
        terms, context = _terms(provider, launch, cwd, env), _context(provider, cwd)
        with locked(private_folder(self.folder) / "starting"):
            known = self._fit.read_text().split() if self.is_recorded else []
            # Once there is a session, the agent knows of changes to those files: it made them.
            fits = terms in known and (launch.session is not None or context in known)
            if fits and self.watch.alive() and not (self.folder / client.FAREWELL).exists():
                return True
            self.end()
            for name in (client.SOCKET, client.FAREWELL):
                (self.folder / name).unlink(missing_ok=True)
            write_atomically(self._fit, f"{terms} {context}".encode())
            argv = provider.argv(launch, f"--listen={self.folder}", f"--idle={idle}")
            Invocation("worker", argv, cwd, env, None, NO_TIME_LIMIT, (lease,)).start(self.watch)
        return False

    def turn(self, session: str | None, rules: Path) -> list[str]:
        """The command for one turn. It waits for the handshake, and shares its error."""
        program = [sys.executable, "-I", "-S", client.__file__]
        return [*program, str(self.folder), session or "", str(rules)]

    def end(self) -> None:
        """Return once the agent and all that it started are gone."""
        if self.watch.started:
            self.watch.stop()
            wait_for(self.watch)

    def forget(self) -> None:
        self._fit.unlink(missing_ok=True)


def _terms(provider: Acp, launch: Launch, cwd: Path, env: Mapping[str, str]) -> str:
    """A slot that was built anew has another inode, and the agent is still in the old one."""
    names = {*provider.credentials(env), provider.home_variable or "HOME", "AGENTKIT_ATTEMPT"}
    variables = [(name, env.get(name)) for name in sorted(names)]
    return _digest(provider.argv(replace(launch, session=None)), variables, cwd, cwd.stat().st_ino)


def _context(provider: Acp, cwd: Path) -> str:
    files = (cwd / name for name in provider.read_at_start)
    return _digest(
        *((f.name, f.read_bytes()) for f in files if f.is_file() and os.access(f, os.R_OK))
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
