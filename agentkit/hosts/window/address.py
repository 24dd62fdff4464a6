"""Where to open a tmux window, and how to find it afterwards."""

from collections.abc import Mapping

from msgspec import Struct

from agentkit.core.errors import UsageError

_NOT_IN_A_NAME = ":.\\$"
"""tmux reads the first two as parts of an address, and rewrites the others."""


class WindowRequest(Struct, frozen=True, kw_only=True):
    """A request to open a window."""

    title: str
    session: str
    """The session's name. A missing session is created, detached."""
    beside: str | None = None
    """A pane whose session is used instead, if that pane still exists."""
    folder: str = ""
    command: tuple[str, ...] = ()


class Pane(Struct, frozen=True):
    """The tmux server's socket, and the pane's id on that server."""

    socket: str
    id: str

    def is_on_server_of(self, env: Mapping[str, str]) -> bool:
        """Whether a process with this environment runs inside the pane's tmux server."""
        return env.get("TMUX", "").rsplit(",", 2)[0] == self.socket

    def attach_command(self, env: Mapping[str, str]) -> list[str]:
        """Return the command that shows this pane in a terminal with that environment."""
        verb = "switch-client" if self.is_on_server_of(env) else "attach-session"
        return ["tmux", "-S", self.socket, verb, "-t", self.id]


def require_session_name(name: str) -> None:
    has_bad_character = any(c.isspace() or c in _NOT_IN_A_NAME for c in name)
    if not name or not name.isprintable() or has_bad_character:
        raise UsageError(
            "invalid-session-name",
            f"--tmux-session: {name!r} is not a valid tmux session name",
            "use a name without whitespace, colons, dots, backslashes or dollar signs",
        )


def no_tmux() -> UsageError:
    return UsageError("no-tmux", "a window needs tmux, which is not on PATH", "install tmux")
