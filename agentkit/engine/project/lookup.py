"""Finding what the user means by a name: a task, a dispatch or a run."""

import shlex
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.states import GIVEN_UP
from agentkit.core.units import listed
from agentkit.engine.project.project import Project
from agentkit.ledger.ledger import DamagedRecord, Ledger
from agentkit.ledger.records import Dispatch, Entry, Run

_SHORTEST_BARE_ID = 4
_RUNS_SEARCHED_FOR_A_NEAR_MISS = 5


class Found(NamedTuple):
    run: Run
    entry: Entry
    dispatch: Dispatch | None
    """The one that was named, or else the task's latest."""


def find_run(project: Project, name: str | None) -> Run:
    """With no name, the latest. A task or a dispatch stands for its run."""
    if name is None:
        if latest := project.ledger.runs(most=1):
            return latest[0]
        raise AgentkitError("no-run", "nothing has run here yet", "start with `agentkit run --all`")
    found = find(project, name)
    return found if isinstance(found, Run) else found.run


def find_task(project: Project, name: str) -> Found:
    ledger = project.ledger
    found = find(project, name)
    if isinstance(found, Found):
        return found
    entries = ledger.entries(found.id)
    if len(entries) == 1:
        return _found(ledger, entries[0])
    ids = listed([entry.task.id for entry in entries])
    raise UsageError("usage", f"{name} is a run, not a task", f"name one of its tasks: {ids}")


def find(project: Project, name: str) -> Run | Found:
    ledger = project.ledger
    if entry := Names(project).entry(name):
        return _found(ledger, entry)
    folded = name.lower()
    is_bare = folded[1:2] != "-" and len(folded) >= _SHORTEST_BARE_ID
    prefixes = [f"d-{folded}", f"r-{folded}"] if is_bare else [folded] if folded[1:2] == "-" else []
    runs = [run for prefix in prefixes for run in ledger.runs(prefix)]
    dispatches = [dispatch for prefix in prefixes for dispatch in ledger.dispatches(prefix)]
    dispatches = [d for d in dispatches if d.id.count(".") == name.count(".")]  # no children
    ids = [run.id for run in runs] + [dispatch.id for dispatch in dispatches]
    if len(ids) > 1:
        raise UsageError("ambiguous-id", f"{name} could be {listed(ids)}", "give more of the id")
    if runs:
        return runs[0]
    if dispatches:
        (dispatch,) = dispatches
        return Found(ledger.run(dispatch.run), ledger.entry_of(dispatch), dispatch)
    for damaged in ledger.damaged:
        if damaged.startswith(tuple(prefixes)):
            raise DamagedRecord(damaged)
    recent = ledger.runs(most=_RUNS_SEARCHED_FOR_A_NEAR_MISS)
    known = [entry.task.id for run in recent for entry in ledger.entries(run.id)]
    hint = did_you_mean(name, [*known, *(run.id for run in recent)])
    raise UsageError(
        "unknown-task",
        f"no task, dispatch or run named {name} has been started here",
        hint or "`agentkit status` lists the latest run",
    )


def require_own(entry: Entry) -> None:
    """For what cannot be done to a child or a reviewer."""
    if origin := entry.origin:
        message = f"{entry.task.id} works for {origin.dispatch}, and is no task of its own"
        raise AgentkitError("nested-task", message, f"name {origin.dispatch} instead")


class Names:
    """What the names of tasks mean just now. It reads the branch and each run at most once."""

    def __init__(self, project: Project) -> None:
        self._ledger = project.ledger
        self._branch = cache(project.repo.branch)
        self._run = cache(self._ledger.run_if_known)

    def of(self, entry: Entry) -> str:
        """The shortest name that means this very record, quoted for a shell."""
        bare = entry.task.id
        meant = self.entry(bare)
        return shlex.quote(bare if meant and meant.run == entry.run else f"{entry.run}:{bare}")

    def entry(self, name: str) -> Entry | None:
        """The latest, skipping runs that only found the task done. Open work outranks a review."""
        entries = self._ledger.entries_named(name)
        if not entries and ":" in name:
            prefix, _, task_id = name.rpartition(":")
            slug, named = prefix.casefold(), self._ledger.entries_named(task_id)
            for entry in named:
                if slug in (entry.run, self._of_run(entry, lambda run: run.request.parent)):
                    return entry
            entries = [e for e in named if self._of_run(e, lambda run: run.slug.casefold()) == slug]
        entries = self._of_this_branch(entries)
        if len(entries) < 2:
            return next(iter(entries), None)
        latest = entries[0]
        plan = self._of_run(latest, lambda run: run.plan)
        if latest.state.succeeded and latest.scope != (plan or ""):  # a review
            work = self._ledger.current(latest.target, plan or "", latest.task.key)
            if work and not work.state.succeeded and work.reason not in GIVEN_UP:
                return work
        current = (entry for entry in entries if not entry.is_history)
        return next((e for e in current if self._of_run(e, lambda run: run.plan) == plan), latest)

    def _of_this_branch(self, entries: list[Entry]) -> list[Entry]:
        """The tasks that land on the checkout's branch or were started from it, or else all.

        A task counts as started here even after a run on another branch has taken it over.
        """
        present = [entry for entry in entries if not entry.moved_to]
        if len({entry.target for entry in present}) < 2:
            return present
        branch = self._branch()
        here = {
            (entry.target, entry.scope)
            for entry in entries
            if branch in (entry.target, self._of_run(entry, lambda run: run.branch))
        }
        return [entry for entry in present if (entry.target, entry.scope) in here] or present

    def _of_run(self, entry: Entry, field: Callable[[Run], str | None]) -> str | None:
        """None also where the run's record is damaged."""
        run = self._run(entry.run)
        return field(run) if run else None


def _found(ledger: Ledger, entry: Entry) -> Found:
    return Found(ledger.run(entry.run), entry, ledger.last_dispatch(entry))
