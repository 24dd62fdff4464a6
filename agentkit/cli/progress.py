"""Following a run: a live table on a terminal, plain lines in a pipe."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agentkit import api
from agentkit.cli import talk, windows
from agentkit.cli.render import summary
from agentkit.cli.render.output import out

Show = Callable[[list["api.Event"]], None]


def watch(
    project: api.Project,
    run: str | None,
    after: int,
    until: Callable[[api.RunStatus], bool] | None = None,
) -> api.RunStatus:
    """Show progress until the run has no supervisor, or `until` says so."""
    if run is None:
        return api.status(project)
    with _display(project, run) as show:
        for events in api.follow(project, run, after):
            show(events)
            if until and events and until(api.status(project, run)):
                break
    return api.status(project, run)


def launch(project: api.Project, start: Callable[[], api.RunStatus], *, detach: bool) -> None:
    """Start or resume a run, and unless told to detach, stay with it to its end."""
    from msgspec.structs import replace

    pressed: list[int] = []
    # Ctrl-C in mid-start would leave a run going that its user believes stopped.
    usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        status = start()
    finally:
        signal.signal(signal.SIGINT, usual)
    for note in status.notes:
        out.line(note, to=sys.stderr)
    if pressed and status.live and not status.replayed:
        summary.conclude(api.interrupt(project, status.run))
    elif detach and status.live:
        summary.report(status)
    elif status.live and windows.hand_over(project, status.run):
        return
    elif status.live:
        ended = (observe if status.replayed else attend)(
            project, status.run, api.last_start(project, status.run)
        )
        summary.conclude(replace(ended, replayed=status.replayed, notes=status.notes))
    else:
        summary.conclude(status)


def observe(project: api.Project, run: str | None, after: int) -> api.RunStatus:
    """Watch a run of someone else's: Ctrl-C leaves it going."""
    try:
        return watch(project, run, after)
    except KeyboardInterrupt:
        return api.status(project, run)


def attend(project: api.Project, run: str | None, after: int) -> api.RunStatus:
    """Watch a run as its owner: Ctrl-C stops it, and at a terminal its questions are put."""
    try:
        if not (out.is_terminal and sys.stdin.isatty()):
            return watch(project, run, after)
        offered: set[object] = set()

        def asking(status: api.RunStatus) -> list[api.TaskStatus]:
            return [t for t in status.tasks if t.questions and (t.id, t.questions) not in offered]

        while tasks := asking(status := watch(project, run, after, lambda now: bool(asking(now)))):
            talk.offer_to_answer(project, tasks[0])
            now = next(t for t in api.status(project, run).tasks if t.id == tasks[0].id)
            offered.add((now.id, now.questions))
        return attend(project, run, after) if status.live else status
    except KeyboardInterrupt:
        out.line("Stopping the workers; their work is kept.", to=sys.stderr)
        return api.interrupt(project, run)


@contextmanager
def _display(project: api.Project, run: str) -> Iterator[Show]:
    if out.json:
        yield lambda events: None
    elif out.is_terminal:
        from agentkit.cli.render.live import live_table

        with live_table() as draw:
            yield lambda events: draw(api.status(project, run))
    else:
        yield _print_events


def _print_events(events: list[api.Event]) -> None:
    for event in events:
        if event.type == "task":
            said = f": {event.message}" if event.message else ""
            out.line(f"{event.task} {event.state}{said}")
