"""Take a worker's own recommendation once its question has waited for `run.question_wait`."""

import time
from collections.abc import Iterable

from agentkit.core.lifecycle import may_start
from agentkit.core.units import parse_duration
from agentkit.engine.run.answers import automatic_answers, record_answers
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run

_TAKEN = "nobody answered in time, so the worker's recommendation was taken"


def take_when_due(ledger: Ledger, run: Run, entries: Iterable[Entry]) -> float | None:
    """Answer the task that has waited longest, if its time is up. Return that task's deadline."""
    waiting = [
        (_asked_at(ledger, entry), entry.task.id)
        for entry in entries
        if automatic_answers(run, entry) and may_start(run.orders, entry.orders, entry.task.id)
    ]
    if not waiting:
        return None
    asked_at, task_id = min(waiting)
    deadline = asked_at + parse_duration(run.settings.run.question_wait)
    if deadline <= time.time():
        _take(ledger, run, task_id)
    return deadline


def _take(ledger: Ledger, run: Run, task_id: str) -> None:
    """Answer a task's questions with their recommendations, unless a command has come first.

    Either way the run's revision has changed afterwards, so the supervisor reads the run again.
    """
    with ledger.transaction():
        if ledger.has_changed_since(run):
            return
        ledger.update_run(run.id, revision=run.revision + 1)
        entry = ledger.entry(run.id, task_id)
        answers = automatic_answers(run, entry)
        if not answers:
            return
        entry = record_answers(ledger, entry, answers)
        if not entry.questions:
            transitions.requeue(ledger, entry, message=_TAKEN)


def _asked_at(ledger: Ledger, entry: Entry) -> float:
    """Return when the task stopped to ask, or else when its worker fell silent."""
    if entry.ended:
        return entry.ended
    assert entry.dispatch is not None
    dispatch = ledger.dispatch(entry.dispatch)
    return dispatch.idle_since or dispatch.started
