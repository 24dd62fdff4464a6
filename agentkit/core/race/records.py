"""What the ledger stores about a race. Never rename a field, and give a new field a default."""

from typing import Literal

from msgspec import Struct

from agentkit.core.changes import Diffstat

PASSED = "passed"
"""Why an entrant is held: it has passed the gates, the checks and the old judge."""

ChosenBy = Literal["checks", "judge", "tests", "size", "user"]


class Choice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The entrant whose work the task continues with."""

    number: int
    by: ChosenBy | None = None
    """None if no entrant passed. The task then takes this one's failure or block as its own."""
    reason: str = ""
    """It is masked, and quotes no command or output, so that an envelope may hold it."""
    runners_up: tuple[int, ...] = ()
    """The entrants that take its place if it fails at its landing, the best first."""


class Race(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One attempt at a task by several entrants."""

    dispatch: str
    """The id of the dispatch that stands for the race, and has its base."""
    entrants: tuple[str, ...]
    """The ids of the entrants' entries, in the order of the lineup."""
    onto: str
    """The commit that each entrant's work is checked on."""
    is_open: bool = True
    choice: Choice | None = None
    """None while the race is open, and if it was closed before any entrant had finished."""


class Entrant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What makes an entry an entrant of a race."""

    race: str
    """`Race.dispatch`."""
    task: str
    """The id of the task that is raced."""
    number: int
    """Its place in the lineup, from 1."""
    provider: str
    model: str | None = None
    """The provider and the model that it is to use. A fallback may take over from them."""
    earlier: str | None = None
    """The id of the dispatch whose work it starts from."""
    diffstat: Diffstat | None = None
    failed_tests: int | None = None
    """How many of the other entrants' tests fail on its code. None if none were run."""
    has_won: bool = False
    has_tied: bool = False
    """Whether only the order of the lineup told it from another that was as good."""
