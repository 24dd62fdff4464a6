"""The states of runs and tasks, and the ways in which a dispatch fails.

`./dev docs` copies each state's docstring to docs/reference.md.
"""

from enum import StrEnum

from msgspec import Struct

# The reasons that are stored with a task's state.
NO_LAND = "no-land"
"""Held because the user asked for that."""
AWAITS_IMPLEMENTATION = "awaits-implementation"
"""Held because the task wrote tests that fail until a later task lands."""
TESTS_CHANGED = "tests-changed"
"""Held because the task passes only with its own changes to the tests, and nobody approved them."""
PARENT_HELD = "parent-held"
"""Held because the task builds on a held task."""
SECRET_MARKER = "secret-marker"
"""Held because the worker added a secret and marked it as allowed."""
HOOK_CHANGE = "hook-change"
"""Held because the task changes git hooks, or they changed during the run."""
MANUAL = "manual"
"""Blocked because the task is a verification that a person must do."""
GIVEN_UP = ("discarded", "reverted", "dropped")
"""Cancelled with no work left, so `resume` of its run skips the task."""
OUT_OF_PLAN = ("removed", "ticked")
"""Done only because of an edit to the plan, and only while that edit stays."""
TICKED_BEFORE_LANDING = "the task was ticked in the plan before its work landed"
WINDOW_CLOSED = "window-closed"
"""Held from when its window closes until `land` checks it."""

OUTAGE = "outage"
"""Waiting because the provider is overloaded or cannot be reached."""


class RunState(StrEnum):
    RUNNING = "running"
    """The run's process is working on its tasks."""
    PAUSED = "paused"
    """No more tasks start until `agentkit resume`."""
    NEEDS_INPUT = "needs-input"
    """The run has stopped with a question unanswered."""
    INTERRUPTED = "interrupted"
    """Ctrl-C, a crash or a system error stopped the run."""
    FINISHED = "finished"
    """The run has ended. Some tasks may have failed, or be held or waiting."""
    CANCELLED = "cancelled"
    """`agentkit cancel` stopped the run."""


class TaskState(StrEnum):
    WAITING = "waiting"
    """The task is queued.

    Reasons: none, `dependency`, `retry`, `message`, `shared-file`, `tip`, `rate-limit`, `outage`,
    `provider-missing`, `provider-outdated`, `auth`, `config`, `account-busy`, `budget`, `plan`,
    `commit-message`.
    """
    RUNNING = "running"
    """A worker is on the task. Reasons: none, `silent` (no output for `run.silence`)."""
    CHECKING = "checking"
    """The gates and checks are running, or the task is queued for them."""
    ASKING = "asking"
    """The worker has a question. Reason: `question`."""
    HELD = "held"
    """The work is saved, but has not landed."""
    LANDED = "landed"
    """The task's commit is on the target branch."""
    DONE = "done"
    """There is nothing to land.

    Reasons: none (done before this run, or its mode lands nothing), `ticked` or `removed` (in the
    plan, during the run), `stale` (another attempt landed it), `reverted` (a commit was reverted,
    but the task still counts as done).
    """
    BLOCKED = "blocked"
    """The worker cannot do the task. Reasons: `blocked`, `manual` (a person must do it)."""
    FAILED = "failed"
    """No attempts are left, or another would not help. See `failure`."""
    SKIPPED = "skipped"
    """A task that this one depends on did not land. Reason: `dependency`."""
    CANCELLED = "cancelled"
    """The task was stopped or undone.

    Reasons: none (`agentkit cancel`), `discarded`, `reverted`, `dropped` (its commit left the
    target branch, as after `git reset`).
    """
    INTERRUPTED = "interrupted"
    """Ctrl-C, a crash or a system error stopped the task.

    Reasons: none, or an error code such as `disk-full`.
    """

    @property
    def active(self) -> bool:
        """Whether a dispatch is working on the task or checking it."""
        return self in (TaskState.RUNNING, TaskState.CHECKING)

    @property
    def pending(self) -> bool:
        """Whether the task is active or waiting to start."""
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
        """Whether a failure of this class may get another attempt."""
        return self not in _NEVER_RETRIED


_NEVER_RETRIED = {
    FailureClass.CONFIG,
    FailureClass.AUTH,
    FailureClass.PERMISSION,
    FailureClass.WORKTREE,
    FailureClass.SETUP,
    FailureClass.SPAWN,
    FailureClass.ISOLATION,
    FailureClass.BUDGET,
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
    paths: tuple[str, ...] = ()
    """For a merge conflict, the files that conflict."""
    is_lasting: bool = False
    """Whether the account would fail in the same way again, as it does when it has no credit."""
