"""The interface between the pipeline and the place where turns and checks run."""

from typing import NamedTuple, Protocol

from agentkit.core.states import Failure
from agentkit.engine.dispatch.outcomes import Parked
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.providers.base import Transcript, TurnEnding


class TurnEnd(NamedTuple):
    ending: TurnEnding | None
    """None if the turn was cut short, and must be taken again."""
    damage: Failure | None = None
    """Why the work must not land, if the runner knows a reason."""
    hold: Parked | None = None
    """How the task is to wait before its checks, if the user asked for that."""


class Runner(Protocol):
    """Runs one dispatch's turns and checks. `choose.py` picks the implementation."""

    is_attended: bool
    """A person is at the turn. It may be silent for long, and no report decides how it ends."""

    def current_turn(self) -> Turn:
        """Return the dispatch's latest turn, which may not have started yet."""

    def start(self, place: Place, turn: Turn) -> None:
        """Start the turn, and return without waiting. Starts nothing if the task was stopped."""

    def transcript(self, turn: Turn) -> Transcript:
        """Return a new reader for the turn's output."""

    def after_turn(self, turn: Turn, transcript: Transcript) -> TurnEnd:
        """Clean up after a turn that has ended, and say how it ended."""

    def can_resume(self, place: Place) -> bool:
        """Whether the next turn can continue the worker's session."""

    def before_resume(self, place: Place) -> None:
        """Prepare the session for a turn that continues it."""

    def check(self, place: Place, kind: str, script: str) -> CommandResult:
        """Run a shell command on the files of `place`, and wait for its result."""
