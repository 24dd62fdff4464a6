"""The bridge program, which starts an ACP agent and runs its turns one at a time.

With `--listen`, the bridge keeps running and callers queue at its socket. Without it, the bridge
runs one turn with the prompt on stdin.
"""

import argparse
import asyncio
import re
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from agentkit.files import write_atomically
from agentkit.procs.special_files import listening
from agentkit.providers.acp.client import LAST_EVENT_FILE, SOCKET
from agentkit.providers.acp.wire import AgentEnded, Event, Request

if TYPE_CHECKING:
    from agentkit.providers.acp.conversation import Conversation

_MAX_LINE_BYTES = 64 << 20
_MIN_IDLE_SECONDS = 1.0
_MAX_RESTARTS = 2


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("--model", "--effort", "--session", "--start-race"):
        parser.add_argument(name)
    parser.add_argument("--read-only", action="store_true")
    parser.add_argument("--prefer-key", action="store_true")
    parser.add_argument("--listen", type=Path)
    parser.add_argument("--idle", type=float, default=0)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    if options.listen:
        asyncio.run(_listen(options))
    else:
        asyncio.run(_run_one_turn(options))


async def _run_one_turn(options: argparse.Namespace) -> None:
    request = Request(sys.stdin.buffer.read().decode(errors="replace"), options.session)
    stopped = asyncio.Event()
    try:
        conversation = await _start_agent(options)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
        await conversation.turn(request, _print, asyncio.create_task(stopped.wait()))
    except AgentEnded as ended:
        sys.stdout.buffer.write(ended.lines())


def _print(event: Event) -> None:
    sys.stdout.buffer.write(event.line())
    sys.stdout.buffer.flush()


async def _listen(options: argparse.Namespace) -> None:
    """Serve callers until the agent dies or is idle too long. The watcher then stops the agent."""
    last_lines = Event("gone").line()
    with socket.socket(socket.AF_UNIX) as listener, listening(listener, options.listen / SOCKET):
        listener.setblocking(False)
        try:
            conversation = await _start_agent(options)
            print("ready", flush=True)
            while connection := await _next_caller(listener, conversation, options.idle):
                await _serve(connection, conversation)
        except AgentEnded as ended:
            last_lines = ended.lines()
        write_atomically(options.listen / LAST_EVENT_FILE, last_lines)


async def _start_agent(options: argparse.Namespace) -> "Conversation":
    """Start the agent, and retry if it died of a race with another agent's start.

    A retry is safe, because the agent has had no prompt yet.
    """
    for _ in range(_MAX_RESTARTS if options.start_race else 0):
        try:
            return await _try_start_agent(options)
        except AgentEnded as ended:
            if ended.event.kind != "died" or not re.search(options.start_race, ended.event.text):
                raise
    return await _try_start_agent(options)


async def _try_start_agent(options: argparse.Namespace) -> "Conversation":
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *options.command, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise AgentEnded(Event("unstarted", f"{options.command[0]}: {error.strerror}")) from error
    # This import is slow, so it runs while the agent loads.
    from agentkit.providers.acp.conversation import Conversation

    conversation = Conversation(
        process,
        options.model,
        options.effort,
        read_only=options.read_only,
        prefers_key=options.prefer_key,
    )
    await conversation.handshake(options.session)
    return conversation


async def _next_caller(
    listener: socket.socket, conversation: "Conversation", idle: float
) -> socket.socket | None:
    """Wait for a connection. Return None if the agent dies or `idle` seconds pass first."""
    caller = asyncio.create_task(asyncio.get_running_loop().sock_accept(listener))
    await asyncio.wait(
        (caller, conversation.death),
        timeout=max(idle, _MIN_IDLE_SECONDS),
        return_when=asyncio.FIRST_COMPLETED,
    )
    has_no_caller = caller.cancel()
    if has_no_caller or conversation.death.done():
        return None
    return caller.result()[0]


async def _serve(connection: socket.socket, conversation: "Conversation") -> None:
    """Run one turn for a caller. An empty line tells the caller that the turn is complete."""
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=_MAX_LINE_BYTES)

    def emit(event: Event) -> None:
        if not writer.is_closing():
            writer.write(event.line())

    async def wait_for_disconnect() -> None:
        with suppress(ConnectionError):
            await reader.read()

    try:
        with suppress(ConnectionError, asyncio.IncompleteReadError):  # the caller has given up
            request = msgspec.json.decode(await reader.readuntil(b"\n"), type=Request)
            await conversation.turn(request, emit, asyncio.create_task(wait_for_disconnect()))
            writer.write(b"\n")
    finally:
        writer.close()
        with suppress(ConnectionError):
            await writer.wait_closed()


if __name__ == "__main__":
    main()
