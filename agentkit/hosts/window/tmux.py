"""`python -m agentkit.hosts.window.tmux` opens the window that stdin describes.

It is a separate process because libtmux has no time limit, and would pass its caller's whole
environment to a server that it starts.
"""

import sys

import libtmux
import msgspec

from agentkit.hosts.window.address import WindowRequest

_TRIES = 3
"""Other tasks create and close the same session, and the server exits with its last session."""
_UNATTACHED_SIZE = ("-x", "120", "-y", "40")


def _session_id(server: libtmux.Server, pane: str) -> str | None:
    reply = server.cmd("display-message", "-p", "#{session_id}", target=pane)
    return next(iter(reply.stdout), None)


def _open(opening: WindowRequest) -> str | None:
    """Open the window. Return an error message, or None on success."""
    server = libtmux.Server()
    window = [
        *("-d", "-P", "-F", "#{pane_id}"),
        *("-n", _escape_format(opening.title), "-c", _escape_format(opening.folder)),
        *("--", *map(_escape_semicolon, opening.command)),
    ]
    beside = opening.beside and _session_id(server, opening.beside)
    target = f"{beside}:" if beside else f"={opening.session}:"
    for _ in range(_TRIES):
        created = server.cmd("new-window", *window, target=target)
        if created.returncode:
            created = server.cmd("new-session", *_new_session_arguments(opening.session, window))
        if not created.returncode and created.stdout:
            server.cmd("set-option", "-w", "remain-on-exit", "off", target=created.stdout[0])
            return None
    return " ".join(created.stderr) or f"tmux exited with {created.returncode}"


def _new_session_arguments(name: str, window: list[str]) -> list[str]:
    """Turn `destroy-unattached` off in the same command, or it would end the session at once."""
    stay = ("set-option", "-t", f"={name}:", "destroy-unattached", "off")
    return ["-s", _escape_format(name), *_UNATTACHED_SIZE, *window, ";", *stay]


def _escape_format(text: str) -> str:
    """Escape `#`, because tmux would run `#(command)` in a name or a folder."""
    return _escape_semicolon(text.replace("#", "##"))


def _escape_semicolon(word: str) -> str:
    """Escape a final semicolon, which would start another tmux command."""
    return word.removesuffix(";") + "\\;" if word.endswith(";") else word


if __name__ == "__main__":
    sys.exit(_open(msgspec.json.decode(sys.stdin.buffer.read(), type=WindowRequest)))
