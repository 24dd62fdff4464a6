"""The states of runs and tasks, and the ways in which a dispatch fails."""

from enum import StrEnum

from msgspec import Struct

NO_LAND = "no-land"
"""Why a task is held when that is what the user asked for."""
AWAITS_IMPLEMENTATION = "awaits-implementation"
"""Why a task is held when it wrote tests that fail until a later task lands."""
SECRET_MARKER = "secret-marker"
"""Why a task is held when it marks a secret of its own as allowed."""
MANUAL = "manual"
"""Why a task is blocked when it is a verification that a person must do."""
GIVEN_UP = ("discarded", "reverted", "dropped")
"""Why a task is cancelled with no work left, so that `resume` of its run leaves it."""
OUT_OF_PLAN = ("removed", "ticked")
"""Why a task is done only for as long as the plan stays as it is."""
TICKED_BEFORE_LANDING = "it was ticked in the plan before its work landed"
WINDOW_CLOSED = "window-closed"
"""Why a task is held between the closing of its window and the checks of `land`."""


class RunState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    NEEDS_INPUT = "needs-input"
    INTERRUPTED = "interrupted"
    FINISHED = "finished"
    CANCELLED = "cancelled"


class TaskState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    CHECKING = "checking"
    ASKING = "asking"
    HELD = "held"
    LANDED = "landed"
    DONE = "done"
    BLOCKED = "blocked"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"

    @property
    def active(self) -> bool:
        return self in (TaskState.RUNNING, TaskState.CHECKING)

    @property
    def pending(self) -> bool:
        return self.active or self is TaskState.WAITING

    @property
    def stopped(self) -> bool:
        return self in (TaskState.CANCELLED, TaskState.INTERRUPTED)

    @property
    def succeeded(self) -> bool:
        return self in (TaskState.LANDED, TaskState.DONE)


class FailureClass(StrEnum):
    NO_CHANGES = "no-changes"
    GATE = "gate"
    SECRET = "secret"
    HOOK = "hook"
    CHECK = "check"
    REVIEW = "review"
    CONFLICT = "conflict"
    TIMEOUT = "timeout"
    CRASH = "crash"
    INVALID_REPORT = "invalid-report"
    NETWORK = "network"
    RATE_LIMIT = "rate-limit"
    OUT_OF_CONTEXT = "out-of-context"
    MAX_TURNS = "max-turns"
    UNKNOWN = "unknown"

    CONFIG = "config"
    AUTH = "auth"
    PERMISSION = "permission"
    WORKTREE = "worktree"
    SETUP = "setup"
    SPAWN = "spawn"
    ISOLATION = "isolation"
    BUDGET = "budget"

    @property
    def retried(self) -> bool:
        return self not in _NEVER_RETRIED


_NEVER_RETRIED = {
    "config",
    "auth",
    "permission",
    "worktree",
    "setup",
    "spawn",
    "isolation",
    "budget",
}


class Failure(Struct, frozen=True, omit_defaults=True):
    kind: FailureClass
    message: str
    """The cause, in one line."""
    output: str = ""
    """What the next attempt should read, such as the end of a check's output."""
    hint: str | None = None
    """What the user can do, where that is more specific than the class's advice."""
    retry_at: float | None = None
    """When a rate limit ends, in seconds since the epoch, if the provider said."""
