"""`agentkit review`: go through what needs the user, and take their verdicts."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from msgspec.structs import asdict
from typer import Argument, Option

from agentkit import api
from agentkit.cli import completion, review_walk, verdicts
from agentkit.cli.arguments import Json, NoCheck
from agentkit.cli.render import summary
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError
from agentkit.core.units import counted

_task_option = partial(Option, metavar="TASK", autocompletion=completion.known_tasks)


def review(
    run: Annotated[
        str | None,
        Argument(metavar="[RUN]", help="Review only this run (r-...).", show_default=False),
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Also show tasks that you have already accepted.")
    ] = False,
    accept: Annotated[
        str | None, _task_option(help="Accept this task. If the task is held, land it.")
    ] = None,
    accept_landed: Annotated[
        bool, Option("--accept-landed", help="Accept every task that has landed. Lands nothing.")
    ] = False,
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
    """Go through what needs you in all runs, then the other landed tasks, and decide on each.

    Asks the open questions first. Then shows each task's summary, flags, checks and diff, and asks
    whether to accept, redo or revert it. With --accept, --redo or --revert, acts on that one task
    without asking.

    Example: agentkit review
    """
    named = {"accept": accept, "redo": redo, "revert": revert}
    given = [(verdict, task) for verdict, task in named.items() if task is not None]
    if len(given) + accept_landed > 1:
        raise UsageError("usage", "give only one of --accept, --accept-landed, --redo and --revert")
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
        name = f"{api.run_status(project, run).run}:{task}" if run else task
        decided = verdicts.apply(project, name, verdict, note or "", check=not no_check)
        verdicts.follow_landings(project, [decided], after)
    elif accept_landed:
        _accept_landed(project, run)
    elif json:
        tasks = [_as_json(project, name) for name in _names(project, run, again)]
        out.object({"run": api.run_status(project, run).run, "tasks": tasks})
    else:
        verdicts.follow_landings(project, _walk(project, run, again, check=not no_check), after)


def _accept_landed(project: api.Project, run: str | None) -> None:
    accepted = api.accept_landed(project, run)
    if out.json:
        out.object({"accepted": accepted})
    else:
        out.line(f"Accepted {counted(len(accepted), 'landed task')}.")


def _names(project: api.Project, run: str | None, again: bool) -> list[str]:
    """Return the tasks to review, in order, as `RUN:TASK`."""
    if run is None:
        return api.awaiting_verdict(project, again=again)
    run_id = api.run_status(project, run).run
    return [f"{run_id}:{task}" for task in api.to_review(project, run_id, again=again)]


def _as_json(project: api.Project, name: str) -> object:
    return asdict(api.show(project, name)) | {
        "verdicts": api.possible_verdicts(project, name),
        "diff": review_walk.diff_or_warn(project, name),
        "diffstat": review_walk.diff_or_warn(project, name, stat=True),
    }


def _walk(project: api.Project, run: str | None, again: bool, check: bool) -> list[api.Decided]:
    status = api.run_status(project, run)
    if status.run is None:
        out.line("No run yet.")
        return []
    names = _names(project, run, again)
    if run is not None:
        out.line((f"{status.run} {status.state}: {summary.tally(status.tasks)}", "bold"))
        names += [f"{status.run}:{task.id}" for task in status.tasks if task.questions]
    decided = review_walk.walk(project, names, check=check)
    is_landing = any(verdict.landing for verdict in decided)  # then the run's summary follows
    if not is_landing and api.run_status(project, api.run_to_wait_for(project, run)).live:
        out.line("The run is not finished. Run `agentkit wait`, then review the remaining tasks.")
    return decided
