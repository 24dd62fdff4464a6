"""The morning after: each task's summary, checks and diff, and the user's verdict on it."""

from __future__ import annotations

import io
import sys
from functools import partial
from typing import Annotated

import typer
from typer import Option

from agentkit import api
from agentkit.cli import completing, progress, talk
from agentkit.cli.arguments import RunName
from agentkit.cli.held import NoCheck, are_resting
from agentkit.cli.render import summary
from agentkit.cli.render.output import Json, out
from agentkit.core.errors import UsageError
from agentkit.core.units import counted, duration, listed
from agentkit.core.unprintable import spelled_out

_MARGIN = " " * 9
_DIFF_LINES = 120
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}
_KEYS = {"a": "accept", "r": "redo", "v": "revert", "d": "diff", "s": "skip", "q": "quit"}

_task = partial(Option, metavar="TASK", autocompletion=completing.started)


def review(
    run: RunName = None,
    again: Annotated[bool, Option("--again", help="Also what is accepted already.")] = False,
    accept: Annotated[str | None, _task(help="Accept it; held work lands.")] = None,
    redo: Annotated[str | None, _task(help="Have it redone, with --note.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="What is to be different.")] = None,
    revert: Annotated[str | None, _task(help="Undo or drop its work.")] = None,
    no_check: NoCheck = False,
    json: Json = False,
) -> None:
    """Step through a run's tasks: accept each, have it redone, or revert it.

    With --accept, --redo or --revert it gives that one verdict, and asks nothing.

    Example: agentkit review
    """
    named = {"accept": accept, "redo": redo, "revert": revert}
    given = [(verdict, task) for verdict, task in named.items() if task is not None]
    if len(given) > 1:
        raise UsageError("usage", "give one verdict at a time")
    if (redo is None) != (note is None):
        raise UsageError("usage", "--redo and --note go together", '--redo A.1 --note "…"')
    project = out.project()
    after = project.ledger.last_event()
    if given:
        ((verdict, task),) = given
        name = f"{api.status(project, run).run}:{task}" if run else task
        _conclude(project, [_decide(project, name, verdict, note or "", not no_check)], after)
    elif json:
        out.object(_due(project, run, again))
    else:
        _conclude(project, _step_through(project, run, again, not no_check), after)


def _due(project: api.Project, run: str | None, again: bool) -> object:
    from msgspec.structs import asdict

    run = api.status(project, run).run
    names = [f"{run}:{task}" for task in api.to_review(project, run, again=again)] if run else []
    tasks = [
        asdict(api.show(project, name))
        | {"verdicts": api.possible_verdicts(project, name), "diff": _diff(project, name)}
        for name in names
    ]
    return {"run": run, "tasks": tasks}


def _diff(project: api.Project, name: str) -> str | None:
    """Git may have dropped one task's commits. That must not end the review of the rest."""
    try:
        return api.diff(project, name)
    except api.AgentkitError as error:
        if not out.json:
            out.warn([f"the diff cannot be shown: {error.message}"])
        return None


def _step_through(
    project: api.Project, run: str | None, again: bool, check: bool
) -> list[api.Decided]:
    standing = api.status(project, run)
    if standing.run is None:
        out.line("No run yet.")
        return []
    out.line((f"{standing.run} {standing.state}: {summary.tally(standing.tasks)}", "bold"))
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    for task in standing.tasks:
        talk.offer_to_answer(project, task)
    due = api.to_review(project, standing.run, again=again)
    decided: list[api.Decided] = []
    try:
        for place, task_id in enumerate(due, 1):
            name = f"{standing.run}:{task_id}"
            if verdict := _judge(project, name, f"{place}/{len(due)}", check):
                decided.append(verdict)
    except EOFError:
        out.line()
    left = len(due) - len(decided)
    outcome = f"Reviewed {counted(len(decided), 'task')}, {left} left."
    out.line(outcome if due else "Nothing awaits a verdict.")
    is_landing = any(verdict.landing for verdict in decided)  # then the run's summary follows
    if not is_landing and api.status(project, standing.run).live:
        out.line("The run goes on. After `agentkit wait`, review again for the rest.")
    return decided


def _judge(project: api.Project, name: str, place: str, check: bool) -> api.Decided | None:
    """None if the task is skipped. Quitting is an `EOFError`, as the input's end is."""
    possible = api.possible_verdicts(project, name)
    if not possible:  # an earlier verdict has moved it on
        return None
    detail = api.show(project, name)
    _present(detail, place)
    patch = spelled_out(_diff(project, name) or "").split("\n")[:-1]
    _print_diff(patch[:_DIFF_LINES])
    if len(patch) > _DIFF_LINES:
        out.line((f"({counted(len(patch) - _DIFF_LINES, 'more line')}; d shows all)", "dim"))
    while (choice := _choose(detail, possible)) != "skip":
        if choice == "diff":
            _print_diff(patch)
            continue
        note = _read("What should be different? ") if choice == "redo" else ""
        try:
            return _decide(project, name, choice, note, check)
        except api.AgentkitError as error:
            out.error(error)
    return None


def _present(detail: api.TaskDetail, place: str) -> None:
    out.line()
    out.line(
        (f"[{place}] ", "dim"),
        (f"{detail.id}  ", "bold"),
        (f"{detail.state}  ", summary.COLOURS[detail.state]),
        detail.title,
    )
    if detail.summary and detail.mode != "review":  # a review's is among the details
        _print_beside("summary  ", detail.summary)
    last = detail.dispatches[-1]
    for check in last.checks:
        verdict = ("failed ", "red") if check.exit_code else ("passed ", "green")
        seconds = (f" ({duration(check.seconds)})", "dim")
        out.line(("check    ", "dim"), verdict, check.command, seconds)
    if not last.checks:
        out.line(("check    ", "dim"), ("none ran", "yellow"))
    _print_beside("       | ", last.output or "", "       | ")
    for line in summary.details(detail):
        _print_beside(_MARGIN, line)
    out.line()


def _print_beside(label: str, text: str, margin: str = _MARGIN) -> None:
    """Every line is indented, so that none of a worker's can pass for a check's."""
    for number, line in enumerate(out.safe(text).splitlines()):
        out.line((margin if number else label, "dim"), line)


def _print_diff(lines: list[str]) -> None:
    for line in lines:
        out.line((line, _DIFF_COLOURS.get(line[:1], "")))


def _choose(detail: api.TaskDetail, possible: tuple[str, ...]) -> str:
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
        typed = _read(f"{detail.id}: {', '.join(labels[c] for c in offered)}? ").lower() or "skip"
        choice = _KEYS.get(typed, typed)
        if choice == "quit":
            raise EOFError
        if choice in offered:
            return choice
        out.line(f"{typed!r} is none of these.")


def _read(prompt: str) -> str:
    out.write(out.safe(prompt))
    line = sys.stdin.readline()
    if not line:
        raise EOFError
    if not sys.stdin.isatty():
        out.line()
    return line.strip()


def _decide(project: api.Project, name: str, verdict: str, note: str, check: bool) -> api.Decided:
    if verdict == "redo":
        decided = api.redo(project, name, note, check=check)
    elif verdict == "accept":
        decided = api.accept(project, name)
    else:
        decided = api.take_back(project, name, check=check)
    if not out.json:
        out.line(_in_words(decided))
        if decided.dependents:
            out.warn([f"still landed, and built on it: {listed(decided.dependents, 20)}"])
    return decided


def _in_words(decided: api.Decided) -> str:
    task = decided.task
    if decided.verdict == "accept":
        return f"Accepted {task}" + (
            f"; landing {listed(decided.landing)}." if decided.landing else "."
        )
    undone = f"Reverted {task} in {decided.commit[:8]}. " if decided.commit else ""
    if decided.verdict == "redo":
        when = "after `agentkit resume`" if decided.paused else "now; `agentkit wait` follows it"
        return f"{undone}A worker takes up {task} with your note {when}."
    if decided.done:
        return f"{undone}It is still done: it has another landing, or its plan says so."
    restore = f"; `{decided.restore}` brings it back" if decided.restore else ""
    return undone or f"Discarded the work of {task}{restore}."


def _conclude(project: api.Project, decided: list[api.Decided], after: int) -> None:
    """See accepted work to its landing, which can still fail."""
    has_landed = True
    for run in dict.fromkeys(verdict.run for verdict in decided if verdict.landing):
        landing = tuple(task for each in decided if each.run == run for task in each.landing)
        status = progress.watch(project, run, after, partial(are_resting, landing))
        has_landed &= all(task.state.succeeded for task in status.tasks if task.id in landing)
        if not out.json:
            summary.report(status, landing)
    if out.json:
        out.object(decided[0])
    if not has_landed:
        raise typer.Exit(1)
