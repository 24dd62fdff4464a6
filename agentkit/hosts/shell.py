"""Running a check, a hook or `setup` under a watcher, so that it leaves no process behind."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import AgentkitError
from agentkit.core.escapes import strip_controls
from agentkit.core.sandbox import denials
from agentkit.core.secrets.masker import Masker
from agentkit.core.units import format_duration
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.hosts.stopping import StopSignal
from agentkit.procs import log
from agentkit.procs.records import DISK_FULL
from agentkit.procs.watch import Watch

_READ_BYTES = 256 * 1024
_KEPT_CHARACTERS = 8000


class CommandResult(NamedTuple):
    """The result of a command."""

    code: int
    how: str
    """How it ended, for a message, such as "exited with 2"."""
    output: str
    """The end of its output, masked."""
    seconds: float


class Shell(NamedTuple):
    """The folder, environment and time limit that several commands share."""

    folder: Path
    """The parent of each command's log folder."""
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    masker: Masker
    stop: StopSignal
    sandbox: Sandbox | None
    """None only for the user's own commands, which run none of a worker's code."""
    leases: tuple[int, ...] = ()

    def script(self, kind: str, command: str) -> CommandResult:
        """Run a line of shell, and wait for its result."""
        return self.run(kind, ["sh", "-c", command])

    def run(self, kind: str, argv: Sequence[str], stdin: Path | None = None) -> CommandResult:
        """Run a program, and wait for its result. `kind` names the folder of its log."""
        confinement = None
        if self.sandbox is not None:
            confinement = self.sandbox.for_command(is_setup=kind == "setup")
        return self.run_confined(kind, argv, stdin, confinement)

    def run_confined(
        self, kind: str, argv: Sequence[str], stdin: Path | None, confinement: Confinement | None
    ) -> CommandResult:
        """Like `run`, with another confinement than that of a check."""
        invocation = Invocation(
            argv, self.cwd, self.env, stdin, self.timeout, self.leases, confinement
        )
        return self.outcome(kind, self.start_and_wait(kind, invocation.start))

    def start_and_wait(self, kind: str, start: Callable[[Watch], None]) -> Watch:
        """Call `start` with a watch on a new folder, and wait until the command has ended."""
        self.stop.check()
        names = (self.folder / f"{kind}-{number}" for number in count(1))
        watch = Watch(next(name for name in names if not name.exists()))
        start(watch)
        with self.stop.on_stop(watch.stop):
            wait_for(watch)
        self.stop.check()
        return watch

    def outcome(self, kind: str, watch: Watch) -> CommandResult:
        """Return the result of a command that has ended. Raise if it says nothing of the work."""
        # Masked before it is cut, or the cut could leave half of a secret unrecognised.
        text = log.tail(watch.folder, _READ_BYTES).decode(errors="replace")
        text = strip_controls(self.masker.mask(text))
        output = text[-_KEPT_CHARACTERS:].strip()
        end = watch.exit()
        if end and end.code and len(text) > _KEPT_CHARACTERS:
            output = _with_earlier_denials(text, output)
        if end is None or end.cause == "stopped":
            raise AgentkitError(
                "watcher-killed", f"the process that monitors the {kind} command was killed"
            )
        if end.error == DISK_FULL:
            raise AgentkitError("disk-full", "the disk is full", "free some space")
        if end.cause == "exited":
            return CommandResult(end.code, f"exited with {end.code}", output, end.seconds)
        if end.cause == "timeout":
            how = f"ran past the time limit of {format_duration(self.timeout)}"
        else:
            how = f"could not start ({end.error})"
        return CommandResult(end.code or -1, how, output, end.seconds)


def _with_earlier_denials(text: str, end: str) -> str:
    """Return the end of a command's output, after any denial that only the rest of it shows."""
    earlier = "" if denials.excerpt(end) else denials.excerpt(text)
    if not earlier:
        return end
    earlier += "[...]\n"
    return earlier + end[len(earlier) :]


def wait_for(watch: Watch) -> None:
    """Wait until the watcher and every process that it watched are gone."""
    while watch.alive():
        watch.wait(60)
    if watch.exit() is None:
        watch.stop_leftovers()


def stop_leftovers(folder: Path) -> None:
    """Stop the commands that an earlier supervisor left running in a dispatch's folder."""
    for child in folder.glob("*-*"):
        watch = Watch(child)
        if child.is_dir() and watch.started and watch.exit() is None:
            watch.stop()
            wait_for(watch)
