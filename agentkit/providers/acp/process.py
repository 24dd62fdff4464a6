"""An ACP agent's process: its messages, everything else that it prints, and its exit."""

import asyncio
from collections.abc import Callable

from agentkit.providers.acp.wire import Emit, Event
from agentkit.providers.text import Tail

EXIT_SECONDS = 1.0
"""How long to wait for what follows an exit at once, such as the end of the output."""
_READ_BYTES = 1 << 16


class AgentProcess:
    """Reads an agent's output. Each line that is not an ACP message becomes a `stderr` event."""

    def __init__(self, process: asyncio.subprocess.Process, emit: Emit) -> None:
        assert process.stdout is not None
        assert process.stderr is not None
        self.messages = asyncio.StreamReader()
        self.last_lines = Tail(4000)
        self._process = process
        self._emit = emit
        self._readers = (
            asyncio.create_task(_read_lines(process.stdout, self._on_stdout)),
            asyncio.create_task(_read_lines(process.stderr, self._on_diagnostic)),
        )
        self._readers[0].add_done_callback(lambda _: self.messages.feed_eof())
        self.exited = asyncio.create_task(self._wait_for_exit())

    async def death_event(self) -> Event:
        """Return the `died` event, with the last lines that the agent printed."""
        await asyncio.wait((self.exited, *self._readers), timeout=EXIT_SECONDS)
        for reader in self._readers:
            reader.cancel()
        await asyncio.wait(self._readers)
        return Event("died", str(self.last_lines), self._process.returncode or 0)

    def _on_stdout(self, line: bytes) -> None:
        if line.lstrip().startswith(b"{"):
            self.messages.feed_data(line + b"\n")
        else:
            self._on_diagnostic(line)

    def _on_diagnostic(self, line: bytes) -> None:
        if text := line.decode(errors="replace").rstrip():
            self.last_lines.add(text)
            self._emit(Event("stderr", text))

    async def _wait_for_exit(self) -> None:
        """Wait until the agent exits.

        `Process.wait` alone also waits for the pipes, which one of the agent's tools may hold open.
        """
        exit_and_pipes = asyncio.create_task(self._process.wait())
        while self._process.returncode is None:
            await asyncio.wait((exit_and_pipes,), timeout=EXIT_SECONDS)


async def _read_lines(stream: asyncio.StreamReader, on_line: Callable[[bytes], None]) -> None:
    """Pass on each line. An unfinished last line is passed on too, even if this is cancelled."""
    unfinished = bytearray()
    try:
        while data := await stream.read(_READ_BYTES):
            *ends, rest = data.split(b"\n")
            for end in ends:
                on_line(bytes(unfinished) + end)
                unfinished.clear()
            unfinished += rest
    finally:
        on_line(bytes(unfinished))
