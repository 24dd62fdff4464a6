"""Find the run or the task that `pause`, `cancel` and `resume` act on."""

from collections.abc import Callable

from agentkit.engine.project import dropped_commits, run_control
from agentkit.engine.project.lookup import FoundTask, find, find_run
from agentkit.engine.project.project import Project
from agentkit.engine.run import ownership
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Entry, Run

_RUNS_THAT_MAY_BE_LIVE = 50


def resolve(
    project: Project, name: str | None, default: Callable[[Project], Run]
) -> tuple[Run, Entry | None]:
    """Return the run that `name` means, and the task's entry if it names a task."""
    if name is None:
        return default(project), None
    found = find(project, name)
    if isinstance(found, FoundTask):
        return found.run, found.entry
    return found, None


def newest_live_run(project: Project) -> Run | None:
    recent = project.ledger.runs_last_woken(_RUNS_THAT_MAY_BE_LIVE)
    live = (run for run in recent if run_control.is_live(project, run))
    return max(live, key=lambda run: run.started, default=None)


def last_active_run(project: Project) -> Run:
    """Return the newest live run, or else the run that was active last."""
    live = newest_live_run(project)
    if live:
        return live
    recent = project.ledger.runs_last_woken(_RUNS_THAT_MAY_BE_LIVE)
    return recent[0] if recent else find_run(project, None)


def entry_for_order(control: run_control.RunControl, entry: Entry) -> Entry:
    """Return the task's current entry. Reopen it first if its commit has left the target."""
    ledger, entry = control.project.ledger, ownership.require_owned(control, entry)
    gone = dropped_commits.gone_from_target(control.project.repo, ledger.run(entry.run), [entry])
    if gone and not entry.is_history:
        return transitions.revert(ledger, entry, *gone[entry.task.id])
    return entry


def owned_entries(ledger: Ledger, run_id: str) -> list[Entry]:
    """Return a run's entries, except those that a later run has taken over."""
    return [entry for entry in ledger.entries(run_id) if not entry.is_history]
