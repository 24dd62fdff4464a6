"""What a worker asks for with `agentkit spawn`, and the reasons for refusing it."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

MAX_REQUEST_BYTES = 12_100_000
"""The largest request in bytes: enough for a prompt of 2 MB that JSON must escape entirely."""


class SpawnRequest(Struct, frozen=True):
    prompt: Annotated[str, Meta(min_length=1)]
    reserve: Annotated[int, Meta(ge=1)]
    version: int = 1


class Refusal(StrEnum):
    """The reasons to refuse a request, in the order in which they are checked."""

    NOT_WORKER_SESSION = "not-worker-session"
    IDENTITY_INCOMPLETE = "identity-incomplete"
    NO_DISPATCH_RUN = "no-dispatch-run"
    NO_MATCHING_DISPATCH = "no-matching-dispatch"
    IDENTITY_AMBIGUOUS = "identity-ambiguous"
    DEPTH_EXCEEDED = "depth-exceeded"
    GRANTER_NOT_RUNNING = "granter-not-running"
    RUN_PAUSED = "run-paused"
    RUN_CANCELLED = "run-cancelled"
    SPAWNING_DENIED = "spawning-denied"
    CONCURRENCY_EXCEEDED = "concurrency-exceeded"
    BUDGET_EXCEEDED = "budget-exceeded"
    UNKNOWN_REQUEST = "unknown-request"


class Refused(Exception):
    """A spawn request was refused."""

    def __init__(self, reason: Refusal, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
