"""The tasks of a run whose tests fail until a later task adds the code that they test."""

from typing import NamedTuple


class CheckedOn(NamedTuple):
    """What held tests were last checked on. They are checked again once any of this changes."""

    tip: str | None
    held_dependencies: int
    snapshot: str | None


class AwaitingTests:
    def __init__(self) -> None:
        self.tasks: set[str] = set()
        """The ids of those tasks. It may still list a task that has stopped waiting."""
        self.last_checked: dict[str, CheckedOn] = {}
