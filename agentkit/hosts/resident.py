"""An ACP agent that keeps running between the turns of one dispatch, under its own watcher."""

import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from agentkit.core.units import NO_TIME_LIMIT
from agentkit.files import locked, private_folder, write_atomically
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.shell import wait_for
from agentkit.procs.watch import Watch
from agentkit.providers.acp import client
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Launch


class Resident:
    """A dispatch's agent. Its state is in files, so any process can find, use or stop it."""

    def __init__(self, dispatch_folder: Path) -> None:
        self.folder = dispatch_folder / "agent"
        self.watch = Watch(self.folder)
        self.writable_folder = self.folder / client.BRIDGE_FILES
        self._fingerprints = self.folder / "fit"

    @property
    def is_recorded(self) -> bool:
        """Whether an agent was started, or was about to be, since the last `forget`."""
        return self._fingerprints.exists()

    def ensure(
        self,
        provider: AcpProvider,
        launch: Launch,
        cwd: Path,
        env: Mapping[str, str],
        *,
        idle: float,
        lease: int,
        confinement: Confinement | None,
    ) -> bool:
        """Start the agent, unless a matching one is running. Return whether one was running.

        The agent has no time limit. Each turn has its own, and the agent exits after `idle`
        seconds without a turn.
        """
        of_launch = _digest(_launch_fingerprint(provider, launch, cwd, env), _rules(confinement))
        of_files = _files_fingerprint(provider, cwd)
        with locked(private_folder(self.folder) / "starting"):
            recorded = self._fingerprints.read_text().split() if self.is_recorded else []
            # Once there is a session, the agent knows of changes to those files: it made them.
            knows_files = launch.session is not None or of_files in recorded
            if of_launch in recorded and knows_files and self._takes_turns():
                return True
            self.stop()
            private_folder(self.writable_folder)
            for name in (client.SOCKET, client.LAST_EVENT_FILE):
                (self.folder / name).unlink(missing_ok=True)
            write_atomically(self._fingerprints, f"{of_launch} {of_files}".encode())
            argv = provider.argv(launch, f"--listen={self.folder}", f"--idle={idle}")
            Invocation(argv, cwd, env, None, NO_TIME_LIMIT, (lease,), confinement).start(self.watch)
        return False

    def relay_command(self, session: str | None, rules: Path) -> list[str]:
        """Return the command that relays one turn to the agent.

        The command waits for the agent's handshake, and reports the error if that fails.
        """
        program = [sys.executable, "-I", "-S", client.__file__]
        return [*program, str(self.folder), session or "", str(rules)]

    def stop(self) -> None:
        """Stop the agent, and wait until it and all of its child processes are gone."""
        if self.watch.started:
            self.watch.stop()
            wait_for(self.watch)

    def forget(self) -> None:
        self._fingerprints.unlink(missing_ok=True)

    def _takes_turns(self) -> bool:
        """Whether the agent is running and has not announced that it is exiting."""
        return self.watch.alive() and not (self.folder / client.LAST_EVENT_FILE).exists()


def stop_and_clean_up(dispatch_folder: Path) -> None:
    """Stop a dispatch's agent, if it has one, and delete the temporary folder kept for it."""
    Resident(dispatch_folder).stop()
    temp_folder.remove(dispatch_folder)


def _launch_fingerprint(
    provider: AcpProvider, launch: Launch, cwd: Path, env: Mapping[str, str]
) -> str:
    """Return a digest of the agent's command, account and folder.

    The inode is included because an agent would stay in the old folder of a rebuilt slot.
    """
    names = {*provider.credentials(env), provider.home_variable or "HOME", "AGENTKIT_ATTEMPT"}
    variables = [(name, env.get(name)) for name in sorted(names)]
    return _digest(provider.argv(replace(launch, session=None)), variables, cwd, cwd.stat().st_ino)


def _rules(confinement: Confinement | None) -> object:
    """Return what the agent may write and read. A rule is lost if its folder is created again."""
    if confinement is None:
        return None
    policy = confinement.policy
    inodes = {path: os.stat(path).st_ino for path in policy.writable if os.path.exists(path)}
    return inodes, policy.hidden


def _files_fingerprint(provider: AcpProvider, cwd: Path) -> str:
    """Return a digest of the project's files that the agent reads only at its start."""
    files = [cwd / name for name in provider.read_at_start]
    readable = [file for file in files if file.is_file() and os.access(file, os.R_OK)]
    return _digest(*((file.name, file.read_bytes()) for file in readable))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
