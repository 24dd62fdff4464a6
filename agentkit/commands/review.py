"""The user's verdicts on finished work: accept it, have it redone, or take it back."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from msgspec import Struct

from agentkit.commands import control, current_settings, land, revert, send, wait
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import GIVEN_UP, Failure, FailureClass, TaskState
from agentkit.engine.project import steering
from agentkit.engine.project.callers import refuse_worker
from agentkit.engine.project.lookup import find_run, find_task
from agentkit.engine.project.project import Project
from agentkit.engine.project.run_tasks import gathered_entries
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Attempt, Entry, Event, Run

Verdict = Literal["accept", "redo", "revert"]

_EVENT = "verdict"
_UNFINISHED = (TaskState.FAILED, TaskState.BLOCKED, TaskState.CANCELLED, TaskState.INTERRUPTED)
_SENT_BACK = Failure(FailureClass.REVIEW, "it landed, and the user sent it back with a message")


class Decided(Struct, frozen=True, kw_only=True):
    run: str
    task: str
    verdict: Verdict
    landing: tuple[str, ...] = ()
    """Held tasks that are now checked again and landed: this one, and its held ancestors."""
    commit: str | None = None
    """The one that undid landed work."""
    dependents: tuple[str, ...] = ()
    """Landed tasks that were built on what was undone."""
    done: bool = False
    """Whether a reverted task is still done, as when it has landed more than once."""
    restore: str | None = None
    """The command that brings discarded work back."""
    paused: bool = False
    """Whether the run is, so that a redo waits for `resume`."""


def to_review(project: Project, name: str | None = None, *, again: bool = False) -> list[str]:
    """The ids of a run's tasks that await a verdict; with `again`, the accepted ones too."""
    run = find_run(project, name)
    entries = gathered_entries(project.ledger, run)
    settled = () if again else accepted(wait.events(project, run.id), entries)
    return undecided(project.ledger, entries, settled)


def possible_verdicts(project: Project, name: str) -> tuple[Verdict, ...]:
    run, entry, _ = find_task(project, name)
    return _possible(run, entry)


def accept(project: Project, name: str) -> Decided:
    """Note that the work is good. Held work is checked again and landed, as by `land`."""
    run, entry = _subject(project, name, "accept")
    landing: tuple[str, ...] = ()
    if entry.state is TaskState.HELD:
        landing = land.land(project, _full_name(entry)).tasks
    _record(project, entry, "accept")
    return Decided(run=run.id, task=entry.task.id, verdict="accept", landing=landing)


def redo(project: Project, name: str, note: str, *, check: bool = True) -> Decided:
    """Have a worker go on from the task's work, with a note. Landed work is reverted first."""
    send.require_fit(note, "note")
    run, entry = _subject(project, name, "redo")
    current_settings.read(project, run)  # wrong settings are refused before anything is undone
    undone = _revert_if_landed(project, entry, check)
    if undone:
        _start_over(project, run, entry, note)
    else:
        send.send(project, _full_name(entry), note)
    _record(project, entry, "redo")
    return Decided(
        run=run.id,
        task=entry.task.id,
        verdict="redo",
        commit=undone.commit if undone else None,
        dependents=tuple(undone.dependents) if undone else (),
        paused=project.ledger.run(run.id).orders.paused,
    )


def take_back(project: Project, name: str, *, check: bool = True) -> Decided:
    """Revert the task's work if it has landed, and otherwise discard it."""
    run, entry = _subject(project, name, "revert")
    undone = _revert_if_landed(project, entry, check)
    dropped = None if undone else land.discard(project, _full_name(entry))
    _record(project, entry, "revert")
    return Decided(
        run=run.id,
        task=entry.task.id,
        verdict="revert",
        commit=undone.commit if undone else None,
        dependents=tuple(undone.dependents) if undone else (),
        done=bool(undone and undone.done),
        restore=dropped.restore if dropped else None,
    )


def accepted(events: Iterable[Event], entries: Sequence[Entry]) -> list[str]:
    """Acceptance is of the work as it stood: another turn, or a failure to land, ends it."""
    standing: set[str | None] = set()
    for event in events:
        if (event.type, event.state) == (_EVENT, "accept"):
            standing.add(event.task)
        elif (event.type, event.state) == ("turn", "started"):
            standing.discard(event.task)
    return [e.task.id for e in entries if e.task.id in standing and e.state.succeeded]


def undecided(ledger: Ledger, entries: Sequence[Entry], settled: Iterable[str]) -> list[str]:
    done, run = set(settled), cache(ledger.run)
    return [e.task.id for e in entries if e.task.id not in done and _possible(run(e.run), e)]


def _possible(run: Run, entry: Entry) -> tuple[Verdict, ...]:
    if entry.origin or entry.moved_to or not entry.dispatches or entry.reason in GIVEN_UP:
        return ()
    if entry.is_history:
        return ("accept",) if entry.state.succeeded else ()
    if _has_landed(entry) or entry.state is TaskState.HELD:
        return ("accept", "redo", "revert")
    if entry.state is TaskState.DONE:
        return ("accept",)
    if entry.state in _UNFINISHED:
        return ("redo", "revert") if run.mode.lands else ("redo",)
    return ()


def _revert_if_landed(project: Project, entry: Entry, check: bool) -> revert.Reverted | None:
    if not _has_landed(entry):
        return None
    return revert.revert(project, entry.dispatches[-1], check=check)


def _has_landed(entry: Entry) -> bool:
    return entry.state is TaskState.LANDED


def _full_name(entry: Entry) -> str:
    return f"{entry.run}:{entry.task.id}"


def _subject(project: Project, name: str, verdict: Verdict) -> tuple[Run, Entry]:
    refuse_worker(project, "give a verdict")
    run, entry, _ = find_task(project, name)
    if verdict not in (possible := _possible(run, entry)):
        state = entry.reason if entry.reason in GIVEN_UP else entry.state
        raise AgentkitError(
            "nothing-to-review",
            f"{entry.task.id} is {state}, and has no work to {verdict} in {run.id}",
            f"it takes {' or '.join(possible)}" if possible else "see `agentkit status`",
        )
    return run, entry


def _record(project: Project, entry: Entry, verdict: Verdict) -> None:
    about = {"task": entry.task.id, "dispatch": entry.dispatch, "state": verdict}
    project.ledger.note(entry.run, _EVENT, **about)


def _start_over(project: Project, run: Run, entry: Entry, note: str) -> None:
    """Queue a new attempt at a reverted task. It starts from the work, while git still has that."""
    ledger = project.ledger
    last = ledger.dispatch(entry.dispatches[-1])
    is_kept = bool(last.snapshot and project.repo.commit(last.snapshot))
    sent_back = Attempt(dispatch=last.id, number=last.attempt, failure=_SENT_BACK)
    now = current_settings.read(project, run)
    with steering.steering(project) as steer:
        entry = ledger.entry(entry.run, entry.task.id)
        if entry.is_history or entry.dispatch != last.id or entry.state.pending:
            task = entry.task.id
            raise AgentkitError(
                "taken-over",
                f"{task} was reverted, but another command has started it again meanwhile",
                f'give it your note with: agentkit send {task} "…"',
            )
        if entry.state.succeeded:  # through an earlier landing, which the new work builds on
            entry = transitions.revert(ledger, entry, "reverted", "it was sent back")
        now.record(ledger)
        entry = now.name_again(ledger, entry, Order.CONTINUE)
        project.inbox(entry).put(note)
        control.put_back(ledger, entry, fresh=not is_kept, failures=(*entry.failures, sent_back))
        control.carry_on(steer, entry)
