"""The live table of a run's tasks. It needs rich, so it is imported only on a terminal."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, ConsoleDimensions, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.cli.render.summary import COLOURS, tally, was_already_done
from agentkit.core.race.records import PASSED
from agentkit.core.units import format_duration

_MARKS = {"landed": "✓", "done": "✓", "failed": "✗", "asking": "?", "waiting": "·", "skipped": "-"}
_URGENCY = {"running": 0, "checking": 0, "asking": 1, "failed": 2, "blocked": 2, "waiting": 4}
"""Which rows stay when not all fit. The lowest number comes first."""
_USUAL_URGENCY, _LEAST_URGENCY = 3, 5
_LINES_AROUND_ROWS = 5
_WIDE = 110
"""From this many columns on, a task's title and its latest action fit on one line."""
_BAR_WIDTH = 20


@contextmanager
def live_table() -> Iterator[Callable[[api.RunStatus], None]]:
    """Yield a function that redraws the table. The table disappears at the end."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal's encoding has the marks
    console = Console(color_system=None if os.environ.get("NO_COLOR") else "auto")
    spinner = Spinner("dots", style="blue")
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield lambda status: live.update(_frame(status, spinner, console.size), refresh=True)


def _frame(status: api.RunStatus, spinner: Spinner, size: ConsoleDimensions) -> Group:
    """Build the heading, the table and the footer.

    On a narrow terminal, rows are `stacked`: a task's latest action goes below its title.
    """
    tasks = [task for task in status.tasks if not was_already_done(task)]
    room = max(size.height - _LINES_AROUND_ROWS, 1)
    stacked = size.width < _WIDE and 2 * sum(task.state.active for task in tasks) <= room
    shown = _most_urgent(tasks, room, stacked)
    table = _table(tasks, stacked)
    for task in shown:
        table.add_row(*_cells(task, spinner, stacked))
    footer = tally(status.tasks)
    if hidden := len(tasks) - len(shown):
        footer += f" ({hidden:,} not shown)"
    return Group(_heading(status, tasks), table, _line(footer, "dim"))


def _heading(status: api.RunStatus, tasks: list[api.TaskStatus]) -> Text:
    ended = sum(not task.state.pending for task in tasks)
    filled = _BAR_WIDTH * ended // max(len(tasks), 1)
    return Text.assemble(
        ("━" * filled, "green"),
        ("─" * (_BAR_WIDTH - filled), "dim"),
        (f" {ended}/{len(tasks)}  {format_duration(status.elapsed)}  ", "bold"),
        _line(f"{status.run} {status.state} on {status.target}", "dim"),
        no_wrap=True,
        overflow="ellipsis",
    )


def _table(tasks: list[api.TaskStatus], stacked: bool) -> Table:
    """Build the empty table. Widths come from all tasks, so columns stay still as rows change."""
    longest_id = max((len(task.id) for task in tasks), default=0)
    columns = [
        Column("", width=1),
        Column("task", width=min(max(longest_id, 4), 24), style="bold"),
        Column("state", width=11),
        Column("elapsed", width=7, justify="right"),
        Column("tokens", width=6, justify="right"),
        Column("", ratio=1),
    ]
    if not stacked:
        columns.append(Column("latest", ratio=1))
    for column in columns:
        column.no_wrap = True
    return Table(*columns, box=None, expand=True, header_style="dim", pad_edge=False)


def _cells(task: api.TaskStatus, spinner: Spinner, stacked: bool) -> list[RenderableType]:
    colour = COLOURS[task.state]
    state = str(task.state)
    mark: RenderableType = Text(_MARKS.get(task.state, "!"), colour)
    if task.state.active:
        mark = spinner
        if task.attempts > 1:
            state += f" #{task.attempts}"
    title = _line(task.title)
    latest = _line(_latest(task), "dim")
    cells: list[RenderableType] = [
        mark,
        _line(task.id),
        Text(state, colour),
        "" if task.elapsed is None else format_duration(task.elapsed),
        _short_count(task.tokens),
    ]
    if not stacked:
        return [*cells, title, latest]
    if _has_second_line(task):
        return [*cells, Group(title, latest)]
    return [*cells, title]


def _latest(task: api.TaskStatus) -> str:
    if task.state == "running" and task.entrants and not task.race:
        states = ("passed" if each.reason == PASSED else each.state for each in task.entrants)
        return ", ".join(
            f"{e.provider} {state}" for e, state in zip(task.entrants, states, strict=True)
        )
    return task.action or task.message or (task.commit or "")[:8]


def _has_second_line(task: api.TaskStatus) -> bool:
    """Whether a stacked row needs two lines. A running task always does, so rows do not jump."""
    is_explained = task.message and task.reason != "dependency"
    return task.state == "running" or bool(task.action or is_explained)


def _most_urgent(tasks: list[api.TaskStatus], room: int, stacked: bool) -> list[api.TaskStatus]:
    """Return the most urgent tasks that fit in `room` lines, in plan order."""
    chosen = set()
    for task in sorted(tasks, key=_urgency):
        room -= 1
        if stacked and _has_second_line(task):
            room -= 1
        if room < 0:
            break
        chosen.add(task.id)
    return [task for task in tasks if task.id in chosen]


def _urgency(task: api.TaskStatus) -> int:
    if task.ok or task.state == "skipped":
        return _LEAST_URGENCY
    return _URGENCY.get(task.state, _USUAL_URGENCY)


def _line(text: str, style: str = "") -> Text:
    """Return masked text on one line, as a `Text`: rich would read markup in a plain string."""
    return Text(out.one_line(text), style, no_wrap=True, overflow="ellipsis")


def _short_count(tokens: int) -> str:
    if tokens >= 999_950:
        return f"{tokens / 1e6:.1f}M"
    if tokens >= 1000:
        return f"{tokens / 1000:.1f}k"
    return str(tokens or "")
