"""Resolve a name that the user typed to a task, a dispatch or a run."""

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
_RUNS_SEARCHED_FOR_HINT = 5
_BLANK_IDS = ("", "r-", "d-")
"""What is left of an id that came from an unset variable. Every id starts with one of these."""


class FoundTask(NamedTuple):
    """A task that a name refers to."""

    run: Run
    entry: Entry
    dispatch: Dispatch | None
    """The dispatch that was named, or else the task's latest."""


def find_run(project: Project, name: str | None) -> Run:
    """Return the named run, the run of the named task or dispatch, or with no name the latest."""
    if name is None:
        latest = project.ledger.runs(most=1)
        if latest:
            return latest[0]
        raise AgentkitError("no-run", "nothing has run here yet", "start with `agentkit run --all`")
    found = find(project, name)
    return found if isinstance(found, Run) else found.run


def find_task(project: Project, name: str) -> FoundTask:
    """Return the named task or dispatch. A run's id is accepted if the run has exactly one task."""
    ledger = project.ledger
    found = find(project, name)
    if isinstance(found, FoundTask):
        return found
    entries = ledger.entries(found.id)
    if len(entries) == 1:
        return _with_latest_dispatch(ledger, entries[0])
    ids = listed([entry.task.id for entry in entries])
    raise UsageError("usage", f"{name} is a run, not a task", f"name one of its tasks: {ids}")


def find(project: Project, name: str) -> Run | FoundTask:
    """Return what a name refers to: a task's id, or else the start of a run's or dispatch's id."""
    if name.strip().lower() in _BLANK_IDS:
        raise UsageError("unknown-task", f"the id {name!r} is blank", "name a task or a run")
    ledger = project.ledger
    entry = TaskNames(project).entry(name)
    if entry:
        return _with_latest_dispatch(ledger, entry)
    prefixes = _id_prefixes(name)
    runs = [run for prefix in prefixes for run in ledger.runs(prefix)]
    dispatches = [dispatch for prefix in prefixes for dispatch in ledger.dispatches(prefix)]
    # A child's id is its parent's with a suffix after a dot, so the parent's id would match it too.
    dispatches = [dispatch for dispatch in dispatches if dispatch.id.count(".") == name.count(".")]
    ids = [run.id for run in runs] + [dispatch.id for dispatch in dispatches]
    if len(ids) > 1:
        raise UsageError("ambiguous-id", f"{name} could be {listed(ids)}", "type more of the id")
    if runs:
        return runs[0]
    if dispatches:
        (dispatch,) = dispatches
        return FoundTask(ledger.run(dispatch.run), ledger.entry_of(dispatch), dispatch)
    for damaged in ledger.damaged:
        if damaged.startswith(tuple(prefixes)):
            raise DamagedRecord(damaged)
    recent = ledger.runs(most=_RUNS_SEARCHED_FOR_HINT)
    known = [entry.task.id for run in recent for entry in ledger.entries(run.id)]
    hint = did_you_mean(name, [*known, *(run.id for run in recent)])
    raise UsageError(
        "unknown-task",
        f"no task, attempt or run named {name} has been started here",
        hint or "`agentkit runs` lists the runs",
    )


def _id_prefixes(name: str) -> list[str]:
    """Return the id prefixes that a name can mean. The user may leave out `d-` or `r-`."""
    name = name.lower()
    if name[1:2] == "-":
        return [name]
    if len(name) >= _SHORTEST_BARE_ID:
        return [f"d-{name}", f"r-{name}"]
    return []


def task_name(project: Project, run_id: str, task_id: str) -> str:
    """Return the shortest name by which a command finds this run's task, quoted for a shell."""
    names, exact = TaskNames(project), f"{run_id}:{task_id}"
    entry = names.entry(exact)
    return names.name_of(entry) if entry else shlex.quote(exact)


def require_top_level(entry: Entry) -> None:
    """Raise if the entry is a child, a reviewer or an entrant, and not a top-level task."""
    if entry.origin:
        parent = entry.origin.dispatch
        message = f"{entry.task.id} is part of attempt {parent}, not a separate task"
        raise AgentkitError("nested-task", message, f"name {parent} instead")
    if entry.entrant:
        number, task = entry.entrant.number, entry.entrant.task
        message = f"{entry.task.id} is entrant {number} of {task}, not a separate task"
        raise AgentkitError("nested-task", message, f"name {task} instead")


def find_entrant(project: Project, name: str, number: int) -> FoundTask:
    """Return an entrant of the named task's latest race."""
    run, entry, _ = find_task(project, name)
    entrant = entrant_of(project.ledger, entry, number)
    if entry.race and entry.race.choice and entry.race.choice.number == number:
        entrant = entry  # the task has taken its work, and may have added to it since
    return FoundTask(run, entrant, project.ledger.last_dispatch(entrant))


def entrant_of(ledger: Ledger, entry: Entry, number: int) -> Entry:
    """Return the entry of the task's entrant with this number, or raise."""
    task = entry.task.id
    if entry.race is None:
        message = f"{task} has no entrants, because its latest attempt is not a race"
        raise UsageError("unknown-entrant", message, "leave out --entrant")
    ids = entry.race.entrants
    if not 1 <= number <= len(ids):
        hint = f"its entrants are numbered from 1 to {len(ids)}"
        raise UsageError("unknown-entrant", f"{task} has no entrant {number}", hint)
    entrant = ledger.entrant_numbered(entry, number)
    if entrant is None:
        raise DamagedRecord(ids[number - 1])
    return entrant


class TaskNames:
    """Translates between task names and entries. It reads the branch and each run only once."""

    def __init__(self, project: Project) -> None:
        self._ledger = project.ledger
        self._branch = cache(project.repo.branch)
        self._run = cache(self._ledger.run_if_known)

    def name_of(self, entry: Entry) -> str:
        """Return the shortest name that resolves to exactly this entry, quoted for a shell."""
        resolved = self.entry(entry.task.id)
        if resolved and resolved.run == entry.run:
            return shlex.quote(entry.task.id)
        return shlex.quote(f"{entry.run}:{entry.task.id}")

    def entry(self, name: str) -> Entry | None:
        """Return the entry that `TASK`, `RUN:TASK` or `SLUG:TASK` refers to, if any."""
        entries = self._ledger.entries_named(name)
        if not entries and ":" in name:
            prefix, _, task_id = name.rpartition(":")
            prefix = prefix.casefold()
            for entry in self._ledger.entries_named(task_id):
                if prefix in (entry.run, self._run_field(entry, lambda run: run.request.parent)):
                    return entry
                if prefix == self._run_field(entry, lambda run: run.slug.casefold()):
                    entries.append(entry)
        return self._choose(self._prefer_this_branch(entries))

    def _choose(self, entries: list[Entry]) -> Entry | None:
        """Choose among the entries of one name, which are sorted newest first.

        The newest entry decides the plan, and that plan's current record is preferred to history.
        A task's unfinished work is preferred to a finished review of the task.
        """
        if not entries:
            return None
        latest = entries[0]
        if len(entries) == 1:
            return latest
        plan = self._run_field(latest, lambda run: run.plan)
        is_review = latest.scope != (plan or "")
        if is_review and latest.state.succeeded:
            work = self._ledger.current(latest.target, plan or "", latest.task.key)
            if work and not work.state.succeeded and work.reason not in GIVEN_UP:
                return work
        for entry in entries:
            if not entry.is_history and self._run_field(entry, lambda run: run.plan) == plan:
                return entry
        return latest

    def _prefer_this_branch(self, entries: list[Entry]) -> list[Entry]:
        """Keep the entries that land on the checkout's branch or were started from it, if any do.

        Entries that were taken over are dropped. Their task still counts as started from this
        branch, even if a run on another branch took it over.
        """
        present = [entry for entry in entries if not entry.moved_to]
        if len({entry.target for entry in present}) < 2:
            return present
        branch = self._branch()
        here = {
            (entry.target, entry.scope)
            for entry in entries
            if branch in (entry.target, self._run_field(entry, lambda run: run.branch))
        }
        return [entry for entry in present if (entry.target, entry.scope) in here] or present

    def _run_field(self, entry: Entry, field: Callable[[Run], str | None]) -> str | None:
        """Return a field of the entry's run, or None if the run's record is damaged."""
        run = self._run(entry.run)
        return field(run) if run else None


def _with_latest_dispatch(ledger: Ledger, entry: Entry) -> FoundTask:
    return FoundTask(ledger.run(entry.run), entry, ledger.last_dispatch(entry))
