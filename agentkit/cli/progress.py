"""Follow a run: with a live table on a terminal, and with plain lines in a pipe."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from agentkit import api
from agentkit.cli import questions, windows
from agentkit.cli.render import summary
from agentkit.cli.render.output import out

_ShowEvents = Callable[[list["api.Event"]], None]


def watch(
    project: api.Project,
    run: str | None,
    after: int,
    until: Callable[[api.RunStatus], bool] | None = None,
) -> api.RunStatus:
    """Show progress from the event `after` until the run has no supervisor, or `until` is true."""
    if run is None:
        return api.run_status(project)
    with _display(project, run) as show:
        for events in api.follow(project, run, after):
            show(events)
            if until and events and until(api.run_status(project, run)):
                break
    return api.run_status(project, run)


def launch(project: api.Project, start: Callable[[], api.RunStatus], *, detach: bool) -> None:
    """Call `start` to start or resume a run, and follow the run to its end unless detached."""
    interrupts: list[int] = []
    # Defer Ctrl-C. During the start, it would leave a run going that the user believes stopped.
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        status = start()
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    for note in status.notes:
        out.line(note, to=sys.stderr)
    if interrupts and status.live and not status.replayed:
        summary.report_and_exit(api.interrupt(project, status.run))
    elif detach and status.live:
        summary.report(status)
    elif status.live and windows.hand_over(project, status.run):
        return
    elif status.live:
        if not out.json:
            out.warn(status.warnings)  # now, while the user can still stop the run
        follow = watch_as_observer if status.replayed else _watch_as_owner
        ended = follow(project, status.run, api.last_start(project, status.run))
        summary.report_and_exit(replace(ended, replayed=status.replayed, notes=status.notes))
    else:
        summary.report_and_exit(status)


def watch_as_observer(project: api.Project, run: str | None, after: int) -> api.RunStatus:
    """Follow a run that another command started. Ctrl-C leaves the run going."""
    try:
        return watch(project, run, after)
    except KeyboardInterrupt:
        return api.run_status(project, run)


def watch_landing(
    project: api.Project, run: str, after: int, task_ids: tuple[str, ...]
) -> api.RunStatus:
    """Follow a run until these tasks have landed, or have failed to."""
    outlasts_questions = project.ledger.run(run).settings.run.on_question == "recommended"
    return watch(
        project, run, after, lambda now: _is_landing_over(now, task_ids, outlasts_questions)
    )


def _is_landing_over(
    status: api.RunStatus, task_ids: tuple[str, ...], outlasts_questions: bool
) -> bool:
    tasks = [task for task in status.tasks if task.id in task_ids]
    # Held tests are checked again once the other tasks have landed.
    if len(tasks) > 1 and any(task.reason == "awaits-implementation" for task in tasks):
        return False
    if any(task.state.pending for task in tasks):
        return False
    if outlasts_questions and any(task.questions for task in status.tasks):
        return True
    # If no other task is busy, the supervisor is about to end the run, so wait for that too.
    waits = ("rate-limit", "outage", "account-busy")
    return any(task.state.active or task.reason in waits for task in status.tasks)


def _watch_as_owner(project: api.Project, run: str | None, after: int) -> api.RunStatus:
    """Follow a run that this command started. Ctrl-C stops the run."""
    try:
        if not out.is_interactive:
            return watch(project, run, after)
        while True:
            status = _watch_and_ask(project, run, after)
            if not status.live:
                return status
    except KeyboardInterrupt:
        out.line("Stopping the workers; their work is kept.", to=sys.stderr)
        return api.interrupt(project, run)


def _watch_and_ask(project: api.Project, run: str | None, after: int) -> api.RunStatus:
    """Follow a run, and put each new question to the user once."""
    offered: set[object] = set()

    def asking(status: api.RunStatus) -> list[api.TaskStatus]:
        return [t for t in status.tasks if t.questions and (t.id, t.questions) not in offered]

    while True:
        status = watch(project, run, after, until=lambda status: bool(asking(status)))
        tasks = asking(status)
        if not tasks:
            return status
        questions.offer_to_answer(project, tasks[0])
        task = next(t for t in api.run_status(project, run).tasks if t.id == tasks[0].id)
        offered.add((task.id, task.questions))


@contextmanager
def _display(project: api.Project, run: str) -> Iterator[_ShowEvents]:
    if out.json:
        yield lambda events: None
    elif out.is_terminal:
        from agentkit.cli.render.live import live_table  # rich is slow to import

        with live_table() as draw:
            yield lambda events: draw(api.run_status(project, run))
    else:
        yield partial(_print_events, project)
        out.line()


def _print_events(project: api.Project, events: list[api.Event]) -> None:
    """Print each change of a task's state."""
    for event in events:
        if event.type != "task":
            continue
        state = "will be retried" if event.reason == "retry" else event.state
        message = f": {event.message}" if event.message else ""
        name = event.task or ""
        for entry in project.ledger.entrants([name]):
            assert entry.entrant is not None
            name = f"{entry.entrant.task} entrant {entry.entrant.number}"
        if event.reason == "passed":
            state, message = "passed", ""
        out.line(f"{name} {state}{message}")
