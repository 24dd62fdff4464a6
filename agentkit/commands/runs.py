"""`runs`: list the runs, each named by what it did."""

from collections import Counter

from msgspec import Struct

from agentkit.core.states import RunState, TaskState
from agentkit.core.units import counted
from agentkit.engine.project import run_control
from agentkit.engine.project.project import Project
from agentkit.engine.run.status import RunStatus, status
from agentkit.ledger.records import Run


class PastRun(Struct, frozen=True, kw_only=True):
    run: str
    name: str
    """What the run did, in one line."""
    state: RunState
    live: bool
    plan: str | None
    title: str | None
    """The title of the run's task, if it has only one."""
    target: str
    started: float
    ended: float | None
    counts: dict[TaskState, int]
    tokens: int


def past_runs(project: Project, most: int = 30) -> list[PastRun]:
    """Return the latest runs, newest first, and then any older ones that are live."""
    runs = {
        run.id: run for run in (*project.ledger.runs(most=most), *run_control.live_runs(project))
    }
    return [_past_run(run, status(project, run.id)) for run in runs.values()]


def _past_run(run: Run, run_status: RunStatus) -> PastRun:
    tasks = run_status.tasks
    return PastRun(
        run=run.id,
        name=_name(run, run_status),
        state=run_status.state,
        live=run_status.live,
        plan=run.plan,
        title=tasks[0].title if len(tasks) == 1 else None,
        target=run.target,
        started=run.started,
        ended=None if run_status.live else run.started + run_status.elapsed,
        counts=Counter(task.state for task in tasks),
        tokens=sum(task.tokens for task in tasks),
    )


def _name(run: Run, run_status: RunStatus) -> str:
    """Name a run by its first task. Tasks that were done before it do not count."""
    tasks = [task for task in run_status.tasks if task.dispatch or task.state is not TaskState.DONE]
    if not tasks:
        return f"nothing to do in {run.plan}" if run.plan else "no tasks"
    name = tasks[0].title
    if run.plan:
        name = f"{tasks[0].id} {name}"
    if len(tasks) > 1:
        name += f", and {counted(len(tasks) - 1, 'more task')}"
    return name
