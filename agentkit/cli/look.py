"""The commands that only look."""

import textwrap
from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli import progress
from agentkit.cli.arguments import RunName, TaskName
from agentkit.cli.render import summary
from agentkit.cli.render.output import Json, out
from agentkit.core.units import counted, duration, listed

Follow = Annotated[bool, Option("--follow", "-f", help="Go on printing while it runs.")]


def status(run: RunName = None, json: Json = False) -> None:
    """Show where a run stands.

    Example: agentkit status --json
    """
    summary.report(api.status(out.project(), run))


def wait(run: RunName = None, json: Json = False) -> None:
    """Follow a run to its end, and exit as `run` would have.

    Ctrl-C leaves the run going.

    Example: agentkit run --all --detach && agentkit wait
    """
    project = out.project()
    run = api.run_to_wait_for(project, run)
    summary.conclude(progress.observe(project, run, project.ledger.last_event()))


def show(task: TaskName, json: Json = False) -> None:
    """Show a task's attempts, checks and summary.

    Example: agentkit show A.1
    """
    try:
        detail = api.show(out.project(), task)
    except api.UsageError as error:
        if error.code != "unknown-task" or not _show_doflows(task):
            raise
        return
    if detail.state == "done" and not detail.dispatches and _show_doflows(task):
        return
    if json:
        out.object(detail)
        return
    out.line(
        (f"{detail.id}  ", "bold"),
        (detail.state, summary.COLOURS[detail.state]),
        (f"  in {detail.run}", "dim"),
    )
    out.line(detail.text)
    facts = {
        "commit": detail.commit,
        "summary": None if detail.mode == "review" else detail.summary,
        "changes": listed(detail.changes, 20),
    }
    out.line()
    for name, value in facts.items():
        if value:
            out.line((f"{name:9}", "dim"), value)
    for dispatch in detail.dispatches:
        _show_attempt(dispatch)
    for answer in detail.answers:
        out.line(
            ("asked    ", "dim"), answer.question.question, ("  answered ", "dim"), answer.text
        )
    for message in detail.messages:
        state = (f"{message.state}  ", "green" if message.delivered else "yellow")
        out.line(
            f"message {message.number} ", state, summary.shortened(" ".join(message.text.split()))
        )
    for line in summary.details(_unsaid(detail)):
        out.line(line)


def _unsaid(task: "api.TaskDetail") -> "api.TaskDetail":
    """Without the failure that an attempt has told, and the advice to run this very command."""
    from msgspec.structs import replace

    is_told = any(each.failure and each.message == task.message for each in task.dispatches[-1:])
    steps = (
        step for step in (task.hint or "").split("; ") if not step.startswith("`agentkit show ")
    )
    hint = "; ".join(steps)
    if hint != task.hint:
        hint = hint.removeprefix("then ")
    return replace(task, message=None if is_told else task.message, hint=hint)


def _show_attempt(dispatch: "api.DispatchDetail") -> None:
    account = ":".join(filter(None, (dispatch.provider, dispatch.account)))
    model = dispatch.model and f"{dispatch.model} (from the {dispatch.model_source})"
    who = " ".join(filter(None, (account, model, dispatch.effort)))
    tokens = f", {counted(dispatch.tokens, 'token')} ({dispatch.basis})" * bool(dispatch.tokens)
    about = f"{dispatch.id}: {who}, {counted(dispatch.turns, 'turn')}{tokens}"
    out.line((f"attempt {dispatch.attempt}  ", "bold"), about)
    if dispatch.stale:
        out.line(("  stale: ", "yellow"), "it was superseded, and does not land")
    for check in dispatch.checks:
        verdict = ("failed", "red") if check.exit_code else ("passed", "green")
        out.line("  ", verdict, f" {check.command}", (f" ({duration(check.seconds)})", "dim"))
    if dispatch.failure:
        out.line((f"  {dispatch.failure}: ", "red"), dispatch.message or "")
    if dispatch.output:
        out.line(textwrap.indent(dispatch.output, "  | ", lambda line: True))


def _show_doflows(name: str) -> bool:
    """What DoFlow did with a task that agentkit never had."""
    dispatches = api.doflow_dispatches(out.project(), name)
    if dispatches and out.json:
        out.object({"id": dispatches[-1].task, "source": "doflow", "dispatches": dispatches})
    for dispatch in () if out.json else dispatches:
        out.line((f"{dispatch.task}  ", "bold"), f"{dispatch.id}, by DoFlow")
        result = dispatch.result or {"outcome": "no result"}
        for key in ("outcome", "status", "failureClass", "summary", "commit"):
            if result.get(key):
                out.line((f"  {key:13}", "dim"), str(result[key]))
    return bool(dispatches)


def logs(task: TaskName, follow: Follow = False, json: Json = False) -> None:
    """Print what a task's worker said and did, masked.

    Example: agentkit logs A.1 -f
    """
    lines = api.logs(out.project(), task, follow=follow)
    if json:
        out.object({"log": "".join(lines)})
        return
    for line in lines:
        out.write(line)


def diff(
    task: TaskName,
    stat: Annotated[bool, Option("--stat", help="Only the files and their sizes.")] = False,
    json: Json = False,
) -> None:
    """Print a task's change, masked.

    Example: agentkit diff A.1 --stat
    """
    patch = api.diff(out.project(), task, stat=stat)
    if json:
        out.object({"diff": patch})
        return
    from agentkit.core.unprintable import spelled_out

    colours = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}
    for line in (spelled_out(patch) if out.is_terminal else patch).split("\n")[:-1]:
        if out.is_terminal:
            out.line((line, colours.get(line[:1], "")))
        else:
            out.write("\r".join(map(out.safe, line.split("\r"))) + "\n")


def events(run: RunName = None, follow: Follow = False, json: Json = False) -> None:
    """Print a run's events as JSON Lines.

    Example: agentkit events -f
    """
    project = out.project()
    for batch in api.follow(project, run) if follow else [api.events(project, run)]:
        for event in batch:
            out.object({name: getattr(event, name) for name in event.__struct_fields__})
