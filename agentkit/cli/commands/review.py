"""`agentkit review`: show each task's summary, checks and diff, and take the user's verdict."""

from __future__ import annotations

import io
import sys
from functools import partial
from typing import Annotated

import typer
from msgspec.structs import asdict
from typer import Option

from agentkit import api
from agentkit.cli import completion, progress, questions
from agentkit.cli.arguments import Json, NoCheck, RunName
from agentkit.cli.render import summary, task_detail
from agentkit.cli.render.diffs import print_diff
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError
from agentkit.core.units import counted, listed
from agentkit.core.unprintable import escape_unprintable

_DIFF_LINES = 120
_KEYS = {"a": "accept", "r": "redo", "v": "revert", "d": "diff", "s": "skip", "q": "quit"}
_task_option = partial(Option, metavar="TASK", autocompletion=completion.known_tasks)


def review(
    run: RunName = None,
    again: Annotated[
        bool, Option("--again", help="Also show tasks that you have already accepted.")
    ] = False,
    accept: Annotated[
        str | None, _task_option(help="Accept this task. If the task is held, land it.")
    ] = None,
    redo: Annotated[
        str | None, _task_option(help="Have a worker redo this task. Needs --note.")
    ] = None,
    note: Annotated[
        str | None,
        Option(metavar="TEXT", help="With --redo, tell the worker what to do differently."),
    ] = None,
    revert: Annotated[
        str | None, _task_option(help="Revert this task, or discard its work if it has not landed.")
    ] = None,
    no_check: NoCheck = False,
    json: Json = False,
) -> None:
    """Go through a run's tasks, and accept, redo or revert each.

    Shows each task's summary, checks and diff, and asks what to do. With --accept, --redo or
    --revert, acts on that one task without asking.

    Example: agentkit review
    """
    named = {"accept": accept, "redo": redo, "revert": revert}
    given = [(verdict, task) for verdict, task in named.items() if task is not None]
    if len(given) > 1:
        raise UsageError("usage", "give only one of --accept, --redo and --revert")
    if (redo is None) != (note is None):
        raise UsageError(
            "usage",
            "--redo and --note must be given together",
            'for example: agentkit review --redo A.1 --note "Use the v2 API"',
        )
    project = out.project()
    after = project.ledger.last_event_seq()
    if given:
        ((verdict, task),) = given
        name = f"{api.status(project, run).run}:{task}" if run else task
        decided = _apply_verdict(project, name, verdict, note or "", check=not no_check)
        _follow_landings(project, [decided], after)
    elif json:
        out.object(_pending_as_json(project, run, again))
    else:
        _follow_landings(project, _step_through(project, run, again, check=not no_check), after)


def _pending_as_json(project: api.Project, run: str | None, again: bool) -> object:
    """Return the tasks that await a verdict, each with its possible verdicts and its diff."""
    run = api.status(project, run).run
    if run is None:
        return {"run": None, "tasks": []}
    tasks = []
    for task_id in api.to_review(project, run, again=again):
        name = f"{run}:{task_id}"
        task = asdict(api.show(project, name))
        task["verdicts"] = api.possible_verdicts(project, name)
        task["diff"] = _diff_or_warn(project, name)
        tasks.append(task)
    return {"run": run, "tasks": tasks}


def _diff_or_warn(project: api.Project, name: str) -> str | None:
    """Return a task's diff, or None if git has lost its commits. The review then continues."""
    try:
        return api.diff(project, name)
    except api.AgentkitError as error:
        if not out.json:
            out.warn([f"the diff cannot be shown: {error.message}"])
        return None


def _step_through(
    project: api.Project, run: str | None, again: bool, check: bool
) -> list[api.Decided]:
    """Put a run's open questions to the user, and then ask for a verdict on each task."""
    status = api.status(project, run)
    if status.run is None:
        out.line("No run yet.")
        return []
    out.line((f"{status.run} {status.state}: {summary.tally(status.tasks)}", "bold"))
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    for task in status.tasks:
        questions.offer_to_answer(project, task)
    pending = api.to_review(project, status.run, again=again)
    decided: list[api.Decided] = []
    try:
        for place, task_id in enumerate(pending, 1):
            name = f"{status.run}:{task_id}"
            if verdict := _review_task(project, name, f"{place}/{len(pending)}", check):
                decided.append(verdict)
    except EOFError:
        out.line()
    left = len(pending) - len(decided)
    outcome = f"Reviewed {counted(len(decided), 'task')}, {left} left."
    out.line(outcome if pending else "No task is left to review.")
    is_landing = any(verdict.landing for verdict in decided)  # then the run's summary follows
    if not is_landing and api.status(project, status.run).live:
        out.line("The run is not finished. Run `agentkit wait`, then review the remaining tasks.")
    return decided


def _review_task(project: api.Project, name: str, place: str, check: bool) -> api.Decided | None:
    """Show one task and apply the user's verdict. Return None if the task is skipped.

    Raises EOFError when the user quits or the input ends.
    """
    possible = api.possible_verdicts(project, name)
    if not possible:  # an earlier verdict has changed its state
        return None
    detail = api.show(project, name)
    _print_task(detail, place)
    patch = escape_unprintable(_diff_or_warn(project, name) or "").split("\n")[:-1]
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
            return _apply_verdict(project, name, choice, note, check)
        except api.AgentkitError as error:
            out.error(error)


def _print_task(detail: api.TaskDetail, place: str) -> None:
    out.line()
    out.line((f"[{place}] ", "dim"), *task_detail.heading(detail))
    task_detail.print_outcome(detail)
    latest = detail.dispatches[-1]
    task_detail.print_checks(latest)
    if not latest.checks:
        task_detail.print_field("check", "none ran", "yellow")
    task_detail.print_output(latest.output)
    task_detail.print_marks(detail)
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


def _apply_verdict(
    project: api.Project, name: str, verdict: str, note: str, check: bool
) -> api.Decided:
    if verdict == "redo":
        decided = api.redo(project, name, note, check=check)
    elif verdict == "accept":
        decided = api.accept(project, name)
    else:
        decided = api.take_back(project, name, check=check)
    if not out.json:
        out.line(_describe(decided))
        if decided.dependents:
            out.warn(
                [f"these landed tasks depend on {decided.task}: {listed(decided.dependents, 20)}"]
            )
    return decided


def _describe(decided: api.Decided) -> str:
    task = decided.task
    if decided.verdict == "accept":
        if decided.landing:
            return f"Accepted {task}; landing {listed(decided.landing)}."
        return f"Accepted {task}."
    undone = f"Reverted {task} in {decided.commit[:8]}. " if decided.commit else ""
    if decided.verdict == "redo":
        if decided.paused:
            return f"{undone}A worker will redo {task} with your note after `agentkit resume`."
        return f"{undone}A worker is redoing {task} with your note; `agentkit wait` shows progress."
    if decided.done:
        return (
            f"{undone}{task} still counts as done: it landed more than once, or the plan says so."
        )
    if undone:
        return undone
    if decided.restore:
        return f"Discarded the work of {task}; `{decided.restore}` brings it back."
    return f"Discarded the work of {task}."


def _follow_landings(project: api.Project, decided: list[api.Decided], after: int) -> None:
    """Follow accepted work until it has landed, and exit with 1 if some of it fails to."""
    has_landed = True
    for run in dict.fromkeys(verdict.run for verdict in decided if verdict.landing):
        landing = tuple(task for each in decided if each.run == run for task in each.landing)
        status = progress.watch_landing(project, run, after, landing)
        has_landed &= all(task.state.succeeded for task in status.tasks if task.id in landing)
        if not out.json:
            summary.report(status, landing)
    if out.json:
        out.object(decided[0])
    if not has_landed:
        raise typer.Exit(1)
