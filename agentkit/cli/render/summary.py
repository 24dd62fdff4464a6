"""A run's standing in words: a line for each task, the totals, and the next commands."""

from __future__ import annotations

import shlex
import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence

import typer

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.units import counted, duration, listed

COLOURS = {
    "waiting": "dim",
    "running": "blue",
    "checking": "cyan",
    "asking": "magenta",
    "held": "yellow",
    "landed": "green",
    "done": "dim",
    "blocked": "yellow",
    "failed": "red",
    "skipped": "dim",
    "cancelled": "yellow",
    "interrupted": "yellow",
}
_EARLIER = "already done"
_WIDTH_IN_A_PIPE = 120
_LANDED_SHOWN = 10
_COMMITS_NAMED = 3


def conclude(status: api.RunStatus) -> None:
    """Report a run, and exit as the contract says."""
    report(status)
    if not status.ok:
        raise typer.Exit(1)


def report(status: api.RunStatus, only: Sequence[str] | None = None) -> None:
    if out.json:
        out.object(status)
        return
    tasks = [task for task in status.tasks if only is None or task.id in only]
    landed = [task for task in tasks if task.state == "landed"]
    plain = [task for task in landed if not task.undeclared and not task.unchanged]
    folded = {task.id for task in plain[_LANDED_SHOWN:]} if out.is_terminal else set()
    # What needs the user comes last, where it stays on the screen.
    others = sorted(
        (t for t in tasks if t.state != "landed" and not was_done(t)), key=lambda t: bool(t.hint)
    )
    shown = [task for task in landed if task.id not in folded] + others
    width = max((len(task.id) for task in shown), default=0)
    states = max((len(task.state) for task in shown), default=0)
    for task in shown:
        commit = f"{task.commit[:8]}  " if task.commit else ""
        out.line(
            (f"{task.id:{width}}  ", "bold"),
            (f"{task.state:{states}}  ", COLOURS[task.state]),
            (commit, "dim"),
            shortened(task.title, taken=width + states + len(commit) + 4),
        )
        for line in details(task):
            out.line(_indented(out.safe(line), width + 2))
    if folded:
        out.line((f"({len(folded):,} more landed)", "dim"))
    if shown:
        out.line()
    out.line(*_totals(status, tasks))
    out.warn(status.warnings)
    if status.message:
        out.line(("note: ", "yellow"), status.message)
    commands = _next_commands(status)
    for command, what in commands:
        longest = max(len(each) for each, _ in commands)
        out.line(("next: ", "cyan"), f"{command:{longest}}  ", (what, "dim"))


def details(task: api.TaskStatus) -> list[str]:
    lines = [task.action] if task.action else []
    if task.message and not task.questions:
        lines.append(f"{task.failure}: {task.message}" if task.failure else task.message)
    for question in task.questions:
        lines.append(f"{question.id}: {question.question}")
        lines += [f"  {question.context}"] if question.context else []
        for option in question.options:
            lines.append(f"  - {option}{' (recommended)' * (option == question.recommended)}")
    if task.mode == "review" and task.summary:
        lines += [*task.summary.splitlines(), *(f"- {finding}" for finding in task.findings)]
    lines += [f"{child.id} {child.state}: {child.title[:80]}" for child in task.children]
    if task.missed_files:
        lines.append("it changed none of its files")
    if task.undeclared:
        lines.append(f"outside its files: {listed(task.undeclared)}")
    if task.branch and not task.state.active:
        lines.append(f"its work is on {task.branch}")
    if task.before and not task.state.active:
        lines.append(f"your files as they were are in commit {task.before[:12]}")
    if task.hint:
        lines.append(f"-> {task.hint}")
    return lines


def shortened(title: str, taken: int = 0) -> str:
    """A title that fits beside `taken` columns."""
    safe = out.safe(title)  # first: a cut could leave half of a secret unrecognised
    room = max(_columns() - taken, 20)
    return safe if len(safe) <= room else safe[: room - 1] + "…"


def _columns() -> int:
    return shutil.get_terminal_size().columns if out.is_terminal else _WIDTH_IN_A_PIPE


def _indented(text: str, indent: int) -> str:
    """A pipe gets each detail on one line, to be searched for."""
    if not out.is_terminal:
        return " " * indent + text
    first, later = " " * indent, " " * (indent + 3)
    wrapper = textwrap.TextWrapper(_columns(), first, later, break_long_words=False)
    wrapper.break_on_hyphens = False  # a command or a ref must stay whole
    return wrapper.fill(text)


def tally(tasks: Sequence[api.TaskStatus]) -> str:
    counts = Counter(_EARLIER if t.state == "done" and not t.attempts else t.state for t in tasks)
    return ", ".join(f"{counts[s]} {s}" for s in (*COLOURS, _EARLIER) if counts[s]) or "no tasks"


def was_done(task: api.TaskStatus) -> bool:
    """Before this run, so there is nothing to say of it."""
    return task.state == "done" and not task.attempts and not task.reason


def _totals(status: api.RunStatus, tasks: list[api.TaskStatus]) -> list[tuple[str, str]]:
    if status.message and not tasks:
        return [(f"{status.run} has no tasks yet.", "bold")]
    if all(task.state == "done" and not task.attempts for task in tasks):
        again = f"Nothing to do: {tally(tasks)}. With --again, tasks that are done run anew."
        never = "No run yet. `agentkit run --all` or `agentkit run --prompt TEXT` starts one."
        return [(again if tasks else "Nothing to do." if status.run else never, "")]
    facts = [f"target {status.target}", duration(status.elapsed)]
    if tokens := sum(task.tokens for task in tasks):
        about = "about " if any(t.tokens and t.basis == "estimated" for t in tasks) else ""
        facts.append(about + counted(tokens, "token"))
    if cost := sum(task.cost or 0 for task in tasks):
        facts.append(f"${cost:,.2f}" if cost >= 0.01 else "under $0.01")
    spans = [
        (f"{status.run} {status.state}: {tally(tasks)}", "bold"),
        (f" ({', '.join(facts)})", "dim"),
    ]
    passed = [task for task in tasks if task.state in ("landed", "held")]
    unchanged = [task.id for task in passed if task.unchanged]
    if unchanged:
        spans.append((f"\nunchanged: {listed(unchanged)}", "dim"))
    if unchecked := [task.id for task in passed if not task.checked]:
        spans.append(
            (f"\nunchecked: {listed(unchecked)}; set [run] checks or pass --check", "yellow")
        )
    return spans


def _next_commands(status: api.RunStatus) -> list[tuple[str, str]]:
    """Those that take the run further, and then those that show what it did."""
    commands = [(step.command, step.effect) for step in status.next]
    if status.live:
        return commands
    tasks = status.tasks
    for task in [task for task in tasks if task.state == "failed" and task.dispatch][:1]:
        commands.append((f"agentkit show {task.dispatch}", f"why {task.id} failed"))
    if status.close:
        commands.append((status.close, "close what has landed in your tracker"))
    commits = [task.commit[:8] for task in tasks if task.commit]
    if len(commits) > _COMMITS_NAMED:
        commands.append((f"git log --stat {shlex.quote(status.target or 'HEAD')}", "what landed"))
    elif commits:
        commands.append((f"git show --stat {' '.join(commits)}", "what landed"))
    return commands
