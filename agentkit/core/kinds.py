"""Modes and kinds. They choose what a worker is told, and where the pipeline stops.

`engine/modes/` has a handler for each mode.
"""

from enum import StrEnum
from typing import Literal

from msgspec import Struct


class Mode(StrEnum):
    """How a worker delivers its result."""

    WORKTREE = "worktree"
    REVIEW = "review"
    PATCH = "patch"
    DIRECT = "direct"

    @property
    def is_read_only(self) -> bool:
        return self in (Mode.REVIEW, Mode.PATCH)

    @property
    def lands(self) -> bool:
        return self in (Mode.WORKTREE, Mode.PATCH)

    @property
    def edits_checkout(self) -> bool:
        """Whether the worker runs in the user's checkout instead of a slot."""
        return self is Mode.DIRECT


class Kind(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A named kind of task, such as `bugfix`: guidance for the brief, and some defaults."""

    name: str = "spinoff"
    guidance: str = ""
    """What the brief tells the worker about how to do such a task."""
    mode: Mode = Mode.WORKTREE
    interactive: bool = False
    """Whether the worker is the provider's own interface, in a tmux window."""
    land: bool = True
    attempts: int | None = None
    timeout: float | None = None
    required: tuple[str, ...] = ()
    """Paths that must change, in addition to those of [gates] required."""
    worker: bool = True
    """False for a run that only gathers the runs that name it as their parent."""
    needs: Literal["each", "parent"] | None = None
    """The option of `run` that this kind requires."""
