"""One launch of a worker: its files, its output, and how it ended."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import format_duration
from agentkit.files import private_folder, write_atomically
from agentkit.procs.log import LogReader, LogWriter
from agentkit.procs.watch import Watch
from agentkit.providers.base import Transcript, TurnEnding
from agentkit.providers.output.events import EventTranscript

SHOWN_LOG = "shown"
"""The name of the log that users see. It is masked on writing, while the secrets are known."""
PROVIDER_FILES = "files"
"""The part of a turn's folder that its worker may write. The watcher's records are outside it."""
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
    """A numbered turn of a dispatch. All of its state is in the dispatch's folder."""

    def __init__(self, dispatch_folder: Path, number: int) -> None:
        self.folder = dispatch_folder / f"turn-{number}"
        self.prompt = dispatch_folder / f"prompt.{number}.md"
        self.hook_folder = dispatch_folder / f"hook.{number}"
        self.paths = TurnPaths(
            self.prompt, self.folder / PROVIDER_FILES, self.hook_folder, dispatch_folder
        )
        self.watch = Watch(self.folder)
        self._ended_after_result = self.folder / "ended-after-result"

    def write_prompt(self, text: str) -> None:
        private_folder(self.prompt.parent)
        write_atomically(self.prompt, text.encode(errors="replace"))

    def follow(
        self, transcript: Transcript, masker: Masker, max_wait: Callable[[], float]
    ) -> Iterator[None]:
        """Feed the worker's output to `transcript` until the worker ends.

        Yields after each batch of output, and after `max_wait()` seconds without any. It reads
        from the start of the log, so a supervisor that adopts a turn misses nothing.
        """
        reader = LogReader(self.folder)
        shown = LogWriter(self.folder, SHOWN_LOG)
        stream = masker.stream()
        try:
            while True:
                alive = self.watch.alive()
                for text in _shown_text(transcript, reader.read(final=not alive)):
                    shown.write(strip_controls(stream.feed(text)).encode(errors="replace"))
                if not alive:
                    break
                yield
                self.watch.wait(max_wait())
            shown.write(strip_controls(stream.flush()).encode(errors="replace"))
        finally:
            shown.close()
        if self.watch.exit() is None:
            self.watch.stop_leftovers()

    def end_after_result(self) -> None:
        """Stop a CLI that stays after its result. `watch.stop` alone would be an interruption."""
        with suppress(OSError):  # on a full disk, the turn is taken again
            self._ended_after_result.touch(0o600)
        self.watch.stop()

    def ending(self, transcript: Transcript, timeout: float) -> TurnEnding | None:
        """Return how the turn ended, or None if it was stopped from outside."""
        end = self.watch.exit()
        if end is not None and end.cause == "exited":
            return transcript.finish(end.code)
        was_left_over = self._ended_after_result.exists() or (end and end.cause == "timeout")
        if was_left_over and isinstance(transcript, EventTranscript) and transcript.has_result:
            return transcript.finish_lingering()
        if transcript.fatal:
            return TurnEnding("", transcript.fatal)
        if end is None or end.cause == "stopped":
            return None
        if end.cause == "timeout":
            message = f"the worker ran past the time limit of {format_duration(timeout)}"
            return TurnEnding("", Failure(FailureClass.TIMEOUT, message))
        return TurnEnding(
            "", Failure(FailureClass.SPAWN, f"the worker could not start: {end.error}")
        )


def _shown_text(transcript: Transcript, lines: Iterable[bytes]) -> Iterator[str]:
    """Feed lines to `transcript`, and yield the text to show.

    The text comes in large parts, which the masker handles much faster than single lines.
    """
    part = ""
    for line in lines:
        text = transcript.feed(line.decode(errors="replace").rstrip("\r\n"))
        if text is not None:
            part += text + "\n"
        if len(part) >= _PART_CHARACTERS:
            yield part
            part = ""
    if part:
        yield part
