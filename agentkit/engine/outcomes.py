"""The ways in which a dispatch leaves the pipeline short of landing."""

from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.ledger.records import Rest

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
