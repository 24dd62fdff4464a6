"""`agentkit show`: print one task in detail."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.arguments import Json, TaskName
from agentkit.cli.render import summary, task_detail
from agentkit.cli.render.output import out
from agentkit.cli.render.task_detail import print_field
from agentkit.core.units import counted, listed

_CHANGES_SHOWN = 20


def show(task: TaskName, json: Json = False) -> None:
    """Show a task's outcome, checks and attempts.

    If the latest attempt failed a check, the check's output is included. For an earlier attempt's
    output, give that attempt's id.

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
        _print_task(detail, task)


def _print_task(detail: api.TaskDetail, name: str) -> None:
    """Print the outcome, then the latest attempt, then the earlier attempts."""
    out.line(*task_detail.heading(detail))
    task_detail.print_outcome(detail)
    print_field("changes", listed(detail.changes, _CHANGES_SHOWN))
    print_field("run", detail.run)
    if detail.text.strip() != detail.title:
        print_field("task", detail.text)
    for answer in detail.answers:
        print_field("asked", answer.question.question)
        if answer.is_automatic:
            taken = f"nobody answered, so the worker's own recommendation was taken: {answer.text}"
            print_field("assumed", taken, "yellow")
        else:
            print_field("answer", answer.text)
    for message in detail.messages:
        text = summary.shortened(" ".join(message.text.split()))
        print_field("message", f"{message.number} {message.state}: {text}")
    if not detail.dispatches:
        task_detail.print_marks(detail)
        return
    *earlier, latest = detail.dispatches
    if latest.folder:
        _print_attempt(latest, "", is_explained=latest.message == detail.message)
    else:
        _print_committed_attempt(latest)
    task_detail.print_output(latest.output)
    task_detail.print_marks(detail)
    for attempt in reversed(earlier):
        _print_attempt(attempt, "earlier ", is_explained=False)
        if name != detail.id and attempt.id.startswith("d-" + name.lower().removeprefix("d-")):
            task_detail.print_output(attempt.output)
        elif attempt.output:
            print_field("output", f"see `agentkit show {attempt.id}`")


def _print_attempt(attempt: api.DispatchDetail, prefix: str, *, is_explained: bool) -> None:
    """Print an attempt's heading and checks, and its failure unless that `is_explained` above."""
    account = ":".join(filter(None, (attempt.provider, attempt.account)))
    model = attempt.model and f"{attempt.model} (from the {attempt.model_source})"
    who = " ".join(filter(None, (account, model, attempt.effort)))
    about = f"{attempt.id}: {who}, {counted(attempt.turns, 'turn')}"
    if attempt.tokens:
        about += f", {counted(attempt.tokens, 'token')} ({attempt.basis})"
    out.line()
    out.line((f"{prefix}attempt {attempt.attempt}  ", "bold"), about)
    if attempt.stale:
        print_field("note", "a later attempt replaced this one, so its work does not land")
    if attempt.failure and not is_explained:
        print_field("reason", summary.explanation(attempt.failure, attempt.message))
    task_detail.print_checks(attempt)


def _print_committed_attempt(attempt: api.DispatchDetail) -> None:
    """Print an attempt from its envelopes, which have no turns, commands or times."""
    facts = [" ".join(filter(None, (attempt.provider, attempt.model)))]
    if attempt.tokens:
        facts.append(f"{counted(attempt.tokens, 'token')} ({attempt.basis})")
    facts.append("read from its envelopes")
    about = out.one_line(f"{attempt.id}: {', '.join(filter(None, facts))}")
    out.line()
    out.line((f"attempt {attempt.attempt}  ", "bold"), about)
    for check in attempt.checks:
        print_field("check", f"{'failed' if check.exit_code else 'passed'} {check.command}")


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
