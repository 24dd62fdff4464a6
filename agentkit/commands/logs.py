"""`logs`: what a task's worker said and did, masked."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from agentkit.commands.show import started_dispatch
from agentkit.core.escapes import strip_controls
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_entrant, find_task
from agentkit.engine.project.project import Project
from agentkit.hosts.turn import SHOWN_LOG, Turn
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, Step
from agentkit.procs.log import LogReader

_REFRESH_SECONDS = 0.2


def logs(
    project: Project, name: str, *, follow: bool = False, entrant: int | None = None
) -> Iterator[str]:
    """Yield the masked lines of a task's log. With `follow`, continue until the task stops.

    While a race is open, the log has all of its entrants. `entrant` chooses one, also afterwards.
    """
    ledger = project.ledger
    found = find_task(project, name) if entrant is None else find_entrant(project, name, entrant)
    if not follow:
        started_dispatch(found)
    first, is_earlier_dispatch = 0, False
    if found.dispatch and found.dispatch.id in found.entry.dispatches:
        first = found.entry.dispatches.index(found.dispatch.id)
        is_earlier_dispatch = found.dispatch.id != found.entry.dispatch
    masker = project.masker(found.run.settings)
    readers: dict[Path, LogReader] = {}
    latest: Path | None = None
    while True:
        live = run_control.is_live(project, ledger.run(found.run.id))
        entry = ledger.entry(found.entry.run, found.entry.task.id)
        last = first + 1 if is_earlier_dispatch else None
        for dispatch, title in _titled(ledger, entry, entry.dispatches[first:last]):
            for number in range(1, dispatch.turn + 1):
                folder = Turn(project.dispatch_folder(dispatch.id), number).folder
                is_new = folder not in readers
                reader = readers.setdefault(folder, LogReader(folder, SHOWN_LOG))
                lines = iter(reader.read(final=dispatch.step is not Step.WORK))
                opening = list(islice(lines, 1))
                if folder != latest and (is_new or opening):
                    if latest or entry.is_racing:
                        yield f"--- {title}, turn {number} ---\n"
                    latest = folder
                for line in chain(opening, lines):
                    yield strip_controls(masker.mask(line.decode(errors="replace")))
        if not (follow and live and entry.state.pending) or is_earlier_dispatch:
            return
        run_control.lifeline(project, found.run.id).wait(_REFRESH_SECONDS)


def _titled(ledger: Ledger, entry: Entry, ids: Sequence[str]) -> Iterator[tuple[Dispatch, str]]:
    """Yield these dispatches, each with its heading. An open race yields those of its entrants."""
    for dispatch in map(ledger.dispatch, ids):
        yield dispatch, f"attempt {dispatch.attempt}"
        if dispatch.id == entry.dispatch and entry.is_racing:
            for number, entrant in enumerate(ledger.latest_entrants(entry), 1):
                for own in map(ledger.dispatch, entrant.dispatches):
                    yield own, f"entrant {number}"
