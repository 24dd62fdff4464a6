"""What is recorded of a task that passes its checks only by its own edits to the judge."""

from typing import Literal

from msgspec import Struct

Acceptor = Literal["plan", "reviewer", "user"]
"""Who lets such a task land: its `tests: change`, a reviewer, or the user with `land`."""


class JudgeEdit(Struct, frozen=True):
    """A test, fixture, runner setting or script that a task has edited."""

    path: str
    change: Literal["added", "changed", "removed"]

    def __str__(self) -> str:
        return f"{self.path} ({self.change})"


class TestsChanged(Struct, frozen=True, kw_only=True):
    """A task's checks pass with these edits, and `check` fails without them."""

    edits: tuple[JudgeEdit, ...]
    """The most likely causes come first. A very long list is cut short."""
    check: str
    accepted_by: Acceptor | None = None
    """Who let the task land: "plan" for `tests: change`, "reviewer" or "user". Null if nobody."""
