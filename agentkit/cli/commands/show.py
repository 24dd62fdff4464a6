"""`agentkit show`: print one task in detail."""

from __future__ import annotations

import textwrap

from msgspec.structs import replace

from agentkit import api
from agentkit.cli.arguments import Json, TaskName
from agentkit.cli.render import marks, summary
from agentkit.cli.render.output import out
from agentkit.core.units import counted, format_duration, listed


def show(task: TaskName, json: Json = False) -> None:
    """Show a task's outcome, checks and attempts.

    If a check failed, its output is included.

    Example: agentkit show A.1
    """
    try:
        detail = api.show(out.project(), task)
    except api.UsageError as error:
        if error.code != "unknown-task" or not _print_doflow_history(task):
            raise
        return
    if detail.state == "done" and not detail.dispatches and _print_doflow_history(task):
        return
    if json:
        out.object(detail)
    else:
        _print_task(detail)


def _print_task(detail: api.TaskDetail) -> None:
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
        _print_attempt(dispatch)
    marks.print_in_detail(detail)
    for answer in detail.answers:
        out.line(
            ("asked    ", "dim"), answer.question.question, ("  answered ", "dim"), answer.text
        )
    for message in detail.messages:
        state = (f"{message.state}  ", "green" if message.delivered else "yellow")
        text = summary.shortened(" ".join(message.text.split()))
        out.line(f"message {message.number} ", state, text)
    for line in summary.details(_without_repeats(detail)):
        out.line(line)


def _without_repeats(task: api.TaskDetail) -> api.TaskDetail:
    """Remove the marks and the last failure, which were printed, and the hint to run `show`."""
    if task.dispatches:
        last = task.dispatches[-1]
        if last.failure and last.message == task.message:
            task = replace(task, message=None)
    steps = (task.hint or "").split("; ")
    hint = "; ".join(step for step in steps if not step.startswith("`agentkit show "))
    if hint != task.hint:
        hint = hint.removeprefix("then ")
    return replace(task, hint=hint, tests_changed=None, ci_changed=())


def _print_attempt(dispatch: api.DispatchDetail) -> None:
    account = ":".join(filter(None, (dispatch.provider, dispatch.account)))
    model = dispatch.model and f"{dispatch.model} (from the {dispatch.model_source})"
    who = " ".join(filter(None, (account, model, dispatch.effort)))
    about = f"{dispatch.id}: {who}, {counted(dispatch.turns, 'turn')}"
    if dispatch.tokens:
        about += f", {counted(dispatch.tokens, 'token')} ({dispatch.basis})"
    out.line((f"attempt {dispatch.attempt}  ", "bold"), about)
    if dispatch.stale:
        out.line(("  stale: ", "yellow"), "it was superseded, and does not land")
    for check in dispatch.checks:
        verdict = ("failed", "red") if check.exit_code else ("passed", "green")
        out.line(
            "  ", verdict, f" {check.command}", (f" ({format_duration(check.seconds)})", "dim")
        )
    if dispatch.failure:
        out.line((f"  {dispatch.failure}: ", "red"), dispatch.message or "")
    if dispatch.output:
        out.line(textwrap.indent(dispatch.output, "  | ", lambda line: True))


def _print_doflow_history(name: str) -> bool:
    """Print what DoFlow did with a task that agentkit never ran. Return whether it did anything."""
    dispatches = api.doflow_dispatches(out.project(), name)
    if not dispatches:
        return False
    if out.json:
        out.object({"id": dispatches[-1].task, "source": "doflow", "dispatches": dispatches})
        return True
    for dispatch in dispatches:
        out.line((f"{dispatch.task}  ", "bold"), f"{dispatch.id}, by DoFlow")
        result = dispatch.result or {"outcome": "no result"}
        for key in ("outcome", "status", "failureClass", "summary", "commit"):
            if result.get(key):
                out.line((f"  {key:13}", "dim"), str(result[key]))
    return True
