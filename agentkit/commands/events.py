"""`events`: read a run's events, once or as they happen. Nothing here affects the run."""

from collections.abc import Iterator

from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Event, Run

_REFRESH_SECONDS = 0.2
_NOTIFY_WAIT_SECONDS = 10.0


def events(project: Project, name: str | None = None) -> list[Event]:
    """Return the events of a run and of its child runs, oldest first."""
    return _merged_events(
        project.ledger, _with_children(project.ledger, find_run(project, name)), 0
    )


def follow(project: Project, name: str | None = None, after: int = 0) -> Iterator[list[Event]]:
    """Yield a run's events after the number `after`, in batches, until the run's process ends.

    The end of the run is noticed at once. The interval only paces the batches before it.
    """
    ledger = project.ledger
    run_id = find_run(project, name).id
    while True:
        runs = _with_children(ledger, ledger.run(run_id))
        live = [run.id for run in runs if run_control.is_live(project, run)]
        if project.follow_move():
            ledger = project.ledger
            continue
        batch = _merged_events(ledger, runs, after)
        if batch:
            after = batch[-1].seq
        yield batch
        if not live:
            break
        run_control.lifeline(project, live[0]).wait(_REFRESH_SECONDS)
    for run in runs:
        if run.notify:
            run_control.lifeline(project, run.id).wait(_NOTIFY_WAIT_SECONDS)


def last_start(project: Project, name: str | None = None) -> int:
    """Return the number of the event at which the run was last started or resumed."""
    starts = (e.seq for e in events(project, name) if (e.type, e.state) == ("run", "running"))
    return max(starts, default=0)


def _with_children(ledger: Ledger, run: Run) -> list[Run]:
    return [run, *map(ledger.run, run.children)]


def _merged_events(ledger: Ledger, runs: list[Run], after: int) -> list[Event]:
    last = ledger.last_event_seq()  # read first, so that one run's events cannot overtake another's
    events = (event for run in runs for event in ledger.events(run.id, after))
    return sorted((event for event in events if event.seq <= last), key=lambda event: event.seq)
