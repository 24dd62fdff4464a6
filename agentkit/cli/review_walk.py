"""Go through tasks at the terminal: ask their questions, show their work, and take verdicts."""

from __future__ import annotations

import io
import sys

from agentkit import api
from agentkit.cli import questions, verdicts
from agentkit.cli.render import task_detail
from agentkit.cli.render.diffs import print_diff
from agentkit.cli.render.output import out
from agentkit.core.units import counted
from agentkit.core.unprintable import escape_unprintable

_DIFF_LINES = 120
_KEYS = {"a": "accept", "r": "redo", "v": "revert", "d": "diff", "s": "skip", "q": "quit"}


def walk(project: api.Project, names: list[str], *, check: bool) -> list[api.Decided]:
    """Put the tasks' open questions to the user, and then ask for a verdict on each other task."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    tasks = {name: api.show(project, name) for name in names}
    pending = [name for name, task in tasks.items() if not task.questions]
    decided: list[api.Decided] = []
    try:
        for task in tasks.values():
            if questions.offer_to_answer(project, task) == "quit":
                raise EOFError
        for place, name in enumerate(pending, 1):
            if verdict := _review_task(project, name, f"{place}/{len(pending)}", check):
                decided.append(verdict)
    except EOFError:
        out.line()
    left = len(pending) - len(decided)
    outcome = f"Reviewed {counted(len(decided), 'task')}, {left} left."
    out.line(outcome if pending else "No task is left to review.")
    return decided


def diff_or_warn(project: api.Project, name: str, *, stat: bool = False) -> str | None:
    """Return a task's diff, or None if git has lost its commits. The review then continues."""
    try:
        return api.diff(project, name, stat=stat)
    except api.AgentkitError as error:
        if not out.json:
            out.warn([f"the diff cannot be shown: {error.message}"])
        return None


def _review_task(project: api.Project, name: str, place: str, check: bool) -> api.Decided | None:
    """Show one task and apply the user's verdict. Return None if the task is skipped.

    Raises EOFError when the user quits or the input ends.
    """
    detail, possible = api.show(project, name), api.possible_verdicts(project, name)
    out.line()
    out.line((f"[{place}] ", "dim"), *task_detail.heading(detail))
    task_detail.print_outcome(detail)
    if not possible:  # it must be resumed, or an earlier verdict has changed its state
        task_detail.print_field("note", "it takes no verdict now; review it once it has ended")
        return None
    _print_work(project, name, detail)
    patch = escape_unprintable(diff_or_warn(project, name) or "").split("\n")[:-1]
    print_diff(patch[:_DIFF_LINES])
    if len(patch) > _DIFF_LINES:
        out.line((f"({counted(len(patch) - _DIFF_LINES, 'more line')}; d shows all)", "dim"))
    while True:
        choice = _ask_for_choice(detail, possible)
        if choice == "skip":
            return None
        if choice == "diff":
            print_diff(patch)
            continue
        note = _ask("What should be different? ") if choice == "redo" else ""
        try:
            return verdicts.apply(project, name, choice, note, check)
        except api.AgentkitError as error:
            out.error(error)


def _print_work(project: api.Project, name: str, detail: api.TaskDetail) -> None:
    latest = detail.dispatches[-1]
    task_detail.print_checks(latest)
    if not latest.checks:
        task_detail.print_field("check", "none ran", "yellow")
    task_detail.print_output(latest.output)
    task_detail.print_marks(detail)
    diffstat = escape_unprintable(diff_or_warn(project, name, stat=True) or "")
    task_detail.print_field("changes", "\n".join(map(str.strip, diffstat.splitlines())))
    task_detail.print_field("run", f"{detail.run} (target {detail.target})")
    out.line()


def _ask_for_choice(detail: api.TaskDetail, possible: tuple[str, ...]) -> str:
    labels = {
        "accept": "[a]ccept and land" if detail.state == "held" else "[a]ccept",
        "redo": "[r]edo with a note",
        "revert": "re[v]ert" if detail.state == "landed" else "re[v]ert (discard)",
        "diff": "[d]iff",
        "skip": "[s]kip",
        "quit": "[q]uit",
    }
    offered = (*possible, "diff", "skip", "quit")
    while True:
        typed = _ask(f"{detail.id}: {', '.join(labels[c] for c in offered)}? ").lower() or "skip"
        choice = _KEYS.get(typed, typed)
        if choice == "quit":
            raise EOFError
        if choice in offered:
            return choice
        out.line(f"{typed!r} is none of these choices.")


def _ask(prompt: str) -> str:
    out.write(out.safe(prompt))
    line = sys.stdin.readline()
    if not line:
        raise EOFError
    if not sys.stdin.isatty():
        out.line()
    return line.strip()
