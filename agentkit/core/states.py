"""The states of runs and tasks, and the ways in which a dispatch fails."""

from enum import StrEnum

from msgspec import Struct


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
