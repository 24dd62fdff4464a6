"""`review`: the user's verdicts on finished work, which are accept, redo and revert."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import current_settings, discard, land, resume, revert, send
from agentkit.commands.events import events
from agentkit.core.errors import AgentkitError
from agentkit.core.lifecycle import Order
from agentkit.core.states import GIVEN_UP, Failure, FailureClass, TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_run, find_task
from agentkit.engine.project.project import Project
from agentkit.engine.project.run_tasks import entries_with_child_runs
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Event, FailedAttempt, Run

Verdict = Literal["accept", "redo", "revert"]

_VERDICT_EVENT = "verdict"
_UNFINISHED = (TaskState.FAILED, TaskState.BLOCKED, TaskState.CANCELLED, TaskState.INTERRUPTED)
_SENT_BACK = Failure(
    FailureClass.REVIEW, "the task landed, and the user sent it back with a message"
)


class Decided(Struct, frozen=True, kw_only=True):
    """The result of `accept`, `redo` or `take_back`."""

    run: str
    task: str
    verdict: Verdict
    landing: tuple[str, ...] = ()
    """Held tasks that are now checked again and landed: this one, and its held ancestors."""
    commit: str | None = None
    """The commit that reverted the landed work."""
    dependents: tuple[str, ...] = ()
    """Landed tasks that were built on what was undone."""
    done: bool = False
    """Whether a reverted task is still done, as when it has landed more than once."""
    restore: str | None = None
    """The command that brings discarded work back."""
    paused: bool = False
    """Whether the run is paused, so that a redo waits for `resume`."""


def to_review(project: Project, name: str | None = None, *, again: bool = False) -> list[str]:
    """Return the ids of a run's tasks that are left to review. `again` includes accepted ones."""
    run = find_run(project, name)
    entries = entries_with_child_runs(project.ledger, run)
    already_accepted = () if again else accepted_tasks(events(project, run.id), entries)
    return undecided_tasks(project.ledger, entries, already_accepted)


def possible_verdicts(project: Project, name: str) -> tuple[Verdict, ...]:
    """Return what the user can do with a task in a review: accept, redo or revert."""
    run, entry, _ = find_task(project, name)
    return _verdicts_for(run, entry)


def accept(project: Project, name: str) -> Decided:
    """Accept a task's work. Held work is checked again and landed, as by `land`."""
    run, entry = _find_for_verdict(project, name, "accept")
    landing: tuple[str, ...] = ()
    if entry.state is TaskState.HELD:
        landing = land.land(project, _full_name(entry)).tasks
    _record_verdict(project, entry, "accept")
    return Decided(run=run.id, task=entry.task.id, verdict="accept", landing=landing)


def redo(project: Project, name: str, note: str, *, check: bool = True) -> Decided:
    """Have a worker continue the task's work, with a note. Landed work is reverted first."""
    send.validate_text(note, "note")
    run, entry = _find_for_verdict(project, name, "redo")
    current_settings.read(project, run)  # wrong settings are refused before anything is undone
    undone = _revert_if_landed(project, entry, check)
    if undone:
        _queue_new_attempt(project, run, entry, note)
    else:
        send.send(project, _full_name(entry), note)
    _record_verdict(project, entry, "redo")
    decided = Decided(
        run=run.id,
        task=entry.task.id,
        verdict="redo",
        paused=project.ledger.run(run.id).orders.paused,
    )
    if undone:
        return replace(decided, commit=undone.commit, dependents=tuple(undone.dependents))
    return decided


def take_back(project: Project, name: str, *, check: bool = True) -> Decided:
    """Revert the task's work if it has landed, and otherwise discard it."""
    run, entry = _find_for_verdict(project, name, "revert")
    decided = Decided(run=run.id, task=entry.task.id, verdict="revert")
    undone = _revert_if_landed(project, entry, check)
    if undone:
        dependents = tuple(undone.dependents)
        decided = replace(decided, commit=undone.commit, dependents=dependents, done=undone.done)
    else:
        decided = replace(decided, restore=discard.discard(project, _full_name(entry)).restore)
    _record_verdict(project, entry, "revert")
    return decided


def accepted_tasks(run_events: Iterable[Event], entries: Sequence[Entry]) -> list[str]:
    """Return the ids of accepted tasks. Another turn, or a failure to land, ends an acceptance."""
    accepted_ids: set[str | None] = set()
    for event in run_events:
        if (event.type, event.state) == (_VERDICT_EVENT, "accept"):
            accepted_ids.add(event.task)
        elif (event.type, event.state) == ("turn", "started"):
            accepted_ids.discard(event.task)
    return [e.task.id for e in entries if e.task.id in accepted_ids and e.state.succeeded]


def undecided_tasks(
    ledger: Ledger, entries: Sequence[Entry], already_accepted: Iterable[str]
) -> list[str]:
    """Return the ids of the tasks that can take a verdict, except those already accepted."""
    skipped, run_of = set(already_accepted), cache(ledger.run)
    return [
        entry.task.id
        for entry in entries
        if entry.task.id not in skipped and _verdicts_for(run_of(entry.run), entry)
    ]


def _verdicts_for(run: Run, entry: Entry) -> tuple[Verdict, ...]:
    if entry.origin or entry.moved_to or not entry.dispatches or entry.reason in GIVEN_UP:
        return ()
    if entry.is_history:
        return ("accept",) if entry.state.succeeded else ()
    if entry.state in (TaskState.LANDED, TaskState.HELD):
        return ("accept", "redo", "revert")
    if entry.state is TaskState.DONE:
        return ("accept",)
    if entry.state in _UNFINISHED:
        return ("redo", "revert") if run.mode.lands else ("redo",)
    return ()


def _revert_if_landed(project: Project, entry: Entry, check: bool) -> revert.Reverted | None:
    if entry.state is not TaskState.LANDED:
        return None
    return revert.revert(project, entry.dispatches[-1], check=check)


def _full_name(entry: Entry) -> str:
    return f"{entry.run}:{entry.task.id}"


def _find_for_verdict(project: Project, name: str, verdict: Verdict) -> tuple[Run, Entry]:
    """Find the named task. Raises if it cannot take this verdict."""
    refuse_worker(project, "accept, redo or revert a task")
    run, entry, _ = find_task(project, name)
    possible = _verdicts_for(run, entry)
    if verdict not in possible:
        state = entry.reason if entry.reason in GIVEN_UP else entry.state
        raise AgentkitError(
            "nothing-to-review",
            f"{entry.task.id} is {state}, and has no work to {verdict} in {run.id}",
            f"you can {' or '.join(possible)} it" if possible else "see `agentkit status`",
        )
    return run, entry


def _record_verdict(project: Project, entry: Entry, verdict: Verdict) -> None:
    about = {"task": entry.task.id, "dispatch": entry.dispatch, "state": verdict}
    project.ledger.record_event(entry.run, _VERDICT_EVENT, **about)


def _queue_new_attempt(project: Project, run: Run, entry: Entry, note: str) -> None:
    """Requeue a reverted task. The attempt starts from the reverted work, if git still has it."""
    ledger = project.ledger
    last = ledger.dispatch(entry.dispatches[-1])
    is_kept = bool(last.snapshot and project.repo.commit(last.snapshot))
    sent_back = FailedAttempt(dispatch=last.id, number=last.attempt, failure=_SENT_BACK)
    current = current_settings.read(project, run)
    with run_control.change_and_wake(project) as control:
        entry = ledger.entry(entry.run, entry.task.id)
        if entry.is_history or entry.dispatch != last.id or entry.state.pending:
            task = entry.task.id
            raise AgentkitError(
                "taken-over",
                f"{task} was reverted, but another command has already started it again",
                f'send your note to its worker: agentkit send {task} "…"',
            )
        if entry.state.succeeded:  # through an earlier landing, which the new work builds on
            entry = transitions.revert(
                ledger, entry, "reverted", "the task was reverted to be done again"
            )
        current.store(ledger)
        entry = current.give_order(ledger, entry, Order.CONTINUE)
        project.inbox(entry).put(note)
        resume.requeue_task(ledger, entry, fresh=not is_kept, failures=(*entry.failures, sent_back))
        resume.continue_with_dependents(control, entry)
