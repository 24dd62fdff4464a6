"""`agentkit land`: land held work, and follow the landing."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import typer
from msgspec.structs import replace
from typer import Argument, Option

from agentkit import api
from agentkit.cli import completion, progress
from agentkit.cli.arguments import Json
from agentkit.cli.render import summary
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError
from agentkit.core.units import listed


class _Outcome(NamedTuple):
    """One run's status after landing, and the tasks that were meant to land."""

    status: api.RunStatus
    task_ids: tuple[str, ...]

    @property
    def tasks(self) -> list[api.TaskStatus]:
        return [task for task in self.status.tasks if task.id in self.task_ids]


def land(
    task: Annotated[
        str | None,
        Argument(
            metavar="[TASK]",
            help="The id of a held or failed task, or of a run to land all its held tasks.",
            autocompletion=completion.known_tasks,
        ),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Land every held task.")] = False,
    entrant: Annotated[
        int | None,
        Option(metavar="N", help="Land this entrant of the task's race, in place of the winner."),
    ] = None,
    json: Json = False,
) -> None:
    """Check a held or failed task again, and land it.

    No worker is started. The task lands only if its checks pass.

    Example: agentkit land A.1
    """
    if (task is None) != everything:
        raise UsageError(
            "usage", "land needs either a task or --all", "for example: agentkit land A.1"
        )
    if everything and entrant is not None:
        raise UsageError("usage", "--entrant needs a task, and cannot be used with --all")
    project = out.project()
    succeeded = _land_all(project) if task is None else _land_one(project, task, entrant)
    if not succeeded:
        raise typer.Exit(1)


def _land_one(project: api.Project, name: str, entrant: int | None) -> bool:
    after = project.ledger.last_event_seq()
    landing = api.land(project, name, entrant=entrant)
    status = progress.watch_landing(project, landing.run, after, landing.tasks)
    summary.report(status, landing.tasks)
    return all(task.state.succeeded for task in _Outcome(status, landing.tasks).tasks)


def _land_all(project: api.Project) -> bool:
    """Land the held tasks of one run after another. Return whether all of them landed."""
    after = project.ledger.last_event_seq()
    held = api.HeldWork(project)
    outcomes: list[_Outcome] = []
    for run in held.runs():
        if outcomes and _was_halted(project, outcomes[-1].status.run, after):
            break
        if _was_halted(project, run, after):
            continue
        landing = held.land(run)
        status = progress.watch_landing(project, landing.run, after, landing.tasks)
        outcomes.append(_Outcome(status, landing.tasks))
    _report(project, outcomes)
    failed = [task for outcome in outcomes for task in outcome.tasks if not task.state.succeeded]
    unlanded = held.unlanded()
    if len(unlanded) > len(failed):
        out.warn([f"stopped or changed in the meantime, so not landed: {listed(unlanded)}"])
    return not (failed or unlanded)


def _report(project: api.Project, outcomes: list[_Outcome]) -> None:
    if out.json and len(outcomes) > 1:  # JSON is one object, so the runs' tasks are joined
        tasks = [task for outcome in outcomes for task in outcome.tasks]
        out.object(replace(outcomes[-1].status, tasks=tasks))
    elif outcomes:
        for outcome in outcomes:
            summary.report(outcome.status, outcome.task_ids)
    elif out.json:
        out.object(api.run_status(project))
    else:
        out.line("Nothing is held.")


def _was_halted(project: api.Project, run: str | None, after: int) -> bool:
    """Whether the user has paused or stopped this whole run since the event `after`."""
    events = api.events(project, run)
    return any(e.type == "order" and e.task is None and e.seq > after for e in events)
