"""What the dashboard opens on: what needs the user, and the runs whose supervisor is in trouble."""

from collections.abc import Iterator

from msgspec import Struct

from agentkit.commands.attention import Attention, attention_and_review
from agentkit.core.states import RunState, TaskState
from agentkit.engine.project import run_control
from agentkit.engine.project.heartbeat import Health
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import status


class TroubledRun(Struct, frozen=True):
    run: str
    health: Health
    """`stuck` or `dead`."""
    message: str | None


class Overview(Struct, frozen=True, kw_only=True):
    repository: str
    latest_run: str | None
    attention: Attention
    to_review: list[str]
    """The tasks of a review in their order, as `RUN:TASK`."""
    troubled: list[TroubledRun]
    entrant_counts: dict[str, int]
    """For each held or failed task of the list that was raced, by `RUN:TASK`."""


def overview(project: Project) -> Overview:
    latest = project.ledger.runs(most=1)
    needed, to_review = attention_and_review(project)
    return Overview(
        repository=project.repo.home.name,
        latest_run=latest[0].id if latest else None,
        attention=needed,
        to_review=to_review,
        troubled=list(_troubled_runs(project, needed)),
        entrant_counts=_entrant_counts(project, needed),
    )


def _entrant_counts(project: Project, needed: Attention) -> dict[str, int]:
    counts = {}
    for item in needed.items:
        if item.state in (TaskState.HELD, TaskState.FAILED):
            race = project.ledger.entry(item.run, item.task).race
            if race:
                counts[f"{item.run}:{item.task}"] = len(race.entrants)
    return counts


def _troubled_runs(project: Project, needed: Attention) -> Iterator[TroubledRun]:
    """Yield the stuck runs, and the dead ones that still have a task on the list."""
    names = [item.run for item in needed.items] + [run.id for run in run_control.live_runs(project)]
    for run in map(project.ledger.run, dict.fromkeys(names)):
        if run.state is not RunState.RUNNING or run_control.health(project, run) == "busy":
            continue
        found = status(project, run.id)  # this tells a run that has just ended from a dead one
        if found.health in ("stuck", "dead"):
            yield TroubledRun(run.id, found.health, found.message)
