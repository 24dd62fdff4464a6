"""Change a race's records: choose an entrant, or close the race without one.

While a race is open, the task's latest dispatch only stands for it, and each entrant has an entry
and dispatches of its own. The chosen entrant's dispatch then takes that place, so the task
continues as if that entrant had been its only worker.
"""

import time
from typing import Any

from msgspec.structs import replace

from agentkit.core.race.records import Choice
from agentkit.core.states import Failure, FailureClass, TaskState
from agentkit.engine.project.project import Project
from agentkit.git.slots.frozen import FrozenRepository
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, Step

_ABOUT_THE_WORK = (
    *("summary", "artifacts", "story_complete_reason", "findings", "denied_tools", "unchanged"),
    *("paths", "undeclared", "missed_files", "tests_changed", "ci_changed", "evidence"),
)
"""The fields of an entry that describe its latest work."""


def frozen_repository(project: Project, race_dispatch: str) -> FrozenRepository:
    """Return all that a race's entrants can see through git."""
    return FrozenRepository(project.dispatch_folder(race_dispatch) / "repository")


def entrant_dispatches(ledger: Ledger, entry: Entry) -> list[Dispatch]:
    """Return the dispatches of the entrants of all the task's races."""
    ids = (name for entrant in ledger.entrants(entry.entrants) for name in entrant.dispatches)
    return list(filter(None, map(ledger.dispatch_if_known, ids)))


def workers_of(ledger: Ledger, entry: Entry) -> list[Entry]:
    """Return the entrants of the task's open race, or else the task itself."""
    return ledger.latest_entrants(entry) if entry.is_racing else [entry]


def contenders(ledger: Ledger, entry: Entry) -> list[Entry]:
    """Return the entrants of the task's race that the user has not cancelled."""
    return [entrant for entrant in ledger.latest_entrants(entry) if not entrant.orders.cancelled]


def has_open_turn(ledger: Ledger, entry: Entry) -> bool:
    """Whether a worker of the task may be running, whatever the task's state."""
    dispatches = filter(None, map(ledger.last_dispatch, workers_of(ledger, entry)))
    return any(dispatch.step is Step.WORK for dispatch in dispatches)


def share_messages(project: Project, entry: Entry) -> None:
    """Give the task's messages to each entrant of its open race."""
    for entrant in project.ledger.latest_entrants(entry) if entry.is_racing else ():
        project.inbox(entrant).copy_new_from(project.inbox(entry))


def has_read_all_messages(project: Project, entry: Entry, dispatch: Dispatch) -> bool:
    return all(message.number in dispatch.told for message in project.inbox(entry).messages())


def update_entrant(ledger: Ledger, entrant: Entry, **changes: Any) -> Entry:
    """Change fields of `Entry.entrant`."""
    with ledger.transaction():
        stored = ledger.entry(entrant.run, entrant.task.id).entrant
        assert stored is not None
        return ledger.update_entry(entrant.run, entrant.task.id, entrant=replace(stored, **changes))


def chosen_entrant(ledger: Ledger, entry: Entry) -> Entry | None:
    if entry.race is None or entry.race.choice is None:
        return None
    return ledger.entrant_numbered(entry, entry.race.choice.number)


def is_cancelled(ledger: Ledger, entry: Entry, number: int) -> bool:
    """Whether the user has cancelled this entrant of the task's race."""
    entrant = ledger.entrant_numbered(entry, number)
    return entrant is not None and entrant.orders.cancelled


def close(ledger: Ledger, entry: Entry) -> Entry:
    """End the task's open race, if it has one. The entrants' work stays on their private refs."""
    if entry.race is None or not entry.race.is_open:
        return entry
    with ledger.transaction():
        entrants = map(ledger.last_dispatch, ledger.latest_entrants(entry))
        for dispatch in filter(None, (*entrants, ledger.dispatch_if_known(entry.race.dispatch))):
            is_cut_off = dispatch.step is Step.WORK
            ended = dispatch.ended or time.time()
            ledger.update_dispatch(dispatch.id, step=Step.ENDED, ended=ended, stale=is_cut_off)
        race = replace(entry.race, is_open=False)
        return ledger.update_entry(entry.run, entry.task.id, race=race)


def choose(ledger: Ledger, entry: Entry, choice: Choice) -> Entry:
    """Make an entrant's dispatch the task's latest, in place of the race or of an earlier choice.

    The dispatch is due for its landing, where a failure that it has becomes the task's.
    """
    with ledger.transaction():
        entry = close(ledger, ledger.entry(entry.run, entry.task.id))
        assert entry.race is not None
        kept = _take_back_choice(ledger, entry)
        entrant = ledger.entrant_numbered(entry, choice.number)
        assert entrant is not None
        update_entrant(ledger, entrant, has_won=choice.by is not None)
        dispatch = ledger.update_dispatch(
            entrant.dispatches[-1], run=entry.run, task=entry.task.id, step=Step.LAND, ended=None
        )
        return ledger.update_entry(
            entry.run,
            entry.task.id,
            dispatches=(*kept, dispatch.id),
            race=replace(entry.race, choice=choice),
            retry=entry.retry and entrant.retry,
            accepted=False,
            **_work_of(entrant),
        )


def _take_back_choice(ledger: Ledger, entry: Entry) -> tuple[str, ...]:
    """Give the task's latest work back to its entrant. Returns the task's other dispatches."""
    *kept, latest = entry.dispatches
    entrant = chosen_entrant(ledger, entry)
    if entrant:
        ledger.update_dispatch(
            latest, run=entrant.run, task=entrant.task.id, step=Step.ENDED, ended=time.time()
        )
        dispatches = tuple(dict.fromkeys((*entrant.dispatches, latest)))
        ledger.update_entry(entrant.run, entrant.task.id, dispatches=dispatches, **_work_of(entry))
        update_entrant(ledger, entrant, has_won=False)
    return tuple(kept)


def _work_of(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in _ABOUT_THE_WORK}


def failure_of(ledger: Ledger, entrant: Entry) -> Failure | None:
    """Return why an entrant failed, in the race or at its landing."""
    dispatch = ledger.last_dispatch(entrant)
    if dispatch is None or entrant.state.pending:
        return None
    return dispatch.failure


def why_not_landable(ledger: Ledger, entry: Entry, entrant: Entry) -> str | None:
    """Return why the user cannot land this entrant's work now, or None if they can."""
    if entry.is_racing:
        return "the race is not over"
    if entry.is_history or entry.state not in (TaskState.HELD, TaskState.FAILED):
        return f"the task is {entry.state}"
    if entrant.state is not TaskState.HELD:
        return "it did not pass its checks"
    if ledger.held_tests_dispatch(entry) and entrant.dispatch != entry.dispatch:
        return "later tasks already build on the winner's tests"
    return None


def failures_of_others(ledger: Ledger, entry: Entry, dispatch: Dispatch) -> tuple[Failure, ...]:
    """If `dispatch` is an entrant's in the task's race, return what stopped the other entrants."""
    entrants = ledger.latest_entrants(entry)
    others = [entrant for entrant in entrants if entrant.dispatch != dispatch.id]
    if len(others) == len(entrants):
        return ()
    found = []
    for other in others:
        if failure := failure_of(ledger, other):
            found.append(failure)
        elif other.state is TaskState.BLOCKED:
            found.append(Failure(FailureClass.UNKNOWN, f"it was blocked: {other.message}"))
    return tuple(dict.fromkeys(found))
