"""The commands that decide what becomes of a task's work."""

from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from agentkit import api
from agentkit.cli import completing, progress
from agentkit.cli.arguments import TaskName
from agentkit.cli.render import summary
from agentkit.cli.render.output import Json, out
from agentkit.core.errors import UsageError
from agentkit.core.units import listed

NoCheck = Annotated[bool, Option("--no-check", help="Revert without running the checks.")]


def land(
    task: Annotated[
        str | None,
        Argument(metavar="[TASK]", help="A held task.", autocompletion=completing.started),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every held task.")] = False,
    json: Json = False,
) -> None:
    """Check held work again, and land it.

    Example: agentkit land A.1
    """
    if (task is None) != everything:
        raise UsageError("usage", "say what to land", "name a task, or give --all")
    project = out.project()
    after = project.ledger.last_event()
    landed: list[tuple[api.RunStatus, tuple[str, ...]]] = []
    held = api.HeldWork(project)
    for name in [task] if task else held.runs():
        if landed and _was_halted(project, landed[-1][0].run, after):
            break
        if not task and _was_halted(project, name, after):
            continue
        landing = api.land(project, name) if task else held.land(name)
        is_over = partial(are_resting, landing.tasks)
        landed.append((progress.watch(project, landing.run, after, is_over), landing.tasks))
    asked = [known for status, names in landed for known in status.tasks if known.id in names]
    if json:
        from msgspec.structs import replace

        status = landed[-1][0] if landed else api.status(project)
        out.object(replace(status, tasks=asked) if len(landed) > 1 else status)
    elif not landed:
        out.line("Nothing is held.")
    for status, names in () if json else landed:
        summary.report(status, names)
    left = [] if task else held.unlanded()
    if len(left) > sum(not known.state.succeeded for known in asked):
        out.warn([f"stopped or changed meanwhile, and not landed: {listed(left)}"])
    if left or not all(known.state.succeeded for known in asked):
        raise typer.Exit(1)


def _was_halted(project: "api.Project", run: str | None, after: int) -> bool:
    """Whether the user has paused or stopped this whole run since the event `after`."""
    events = api.events(project, run)
    return any(e.type == "order" and e.task is None and e.seq > after for e in events)


def are_resting(names: tuple[str, ...], status: "api.RunStatus") -> bool:
    tasks = [task for task in status.tasks if task.id in names]
    # Held tests are checked again once the other tasks have landed.
    if len(tasks) > 1 and any(task.reason == "awaits-implementation" for task in tasks):
        return False
    if any(task.state.pending for task in tasks):
        return False
    # With nothing else to do, the supervisor is about to end the run, and that is worth the wait.
    return any(task.state.active or task.reason == "rate-limit" for task in status.tasks)


def discard(task: TaskName, json: Json = False) -> None:
    """Drop a task's work that has not landed.

    Example: agentkit discard A.1
    """
    discarded = api.discard(out.project(), task)
    if json:
        out.object(discarded)
        return
    out.line(f"Discarded the work of {discarded.task}.")
    if discarded.restore:
        out.line(("to get it back: ", "cyan"), discarded.restore)


def revert(task: TaskName, no_check: NoCheck = False, json: Json = False) -> None:
    """Undo a landed task in a new commit, and reopen it.

    Your checks must pass on the result. Of several landings of a task, the latest is undone.

    Example: agentkit revert A.1
    """
    reverted = api.revert(out.project(), task, check=not no_check)
    if json:
        out.object(reverted)
        return
    state = "it is open again"
    if reverted.remaining:
        state = f"it is still done, because it also landed as {listed(reverted.remaining)}"
    elif reverted.done:
        state = "it is still done in the plan, where agentkit cannot reopen it"
    out.line(f"Reverted {reverted.task} in {reverted.commit[:8]} on {reverted.target}; {state}.")
    if reverted.remaining:
        out.line(("to undo that too: ", "cyan"), f"agentkit revert {reverted.remaining[0]}")
    if reverted.dependents:
        out.warn([f"still landed, and built on it: {listed(reverted.dependents, 20)}"])
