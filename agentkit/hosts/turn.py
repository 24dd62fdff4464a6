"""One launch of a worker: starting it, following its output, and learning how it ended."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core.escapes import plain
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import duration
from agentkit.files import private_folder, write_atomically
from agentkit.hosts.invocation import Invocation
from agentkit.procs.log import LogReader, LogWriter
from agentkit.procs.watch import Watch
from agentkit.providers.base import Ending, Transcript

SHOWN = "shown"
"""The log that people see. It is masked as it is written, while the run's secrets are known."""
_PART_CHARACTERS = 32 * 1024


class TurnPaths(NamedTuple):
    """The files and folders that a turn's command is built from."""

    prompt: Path
    provider_folder: Path
    """Where the provider may keep files of its own. It becomes `Launch.folder`."""
    hook_folder: Path
    """Where the drain hook keeps its state."""
    dispatch_folder: Path
    """Where a resident ACP agent keeps its state, across turns."""


class Turn:
    def __init__(self, dispatch_folder: Path, number: int) -> None:
        self.folder = dispatch_folder / f"turn-{number}"
        self.prompt = dispatch_folder / f"prompt.{number}.md"
        self.hook_folder = dispatch_folder / f"hook.{number}"
        self.paths = TurnPaths(self.prompt, self.folder, self.hook_folder, dispatch_folder)
        self.watch = Watch(self.folder)

    def write_prompt(self, text: str) -> None:
        private_folder(self.prompt.parent)
        write_atomically(self.prompt, text.encode(errors="replace"))

    def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float, lease: int
    ) -> None:
        Invocation("worker", argv, cwd, env, self.prompt, timeout, (lease,)).start(self.watch)

    def follow(self, transcript: Transcript, masker: Masker, patience: float) -> Iterator[None]:
        """Feed all output to the transcript. Yields after each part, and after `patience` seconds.

        It reads from the start, so a supervisor that adopts a turn misses nothing.
        """
        reader, shown, stream = (
            LogReader(self.folder),
            LogWriter(self.folder, SHOWN),
            masker.stream(),
        )
        try:
            while True:
                alive = self.watch.alive()
                for text in _said(transcript, reader.read(final=not alive)):
                    shown.write(plain(stream.feed(text)).encode(errors="replace"))
                if not alive:
                    break
                yield
                self.watch.wait(patience)
            shown.write(plain(stream.flush()).encode(errors="replace"))
        finally:
            shown.close()
        if self.watch.exit() is None:
            self.watch.sweep()

    def ending(self, transcript: Transcript, timeout: float) -> Ending | None:
        """None if the turn was cut short from outside: nothing can be said of it."""
        end = self.watch.exit()
        if end is not None and end.cause == "exited":
            return transcript.finish(end.code)
        if transcript.fatal:
            return Ending("", transcript.fatal)
        if end is None or end.cause == "stopped":
            return None
        if end.cause == "timeout":
            message = f"the worker ran past the time limit of {duration(timeout)}"
            return Ending("", Failure(FailureClass.TIMEOUT, message))
        return Ending("", Failure(FailureClass.SPAWN, f"the worker could not start: {end.error}"))


def _said(transcript: Transcript, lines: Iterable[bytes]) -> Iterator[str]:
    """What there is to show, many lines at a time: the masker is far quicker so."""
    part = ""
    for line in lines:
        if (text := transcript.feed(line.decode(errors="replace").rstrip("\r\n"))) is not None:
            part += text + "\n"
        if len(part) >= _PART_CHARACTERS:
            yield part
            part = ""
    if part:
        yield part
