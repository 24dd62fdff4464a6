"""The messages between a bridge and its caller, one JSON object per line."""

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct

Kind = Literal[
    "session", "said", "thought", "did", "denied", "stderr", "usage", "unknown", "end",
    "error", "unfit", "died", "unstarted", "lost", "gone",
]  # fmt: skip


class Request(Struct, frozen=True):
    """Asks a bridge for one turn."""

    prompt: str
    session: str | None = None
    """The session to resume. None asks for a new session."""
    rules: str | None = None
    """The file with the guard's rules. Without it, the guard only keeps the agent in its folder."""


class Event(Struct, frozen=True, omit_defaults=True):
    """Something that happened in a turn. `unknown` names a message that was skipped.

    `session` starts a turn. If it lacks `tokens` or `cost`, the agent has reopened the session, and
    its first count may include the turns of an earlier process.

    The last event of a turn is one of these:

    - `end`: the turn is over, and the text is ACP's stop reason.
    - `error`: the agent reported an error.
    - `unfit`: the agent does not offer the model or the effort level.
    - `died`, `unstarted`: the agent exited, or could not start.
    - `lost`: the agent does not have the session, and did not get the prompt.
    - `gone`: the bridge had just exited, so the agent did not get the prompt.
    """

    kind: Kind
    text: str = ""
    code: int = 0
    tokens: int | None = None
    """For `usage`, the tokens that a prompt added. For `session`, those counted before the turn."""
    cost: float | None = None
    """The cost of the session so far, in US dollars."""

    def line(self) -> bytes:
        """Return the event as a line of JSON."""
        text = self.text.encode(errors="replace").decode()  # JSON cannot carry half a surrogate
        return msgspec.json.encode(msgspec.structs.replace(self, text=text)) + b"\n"


Emit = Callable[[Event], object]


class AgentEnded(Exception):
    """The agent cannot take another turn. `event` says why."""

    def __init__(self, event: Event) -> None:
        super().__init__(event.text)
        self.event = event
        self.output = ""
        """What the agent printed last, if it ended before a turn could log that."""

    def lines(self) -> bytes:
        """Return the agent's output and the event, as lines of JSON."""
        printed = [Event("stderr", line) for line in self.output.splitlines()]
        return b"".join(event.line() for event in (*printed, self.event))
