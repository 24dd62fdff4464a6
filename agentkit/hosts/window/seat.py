"""The command of a turn in a window: `python -I -S seat.py SOCKET RECORD ARGV...`.

It runs ARGV on the terminal that `pane.py` sends over SOCKET, and writes the pane's address to
RECORD. It exits 0 if the user quit the interface or closed the window. Otherwise it prints what the
window last showed. It cannot import installed packages.
"""

import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

_CONNECT_SECONDS = 60.0
_TAIL_SECONDS = 5.0
_CHUNK_BYTES = 1 << 16
_USER_QUIT_CODES = (0, -signal.SIGINT, 128 + signal.SIGINT, -signal.SIGHUP, 128 + signal.SIGHUP)
_NOT_STARTED = 127


def main() -> None:
    address, record, *argv = sys.argv[1:]
    try:
        pane = _await_pane(address)
        message, (terminal,), _, _ = socket.recv_fds(pane, _CHUNK_BYTES, 1)
        _lead_session(terminal)
    except OSError as error:
        sys.exit(f"could not connect to the tmux window: {error}")
    except ValueError:  # the pane sent no terminal
        sys.exit("the tmux window closed before it could be used")
    variables: dict[str, str | None] = json.loads(message)
    signals = _signal_pipe()
    interface = _start(argv, terminal, variables)
    _record_pane(record, variables)
    code = _await_end(interface.pid, pane, signals)
    if code not in _USER_QUIT_CODES:
        _print_tail(pane)
        sys.exit(code if code > 0 else 128 - code)


def _await_pane(address: str) -> socket.socket:
    from agentkit.procs.special_files import listening  # after `sys.path` is set, below

    with socket.socket(socket.AF_UNIX) as listener, listening(listener, Path(address)):
        listener.settimeout(_CONNECT_SECONDS)
        return listener.accept()[0]


def _lead_session(terminal: int) -> None:
    """Start a session on the terminal, as a shell would.

    The interface then runs as a job, so this process can see a suspension and undo it.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the socket shows when the pane has gone
    os.setpgid(0, os.getpgid(os.getppid()))  # the leader of a group cannot start a session
    os.setsid()
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)


def _take_foreground() -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpid())
    for number in (signal.SIGTTOU, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _start(
    argv: list[str], terminal: int, variables: dict[str, str | None]
) -> subprocess.Popen[bytes]:
    """Start the interface, with this terminal's variables in place of the caller's."""
    merged = {**os.environ, "COLUMNS": None, "LINES": None, **variables}
    env = {name: value for name, value in merged.items() if value is not None}
    try:
        return subprocess.Popen(
            argv,
            env=env,
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            process_group=0,
            preexec_fn=_take_foreground,
        )
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}")
        sys.exit(_NOT_STARTED)


def _record_pane(record: str, variables: dict[str, str | None]) -> None:
    """Write the pane's address. $TMUX holds the server's socket, its pid and a session number."""
    server = (variables["TMUX"] or "").rsplit(",", 2)[0]
    with open(os.open(f"{record}.draft", os.O_WRONLY | os.O_CREAT, 0o600), "w") as draft:
        json.dump({"socket": server, "id": variables["TMUX_PANE"]}, draft)
    os.rename(f"{record}.draft", record)


def _signal_pipe() -> int:
    """Return a descriptor that becomes readable on SIGCHLD."""
    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return arrivals


def _await_end(pid: int, pane: socket.socket, signals: int) -> int:
    """Return the interface's exit code, or 0 if the window has closed.

    The watcher stops any process that is left.
    """
    while pane.fileno() not in select.select([pane.fileno(), signals], [], [])[0]:
        os.read(signals, _CHUNK_BYTES)
        changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
        if changed and os.WIFSTOPPED(status):  # Ctrl-Z, and there is no shell to type `fg` in
            os.killpg(pid, signal.SIGCONT)
        elif changed:
            is_window_gone = select.select([pane], [], [], 0)[0]
            return 0 if is_window_gone else os.waitstatus_to_exitcode(status)
    return 0


def _print_tail(pane: socket.socket) -> None:
    with suppress(OSError):  # the exit code says enough
        pane.settimeout(_TAIL_SECONDS)
        pane.shutdown(socket.SHUT_WR)
        while data := pane.recv(_CHUNK_BYTES):
            sys.stdout.buffer.write(data)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3]))
    main()
