"""The program inside the tmux window: `python -I -S pane.py SOCKET WORKTREE`.

It creates a terminal, passes it to `seat.py`, and copies between that terminal and tmux's. It may
import only the standard library.
"""

import json
import os
import select
import signal
import socket
import sys
import termios
import threading
import time
import tty
from contextlib import suppress

_CONNECT_SECONDS = 60.0
_CHUNK_BYTES = 1 << 16
_TAIL_BYTES = 1 << 14
_CHUNKS_IN_A_TERMINAL = 64
_TERMINAL_VARIABLES = (
    "TERM",
    "COLORTERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
)


def main() -> None:
    address, worktree = sys.argv[1:]
    seat = _connect(address)
    os.chdir(worktree)  # where tmux starts a pane that is split from this one
    outside, inside = os.openpty()
    termios.tcsetattr(inside, termios.TCSANOW, termios.tcgetattr(0))
    signal.signal(signal.SIGWINCH, lambda *_: _copy_size(outside))
    _copy_size(outside)
    tty.setraw(0, termios.TCSANOW)
    variables = {name: os.environ.get(name) for name in _TERMINAL_VARIABLES}
    socket.send_fds(seat, [json.dumps(variables).encode()], [inside])
    threading.Thread(target=_forward_keys, args=(outside,), daemon=True).start()
    tail = _forward_output(outside, seat)
    with suppress(OSError):  # seat.py was stopped, and needs no output
        seat.sendall(tail)


def _connect(address: str) -> socket.socket:
    """Connect to `seat.py`, which starts after the window.

    The socket is named by a relative path, because the length of its path is limited.
    """
    folder, name = os.path.split(address)
    os.chdir(folder)
    deadline = time.monotonic() + _CONNECT_SECONDS
    while time.monotonic() < deadline:
        seat = socket.socket(socket.AF_UNIX)
        if seat.connect_ex(name) == 0:
            return seat
        seat.close()
        time.sleep(0.05)
    sys.exit("agentkit: the worker did not start")


def _copy_size(terminal: int) -> None:
    termios.tcsetwinsize(terminal, termios.tcgetwinsize(0))


def _forward_keys(terminal: int) -> None:
    with suppress(OSError):  # the window is closing
        while keys := os.read(0, _CHUNK_BYTES):
            _write(terminal, keys)


def _forward_output(terminal: int, seat: socket.socket) -> bytes:
    """Copy the terminal's output to tmux until `seat.py` disconnects.

    Returns the last lines, which may say why the interface failed.
    """
    tail, chunks_left = b"", _CHUNKS_IN_A_TERMINAL
    while chunks_left:
        ready = select.select([terminal, seat.fileno()], [], [])[0]
        if terminal not in ready:
            break
        if seat.fileno() in ready:  # it has disconnected, so show only what is still buffered
            chunks_left -= 1
        data = os.read(terminal, _CHUNK_BYTES)
        _write(1, data)
        tail += data
        if len(tail) > _TAIL_BYTES:  # whole lines: a masker would miss half a secret
            tail = tail[-_TAIL_BYTES:].partition(b"\n")[2]
    return tail


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


if __name__ == "__main__":
    main()
