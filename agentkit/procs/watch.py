"""Run a command under a watcher, and follow it from the supervisor's side."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple, cast

from agentkit.core.errors import AgentkitError
from agentkit.files import locked, private_folder
from agentkit.procs import launcher, tree
from agentkit.procs.identity import Process, identify
from agentkit.procs.lifeline import Bell, Lifeline
from agentkit.procs.records import (
    COMMAND,
    EXIT,
    LOG,
    MARKER,
    KernelRules,
    WatchSpec,
    folder_identity,
    read_record,
)
from agentkit.procs.segments import segment_numbers, segment_path

Cause = Literal["exited", "timeout", "stopped", "spawn-failed"]

_THROTTLE_SECONDS = 0.05
_SWEEP_ROUNDS = 5


class Exit(NamedTuple):
    """How a watched command ended."""

    code: int
    """The command's exit code, or minus the signal that ended it."""
    cause: Cause
    error: str | None
    seconds: float


class _Progress(NamedTuple):
    segment: int
    size: int
    time: float


class Watch:
    """One command and its watcher. All state is in `folder`, so any process can take over."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._lifeline = Lifeline(self.folder / "lifeline")
        self._stop_bell = Bell(self.folder / "stop-bell")
        self._output_bell = Bell(self.folder / "output-bell")
        self._last_seen: _Progress | None = None
        self._throttled_until = 0.0
        self._silent_since: tuple[_Progress | None, float] | None = None

    def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdin: Path | None,
        timeout: float,
        pass_fds: Iterable[int] = (),
        rules: KernelRules | None = None,
        stop_signal: int = signal.SIGTERM,
    ) -> None:
        """Run a command under a new watcher, and replace the files of any earlier one.

        The watcher, not the command, keeps `pass_fds` open until the command has ended. `rules`
        confine the command, and not the watcher. `stop_signal` asks the command itself to stop.
        """
        private_folder(self.folder).chmod(0o700)
        marked_env = {**env, MARKER: str(self.folder)}
        with locked(self.folder / "lock"), ExitStack() as held:
            self._clear_previous_run()
            # The bells come first, so that whoever finds the watcher alive can also stop it.
            stop_bell = held.enter_context(self._stop_bell.listen())
            output_bell = held.enter_context(self._output_bell.listen())
            lifeline = self._lifeline.hold()
            held.callback(os.close, lifeline)
            spec = WatchSpec(
                folder=bytes(self.folder),
                argv=[os.fsencode(word) for word in argv],
                cwd=bytes(cwd.absolute()),
                env={os.fsencode(name): os.fsencode(value) for name, value in marked_env.items()},
                stdin=os.fsencode(stdin.absolute() if stdin else os.devnull),
                timeout=float(timeout),
                stop_signal=int(stop_signal),
                rules=rules,
                lifeline=lifeline,
                stop_bell=stop_bell.fileno(),
                output_bell=output_bell.fileno(),
                kept=list(set(pass_fds)),
            )
            try:
                launcher.launch(spec)
            except launcher.LaunchFailed as problem:
                self.stop()
                raise AgentkitError(
                    "watcher-not-detached",
                    f"could not start a background process for {self.folder}: {problem}",
                    f"check that the disk has room and that {sys.executable} runs",
                ) from None

    @property
    def started(self) -> bool:
        """Whether a command is running or has run. If not, `start` cannot run it a second time."""
        return self.alive() or any((self.folder / name).exists() for name in (COMMAND, EXIT))

    @property
    def pid(self) -> int | None:
        record = read_record(self.folder / COMMAND, 3)
        return int(record[0]) if record else None

    @property
    def last_output(self) -> float | None:
        """When the command last printed anything, in seconds since the epoch."""
        progress = self._progress()
        return progress.time if progress else None

    def silence(self) -> float:
        """Return the seconds since a call of this method first found the output as it is now.

        Time in which the machine slept does not count, and setting the clock has no effect.
        """
        progress, now = self._progress(), time.monotonic()
        if self._silent_since is None or self._silent_since[0] != progress:
            self._silent_since = (progress, now)
        return now - self._silent_since[1]

    def alive(self) -> bool:
        return self._lifeline.alive()

    def wait(self, timeout: float) -> None:
        """Wait for new output or for the watcher's end, for at most `timeout` seconds.

        Output wakes the caller at most 20 times a second, and the end wakes it at once. Only one
        caller should wait at a time: a second one could miss output, though never the end.
        """
        now = time.monotonic()
        deadline = now + timeout
        with self._lifeline.observe() as end:
            if end is None or end.wait(min(self._throttled_until, deadline) - now):
                return
            with self._output_bell.listen() as bell:
                progress = self._progress()
                while progress == self._last_seen:
                    left = deadline - time.monotonic()
                    if left <= 0 or end.wait(left, bell.fileno()):
                        return
                    bell.wait(0)
                    progress = self._progress()
        self._last_seen = progress
        self._throttled_until = time.monotonic() + _THROTTLE_SECONDS

    def stop(self) -> None:
        """Ask the watcher to stop the command. This sends no signal, so a reused pid is safe."""
        self._stop_bell.ring()

    def exit(self) -> Exit | None:
        """Return how the command ended. None while it runs, or if its watcher was killed."""
        record = read_record(self.folder / EXIT, 4)
        if record is None:
            return None
        code, cause, error, seconds = record
        return Exit(int(code), cast(Cause, cause), error or None, float(seconds))

    def stop_leftovers(self) -> None:
        """Stop the processes that a dead watcher left running. Do nothing while it is alive."""
        for _ in range(_SWEEP_ROUNDS):
            if self.alive():
                return
            left = self.processes()
            if not left:
                return
            tree.stop(left)

    def processes(self) -> list[Process]:
        """Return the command's process and those that it started, as far as they are alive."""
        found = tree.marked(MARKER, str(self.folder))
        command = self._recorded_command()
        if command is None:
            return found
        if identify(command.pid) == command:
            found.append(command)
        return tree.with_group(command.pid, found)

    def _recorded_command(self) -> Process | None:
        """Return the command's process, unless its record was copied here from another folder."""
        record = read_record(self.folder / COMMAND, 3)
        if record is None or record[2] != folder_identity(self.folder):
            return None
        return Process(int(record[0]), record[1])

    def _clear_previous_run(self) -> None:
        if self.alive():
            raise AgentkitError(
                "watcher-running", f"a command is still running for {self.folder}", "stop it first"
            )
        if self.started and self.exit() is None:
            self.stop_leftovers()
        for name in (EXIT, COMMAND):
            (self.folder / name).unlink(missing_ok=True)

    def _progress(self) -> _Progress | None:
        for number in reversed(segment_numbers(self.folder, LOG)):
            try:
                status = os.stat(segment_path(self.folder, LOG, number))
            except FileNotFoundError:
                continue
            return _Progress(number, status.st_size, status.st_mtime)
        return None
