"""The live table. Only a terminal pays for importing rich."""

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
from agentkit.cli.render.summary import COLOURS, tally, was_done
from agentkit.core.units import duration

_MARKS = {"landed": "✓", "done": "✓", "failed": "✗", "asking": "?", "waiting": "·", "skipped": "-"}
_URGENCY = {"running": 0, "checking": 0, "asking": 1, "failed": 2, "blocked": 2, "waiting": 4}
_USUAL_URGENCY, _LEAST_URGENCY = 3, 5
_OTHER_LINES = 5
_WIDE = 110
"""From this many columns on, a task's title and its latest action fit on one line."""
_BAR = 20


@contextmanager
def live_table() -> Iterator[Callable[[api.RunStatus], None]]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal's encoding has the marks
    console = Console(color_system=None if os.environ.get("NO_COLOR") else "auto")
    spinner = Spinner("dots", style="blue")
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield lambda status: live.update(_frame(status, spinner, console.size), refresh=True)


def _frame(status: api.RunStatus, spinner: Spinner, size: ConsoleDimensions) -> Group:
    tasks = [task for task in status.tasks if not was_done(task)]
    room = max(size.height - _OTHER_LINES, 1)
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
    filled = _BAR * ended // max(len(tasks), 1)
    return Text.assemble(
        ("━" * filled, "green"),
        ("─" * (_BAR - filled), "dim"),
        (f" {ended}/{len(tasks)}  {duration(status.elapsed)}  ", "bold"),
        _line(f"{status.run} {status.state} on {status.target}", "dim"),
        no_wrap=True,
        overflow="ellipsis",
    )


def _table(tasks: list[api.TaskStatus], stacked: bool) -> Table:
    """Widths do not depend on which rows are shown, so the columns stay still."""
    longest_id = max((len(task.id) for task in tasks), default=0)
    columns = [
        Column("", width=1),
        Column("task", width=min(max(longest_id, 4), 24), style="bold"),
        Column("state", width=11),
        Column("elapsed", width=7, justify="right"),
        Column("tokens", width=6, justify="right"),
        Column("", ratio=1),
        *([] if stacked else [Column("latest", ratio=1)]),
    ]
    for column in columns:
        column.no_wrap = True
    return Table(*columns, box=None, expand=True, header_style="dim", pad_edge=False)


def _cells(task: api.TaskStatus, spinner: Spinner, stacked: bool) -> list[RenderableType]:
    colour = COLOURS[task.state]
    attempt = f" #{task.attempts}" if task.attempts > 1 and task.state.active else ""
    title = _line(task.title)
    latest = _line(task.action or task.message or (task.commit or "")[:8], "dim")
    cells: list[RenderableType] = [
        spinner if task.state.active else Text(_MARKS.get(task.state, "!"), colour),
        _line(task.id),
        Text(task.state + attempt, colour),
        "" if task.elapsed is None else duration(task.elapsed),
        _short(task.tokens),
    ]
    if not stacked:
        return [*cells, title, latest]
    return [*cells, Group(title, latest) if _has_news(task) else title]


def _has_news(task: api.TaskStatus) -> bool:
    """A running task always has, so that the rows below it do not jump."""
    is_explained = task.message and task.reason != "dependency"
    return task.state == "running" or bool(task.action or is_explained)


def _most_urgent(tasks: list[api.TaskStatus], room: int, stacked: bool) -> list[api.TaskStatus]:
    """As many as fit, in plan order."""
    chosen = set()
    for task in sorted(tasks, key=_urgency):
        room -= 1 + (stacked and _has_news(task))
        if room < 0:
            break
        chosen.add(task.id)
    return [task for task in tasks if task.id in chosen]


def _urgency(task: api.TaskStatus) -> int:
    if task.ok or task.state == "skipped":
        return _LEAST_URGENCY
    return _URGENCY.get(task.state, _USUAL_URGENCY)


def _line(text: str, style: str = "") -> Text:
    """A `Text`, since rich would read markup in a plain string."""
    return Text(" ".join(out.safe(text).split()), style, no_wrap=True, overflow="ellipsis")


def _short(tokens: int) -> str:
    if tokens >= 999_950:
        return f"{tokens / 1e6:.1f}M"
    return f"{tokens / 1000:.1f}k" if tokens >= 1000 else str(tokens or "")
