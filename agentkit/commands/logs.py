"""`logs`: what a task's worker said and did, masked."""

from collections.abc import Iterator
from pathlib import Path

from agentkit.commands.show import started_dispatch
from agentkit.core.escapes import strip_controls
from agentkit.engine.project import run_control
from agentkit.engine.project.lookup import find_task
from agentkit.engine.project.project import Project
from agentkit.hosts.turn import SHOWN_LOG, Turn
from agentkit.ledger.records import Step
from agentkit.procs.log import LogReader

_REFRESH_SECONDS = 0.2


def logs(project: Project, name: str, *, follow: bool = False) -> Iterator[str]:
    """Yield the masked lines of a task's log. With `follow`, continue until the task stops."""
    ledger = project.ledger
    found = find_task(project, name)
    if not follow:
        started_dispatch(found)
    first, is_earlier_dispatch = 0, False
    if found.dispatch:
        first = found.entry.dispatches.index(found.dispatch.id)
        is_earlier_dispatch = found.dispatch.id != found.entry.dispatch
    masker = project.masker(found.run.settings)
    readers: dict[Path, LogReader] = {}
    while True:
        live = run_control.is_live(project, ledger.run(found.run.id))
        entry = ledger.entry(found.run.id, found.entry.task.id)
        chosen = entry.dispatches[first:]
        if is_earlier_dispatch:
            chosen = chosen[:1]
        for dispatch in map(ledger.dispatch, chosen):
            for number in range(1, dispatch.turn + 1):
                folder = Turn(project.dispatch_folder(dispatch.id), number).folder
                if folder not in readers and readers:
                    yield f"--- attempt {dispatch.attempt}, turn {number} ---\n"
                reader = readers.setdefault(folder, LogReader(folder, SHOWN_LOG))
                for line in reader.read(final=dispatch.step is not Step.WORK):
                    yield strip_controls(masker.mask(line.decode(errors="replace")))
        if not (follow and live and entry.state.pending) or is_earlier_dispatch:
            return
        run_control.lifeline(project, found.run.id).wait(_REFRESH_SECONDS)
