"""The ways in which a dispatch leaves the pipeline short of landing."""

from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.ledger.records import Rest


class Failed(Exception):
    """The attempt is over."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class WaitsForHeldTests(Failed):
    """All of the task's edits are to held tests, so it cannot land before those do."""


class Parked(Exception):
    """The dispatch rests in some state, and can go on from its step later."""

    def __init__(self, state: TaskState, reason: str | None, message: str | None) -> None:
        super().__init__(message)
        self.state = state
        self.reason = reason
        self.message = message

    def rest(self) -> Rest:
        return Rest(state=self.state, reason=self.reason, message=self.message)


def failed(kind: FailureClass, message: str, output: str = "", hint: str | None = None) -> Failed:
    return Failed(Failure(kind, message, output, hint))


def held(reason: str, message: str) -> Parked:
    return Parked(TaskState.HELD, reason, message)
