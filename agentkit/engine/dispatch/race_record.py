"""Write the race that a task's work has won into its result envelope, and read it back."""

from msgspec import UNSET, UnsetType

from agentkit.core.race.records import PASSED
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.dispatch import confidential
from agentkit.engine.dispatch.records import Records
from agentkit.engine.run.race.status import EntrantStatus, entrant_statuses, race_status
from agentkit.envelopes import model

_OUTCOMES = {TaskState.FAILED: "failed", TaskState.BLOCKED: "blocked", TaskState.DONE: "held"}
_OUTCOMES_BY_REASON = {"lost": PASSED, "question": "asked"}


def for_envelope(records: Records) -> model.Race | UnsetType:
    race = race_status(records.entry)
    if race is None:
        return UNSET
    reason = race.reason
    if race.chosen_by == "judge":  # it may retell encrypted files that only a loser changed
        is_encrypted = bool(records.repo.crypt.keys)
        reason = (
            confidential.WITHHELD if is_encrypted else confidential.public_summary(records, reason)
        )
    entrants = [
        model.RaceEntrant(
            number=entrant.number,
            provider=entrant.provider,
            model=entrant.model,
            outcome="won" if entrant.number == race.winner else _outcome(entrant),
            failure_class=entrant.failure,
        )
        for entrant in entrant_statuses(records.ledger, records.entry, records.entry.state)
    ]
    return model.Race(
        entrants=tuple(entrants), winner=race.winner, chosen_by=race.chosen_by, reason=reason
    )


def _outcome(loser: EntrantStatus) -> str:
    return _OUTCOMES_BY_REASON.get(loser.reason or "") or _OUTCOMES.get(loser.state, "unfinished")


def from_envelope(entrant: model.RaceEntrant, task_state: TaskState) -> EntrantStatus:
    """Return what an envelope tells of an entrant. The rest is None, empty or 0."""
    state = {outcome: state for state, outcome in _OUTCOMES.items()}.get(entrant.outcome)
    reason = {outcome: why for why, outcome in _OUTCOMES_BY_REASON.items()}.get(entrant.outcome)
    if entrant.outcome == "won":
        state = task_state
    elif entrant.outcome == PASSED:
        state = TaskState.DONE
    return EntrantStatus(
        number=entrant.number,
        provider=entrant.provider,
        model=entrant.model,
        state=state or TaskState.CANCELLED,
        failure=next((kind for kind in FailureClass if kind == entrant.failure_class), None),
        reason=reason,
        won=entrant.outcome == "won",
    )
