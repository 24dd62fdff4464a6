"""The two exceptions by which a dispatch leaves the pipeline, and their messages."""

from agentkit.core.judge import failing_tests
from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.core.units import listed
from agentkit.hosts.shell import CommandResult
from agentkit.ledger.records import RestingState


class Failed(Exception):
    """The attempt has failed. The task may get another one."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class WaitsForHeldTests(Failed):
    """All of the task's edits are to held tests, so it cannot land before those do."""


class Parked(Exception):
    """The dispatch stops for now, in the given state. It can continue from its step later."""

    def __init__(self, state: TaskState, reason: str | None, message: str | None) -> None:
        super().__init__(message)
        self.state = state
        self.reason = reason
        self.message = message

    @classmethod
    def from_resting_state(cls, rest: RestingState) -> "Parked":
        return cls(rest.state, rest.reason, rest.message)

    def as_resting_state(self) -> RestingState:
        """Return the form that the ledger stores."""
        return RestingState(state=self.state, reason=self.reason, message=self.message)


def failed(kind: FailureClass, message: str, output: str = "", hint: str | None = None) -> Failed:
    return Failed(Failure(kind, message, output, hint))


def describe_failure(subject: str, ran: CommandResult) -> str:
    """Say how a check or a git hook failed, and name the failing test if the output does.

    `subject` starts the sentence: a command in backticks, or "the pre-commit hook".
    """
    if not ran.how.startswith("exited"):  # it timed out, or could not start
        return f"{subject} {ran.how}"
    tests = failing_tests.describe(ran.output)
    if tests:
        return f"{subject} failed: {tests}"
    return f"{subject} failed with exit code {ran.code}"


def conflicted(other: str, paths: tuple[str, ...]) -> Failed:
    """Return the exception for work that conflicts with `other`, a branch or a task."""
    message = f"the change conflicts with {other} in {listed(paths)}"
    return Failed(Failure(FailureClass.CONFLICT, message, paths=paths))


def held(reason: str, message: str) -> Parked:
    """Return the exception that holds the task until the user decides."""
    return Parked(TaskState.HELD, reason, message)
