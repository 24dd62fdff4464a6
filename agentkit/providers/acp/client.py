"""The program that runs one turn on a listening bridge, and prints its events.

Usage: `python -I -S client.py FOLDER SESSION RULES`, with the prompt on stdin.

It runs under a watcher like any worker, so logs, time limits and adoption work as usual. Its
start-up time delays every warm turn, so it imports little.
"""

import json
import os
import signal
import socket
import sys
from pathlib import Path

BRIDGE_FILES = "files"
"""The only part of the agent's folder that the bridge may write."""
SOCKET = f"{BRIDGE_FILES}/socket"
"""Opened by this relative name, because a socket's path is limited to about 100 bytes."""
LAST_EVENT_FILE = f"{BRIDGE_FILES}/farewell"
"""The file with the bridge's last events. Every caller that was still waiting prints it."""

_RETRY_SECONDS = 0.02
_BRIDGE_EXIT_SECONDS = 20.0
_LOG_BYTES = 2000


def main(folder: str, session: str, rules: str) -> None:
    from agentkit.procs.lifeline import Lifeline  # after `sys.path` is set, below

    prompt = sys.stdin.buffer.read().decode(errors="replace")
    request = {"prompt": prompt, "session": session or None, "rules": rules or None}
    os.chdir(folder)
    bridge = Lifeline(Path("lifeline"))
    connection = _connect()
    while connection is None and not bridge.wait(_RETRY_SECONDS):
        connection = _connect()
    if connection is None or not _relay(connection, json.dumps(request).encode()):
        bridge.wait(_BRIDGE_EXIT_SECONDS)
        sys.stdout.buffer.write(_bridge_exit_event())


def _connect() -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(SOCKET)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def _relay(connection: socket.socket, request: bytes) -> bool:
    """Send the request and print the events. Return whether the bridge completed the turn."""
    try:
        connection.sendall(request + b"\n")
        for line in connection.makefile("rb"):
            if line == b"\n":
                return True
            # A disconnect makes the bridge cancel the turn, within the watcher's grace period.
            signal.signal(signal.SIGTERM, lambda *_: connection.shutdown(socket.SHUT_WR))
            if line.endswith(b"\n"):
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
    except ConnectionError:
        return False
    return False


def _bridge_exit_event() -> bytes:
    """Return the event that says why the bridge exited."""
    # Imported here for start-up time.
    from agentkit.procs import log
    from agentkit.procs.watch import Watch

    if os.path.exists(LAST_EVENT_FILE):
        return Path(LAST_EVENT_FILE).read_bytes()
    end = Watch(Path()).exit()
    if end is None or end.cause == "stopped":  # killed from outside, through no fault of the work
        return b'{"kind":"gone"}\n'
    output = end.error or log.tail(Path(), _LOG_BYTES).decode(errors="replace").partition("\n")[2]
    return json.dumps({"kind": "died", "code": end.code, "text": output}).encode() + b"\n"


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3]))
    main(*sys.argv[1:])
