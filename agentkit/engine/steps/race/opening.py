"""Open a race: choose the base that all entrants start from, and record the entrants."""

from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.core.race.records import Entrant, Race
from agentkit.engine.dispatch import snapshots
from agentkit.engine.dispatch.held_dependencies import stack_held_dependencies
from agentkit.engine.dispatch.records import Records
from agentkit.engine.modes.worktree import with_held_tests
from agentkit.engine.project.project import new_id
from agentkit.engine.run.race import races
from agentkit.engine.run.task_settings import resolve_settings
from agentkit.ledger import transitions
from agentkit.ledger.ledger import NESTED_SCOPE
from agentkit.ledger.records import Entry, FailedAttempt


def open_race(records: Records) -> None:
    ledger, race = records.ledger, records.dispatch
    tip = records.context.target.tip()
    onto = stack_held_dependencies(records, tip)
    base, given_tests = with_held_tests(records, onto)
    with ledger.transaction():
        before = records.stored_entry()
        last_entrants = _last_entrants(records, before) if _is_direct_retry(records, tip) else []
        ids = []
        for number, agent in enumerate(race.lineup, 1):
            entry = _new_entrant(records, number, agent)
            for earlier in last_entrants[number - 1 : number]:
                entry = _continuing_own_work(records, entry, earlier)
            transitions.create(ledger, entry)
            ids.append(entry.task.id)
        records.update(tip=tip, base=base, given_tests=given_tests)
        records.update_entry(
            race=Race(dispatch=race.id, entrants=tuple(ids), onto=onto),
            entrants=(*before.entrants, *ids),
        )


def _is_direct_retry(records: Records, tip: str) -> bool:
    """Whether an attempt has just failed, and the user has not added to its work since.

    What the user has added is taken into that work here, so that every entrant starts with it.
    """
    if records.dispatch.earlier is None:
        return False
    earlier = records.ledger.dispatch(records.dispatch.earlier)
    amended = snapshots.with_users_commits(records.repo, records.ledger, earlier, tip)
    last = records.entry.failures[-1:]
    is_retry = any(attempt.is_retried and attempt.dispatch == earlier.id for attempt in last)
    return is_retry and amended.snapshot == earlier.snapshot


def _last_entrants(records: Records, task: Entry) -> list[Entry]:
    """Return the entrants of the task's last attempt, if that was a race."""
    entrants = records.ledger.entrants(task.entrants)
    chosen = [e.entrant for e in entrants if e.entrant and e.dispatch == records.dispatch.earlier]
    return [e for e in entrants if chosen and e.entrant and e.entrant.race == chosen[0].race]


def _new_entrant(records: Records, number: int, agent: str) -> Entry:
    race, task = records.dispatch, records.task
    chosen = resolve_settings(records.run, replace(task, entrant=agent))
    return Entry(
        run=records.run.id,
        task=Task(
            id=f"{race.id}.e{number}",
            text=task.title,
            provider=task.provider,
            account=task.account,
            model=task.model,
            effort=task.effort,
            entrant=agent,
        ),
        target=records.run.target,
        scope=NESTED_SCOPE,
        inbox=new_id("i"),
        attempts=race.attempt - 1,
        failures=records.entry.failures,
        answers=records.entry.answers,
        entrant=Entrant(
            race=race.id,
            task=task.id,
            number=number,
            provider=chosen.provider.name,
            model=chosen.launch.model,
            earlier=race.earlier,
        ),
    )


def _continuing_own_work(records: Records, entry: Entry, earlier: Entry) -> Entry:
    """Let an entrant that failed in the last race start from its own work, as any retry does."""
    assert entry.entrant is not None
    ledger = records.ledger
    dispatch, failure = ledger.last_dispatch(earlier), races.failure_of(ledger, earlier)
    if (
        not (dispatch and dispatch.snapshot and failure)
        or earlier.task.entrant != entry.task.entrant
    ):
        return entry
    if dispatch.task != earlier.task.id:  # it was chosen, so the task's latest work is its own
        return entry
    last = entry.failures[-1]
    others = (other for other in (last.failure, *last.others) if other != failure)
    own = FailedAttempt(
        dispatch=dispatch.id, number=dispatch.attempt, failure=failure, others=tuple(others)
    )
    return replace(
        entry,
        failures=(*entry.failures[:-1], own),
        entrant=replace(entry.entrant, earlier=dispatch.id),
    )
