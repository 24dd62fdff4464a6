"""`discard`: delete a task's work that has not landed."""

from msgspec import Struct

from agentkit.commands.land import is_held
from agentkit.core.errors import AgentkitError
from agentkit.core.states import GIVEN_UP
from agentkit.core.units import listed
from agentkit.engine.dispatch import snapshots
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_task, require_top_level
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.engine.run.race import races
from agentkit.engine.run.schedule import graph_of
from agentkit.hosts import resident
from agentkit.hosts.slots.pool import Pool
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run, Step


class Discarded(Struct, frozen=True):
    task: str
    commit: str | None
    restore: str | None
    """The command that brings the work back, until git collects its garbage."""


def discard(project: Project, name: str) -> Discarded:
    """Delete a task's work that has not landed, and free its worktree.

    The task stays open in the plan.
    """
    ledger = project.ledger
    run, entry, _ = find_task(project, name)
    with run_control.change_and_wake(project) as control:
        entry = ledger.entry(run.id, entry.task.id)
        if not entry.has_own_work:
            entry = ownership.require_owned(control, entry)
        require_top_level(entry)
        _require_discardable(ledger, run, entry)
        _require_no_dependents(ledger, run, entry)
        dispatches = list(filter(None, map(ledger.dispatch_if_known, entry.dispatches)))
        workers = filter(None, map(ledger.last_dispatch, races.workers_of(ledger, entry)))
        commit = next((d.snapshot for d in (*workers, *reversed(dispatches)) if d.snapshot), None)
        for dispatch in dispatches:
            ledger.update_dispatch(dispatch.id, step=Step.ENDED)
        entry = races.close(ledger, entry)
        restore = commit and f"git branch restored {commit}"
        message = f"the work was discarded; `{restore}` restores it" if restore else None
        transitions.discard(ledger, entry, message)
        control.wake_if_live(run.id)
    pool = Pool(project.repo, run.settings.worktree)
    entrants = races.entrant_dispatches(ledger, entry)
    holders = {*entry.dispatches, *(dispatch.id for dispatch in entrants)}
    for slot in pool.slots():
        if slot.record.holder and slot.record.holder in holders:
            resident.stop_and_clean_up(project.dispatch_folder(slot.record.holder))
            slot.release()
    if entry.race:
        races.frozen_repository(project, entry.race.dispatch).delete()
    snapshots.delete_refs(project.repo, dispatches)
    snapshots.delete_branches(project.repo, map(ledger.dispatch, entry.nested))
    snapshots.delete_branches(project.repo, entrants)
    return Discarded(entry.task.id, commit, restore)


def _require_discardable(ledger: Ledger, run: Run, entry: Entry) -> None:
    task = entry.task.id
    if not run.mode.lands:
        message = f"{task} ran in {run.mode} mode, so it has no work to discard"
        hint = f"`agentkit diff {task}` shows what it changed, if anything"
        raise AgentkitError("no-work", message, hint)
    if entry.state.succeeded and not entry.branch:
        raise AgentkitError(
            "already-landed",
            f"cannot discard {task}: it is already {entry.state}",
            f"to undo it, run `agentkit revert {task}`",
        )
    dispatch = ledger.last_dispatch(entry)
    if dispatch and dispatch.move and dispatch.step is Step.LAND and not entry.is_history:
        hint = f"run `agentkit resume {task}` first, to find out whether it has landed"
        raise AgentkitError("still-running", f"{task} stopped in the middle of landing", hint)
    if entry.state.active or (races.has_open_turn(ledger, entry) and not entry.is_history):
        raise AgentkitError(
            "still-running",
            f"cannot discard {task}: it is {entry.state}",
            f"stop it first with `agentkit cancel {task}`",
        )
    if not entry.has_own_work or entry.reason in GIVEN_UP:
        raise AgentkitError("no-work", f"{task} has no work to discard in {run.id}")


def _require_no_dependents(ledger: Ledger, run: Run, entry: Entry) -> None:
    """Refuse to discard work that a held or running task was built on."""
    if entry.state.succeeded or entry.is_history or ledger.held_tests_dispatch(entry):
        return  # no task was built on this work
    task = entry.task.id
    entries = ledger.entries(run.id)
    dependents = set(graph_of(run, entries).dependents(task))
    with_work = (e for e in entries if is_held(ledger, e) or e.state.active)
    built_on = [e.task.id for e in with_work if e.task.id in dependents]
    if built_on:
        raise AgentkitError(
            "has-dependents",
            f"cannot discard {task}: the work of {listed(built_on)} is built on it",
            f"discard {built_on[-1]} first",
        )
