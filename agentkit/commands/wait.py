"""Following a run from outside. Nothing here can affect it."""

from collections.abc import Iterator

from agentkit.engine.project import steering
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import RunStatus, status
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Event, Run

_REFRESH = 0.2
_NOTIFY_PATIENCE = 10.0


def follow(project: Project, name: str | None = None, after: int = 0) -> Iterator[list[Event]]:
    """The new events, a few times a second, until the run has no supervisor.

    The end is noticed at once; the interval only paces what is shown meanwhile.
    """
    ledger = project.ledger
    run_id = find_run(project, name).id
    while True:
        runs = _family(ledger, ledger.run(run_id))
        live = [run.id for run in runs if steering.is_live(project, run)]
        if project.follow_move():
            ledger = project.ledger
            continue
        batch = _events(ledger, runs, after)
        after = batch[-1].seq if batch else after
        yield batch
        if not live:
            break
        steering.lifeline(project, live[0]).wait(_REFRESH)
    for run in runs:
        if run.request.notify:
            steering.lifeline(project, run.id).wait(_NOTIFY_PATIENCE)


def _family(ledger: Ledger, run: Run) -> list[Run]:
    return [run, *map(ledger.run, run.children)]


def _events(ledger: Ledger, runs: list[Run], after: int) -> list[Event]:
    last = ledger.last_event()  # first: an event of one run must not overtake another's
    events = (event for run in runs for event in ledger.events(run.id, after))
    return sorted((event for event in events if event.seq <= last), key=lambda event: event.seq)


def last_start(project: Project, name: str | None = None) -> int:
    """The event with which the run last got a supervisor, to follow it from."""
    starts = (e.seq for e in events(project, name) if (e.type, e.state) == ("run", "running"))
    return max(starts, default=0)


def events(project: Project, name: str | None = None) -> list[Event]:
    return _events(project.ledger, _family(project.ledger, find_run(project, name)), 0)


def run_to_wait_for(project: Project, name: str | None = None) -> str | None:
    """The id of the run that is named, or of the latest. None if nothing has run."""
    run_id = status(project, name).run
    if name is None:
        project.ledger.newest_run()  # if that one is damaged, an earlier run must not stand in
    return run_id


def wait(project: Project, name: str | None = None) -> RunStatus:
    """Return when the run has ended, paused, or is left with questions alone."""
    run_id = run_to_wait_for(project, name)
    if run_id is None:
        return status(project)
    for _ in follow(project, run_id, project.ledger.last_event()):
        continue
    return status(project, run_id)
