"""Start watchers through a fork server, at a tenth of the cost of starting Python for each.

The fork server holds no state, so a killed one is simply replaced.
"""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from agentkit.procs import kernel
from agentkit.procs.records import MARKER, WatchSpec
from agentkit.procs.waiting import readable

_PROGRAM = Path(__file__).absolute().with_name("watcher.py")
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", MARKER)
"""What Python may need in order to start, and the marker of any watcher above this process."""
_START_SECONDS = 60.0


class LaunchFailed(Exception):
    """A watcher could not be started. The message says why."""


class _ForkServer:
    """The connection to the fork server, which runs until this end of its socket is closed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self.is_kept = False

    def start_early(self) -> None:
        """Start the server. If that fails, `send` tries again and reports the error."""
        with self._lock, suppress(LaunchFailed, OSError):
            self._socket = self._socket or _start_server()

    def send(self, descriptors: list[int]) -> None:
        """Ask for a watcher with these descriptors, and start the server first if necessary."""
        with self._lock:
            if self._socket is not None:
                with suppress(ConnectionError):  # the server was killed: start another
                    socket.send_fds(self._socket, [b"\0"], descriptors)
                    return
                self._socket.close()
                self._socket = None
            with ExitStack() as cleanup:
                server_socket = cleanup.enter_context(closing(_start_server()))
                socket.send_fds(server_socket, [b"\0"], descriptors)
                if self.is_kept:
                    self._socket = server_socket
                    cleanup.pop_all()


_server = _ForkServer()


def keep_fork_server() -> None:
    """Start a fork server in the background, and keep it for the life of this process."""
    _server.is_kept = True
    threading.Thread(target=_server.start_early, name="fork-server", daemon=True).start()


def launch(spec: WatchSpec) -> None:
    """Start a watcher, and wait until it reports that it runs in a session of its own."""
    try:
        with ExitStack() as ours:
            with ExitStack() as theirs:
                spec_reader, spec_writer = _pipe(theirs, ours)
                reply_reader, reply_writer = _pipe(ours, theirs)
                _server.send([spec_reader, reply_writer, *spec.descriptors])
            with suppress(BrokenPipeError), open(spec_writer, "wb", closefd=False) as file:
                file.write(spec.encode())
            output = _read_to_end(reply_reader)
    except OSError as error:
        raise LaunchFailed(str(error)) from error
    session = re.search(r"^session (\d+)$", output, re.MULTILINE)
    if session is None:
        raise LaunchFailed(_last_line(output))
    if int(session[1]) == os.getsid(0):
        raise LaunchFailed("it is still in agentkit's process session")


def _start_server() -> socket.socket:
    flags = ["-I", "-S"] if kernel.LINUX else ["-I"]  # elsewhere it needs psutil, in site-packages
    ours, theirs = socket.socketpair()
    with theirs, ExitStack() as on_failure:
        on_failure.enter_context(ours)
        starter = subprocess.Popen(
            [sys.executable, *flags, str(_PROGRAM)],
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
            start_new_session=True,
        )
        with starter:
            assert starter.stdout
            try:
                output = _read_to_end(starter.stdout.fileno())
            except LaunchFailed:
                starter.kill()
                raise
        if not output.endswith("ready\n"):
            raise LaunchFailed(_last_line(output))
        on_failure.pop_all()
    return ours


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    """Create a pipe whose read end closes with `reader`, and whose write end with `writer`."""
    ends = os.pipe()
    for end, owner in zip(ends, (reader, writer), strict=True):
        owner.callback(os.close, end)
    return ends


def _read_to_end(pipe: int) -> str:
    output = b""
    deadline = time.monotonic() + _START_SECONDS
    while readable([pipe], deadline - time.monotonic()):
        more = os.read(pipe, 1 << 16)
        if not more:
            return output.decode(errors="replace")
        output += more
    raise LaunchFailed(f"no answer in {_START_SECONDS:.0f}s")


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2] or "it exited with no output"
