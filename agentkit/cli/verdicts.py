"""Apply the user's verdict on a task, and say what came of it."""

from __future__ import annotations

import typer

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.render import summary
from agentkit.cli.render.output import out
from agentkit.core.units import listed


def apply(project: api.Project, name: str, verdict: str, note: str, check: bool) -> api.Decided:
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
    undone = ""
    if decided.commit:
        undone = f"Reverted {task} in {decided.commit[:8]} on {decided.branch}. "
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


def follow_landings(project: api.Project, decided: list[api.Decided], after: int) -> None:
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
