"""Which verdicts a task can take in a review."""

from typing import Literal

from agentkit.core.states import GIVEN_UP, TaskState
from agentkit.ledger.records import Entry, Run

Verdict = Literal["accept", "redo", "revert"]

_UNFINISHED = (TaskState.FAILED, TaskState.BLOCKED, TaskState.CANCELLED, TaskState.INTERRUPTED)


def verdicts_for(run: Run, entry: Entry) -> tuple[Verdict, ...]:
    if entry.is_nested or entry.moved_to or not entry.dispatches or entry.reason in GIVEN_UP:
        return ()
    if entry.is_history:
        return ("accept",) if entry.state.succeeded else ()
    if entry.state in (TaskState.LANDED, TaskState.HELD):
        return ("accept", "redo", "revert")
    if entry.state is TaskState.DONE:
        return ("accept",)
    if entry.state in _UNFINISHED:
        # A read-only task or a direct edit leaves nothing to discard.
        return ("redo", "revert") if run.mode.lands else ("accept", "redo")
    return ()


def awaits_verdict(run: Run, entry: Entry) -> bool:
    """Whether a task can take a verdict, and is not accepted yet."""
    return bool(verdicts_for(run, entry)) and not (entry.is_accepted or is_dismissed(run, entry))


def is_dismissed(run: Run, entry: Entry) -> bool:
    """Whether the user has accepted that a read-only task or a direct edit did not finish."""
    return entry.accepted and not run.mode.lands
