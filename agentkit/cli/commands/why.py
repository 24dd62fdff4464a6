"""`agentkit why`: find the tasks behind a line or a file."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out

if TYPE_CHECKING:
    from agentkit.commands.why import Origin


def why(
    place: Annotated[
        str, Argument(metavar="PATH[:LINE]", help="A file, with an optional line number.")
    ],
    json: Json = False,
) -> None:
    """Find the task that wrote a line, or the tasks that changed a file.

    Example: agentkit why src/x.py:40
    """
    trace = api.why(out.project(), place)
    if json:
        out.object(trace)
        return
    out.warn(trace.warnings)
    where = out.one_line(f"{trace.path}:{trace.line}" if trace.line else trace.path)
    out.line((where, "bold"), f": {trace.note}" if trace.note else "")
    if trace.commit and not trace.tasks:
        _print_field("commit", f"{trace.commit[:12]} {trace.subject}")
    for origin in trace.tasks:
        out.line()
        _print_origin(origin)


def _print_origin(origin: "Origin") -> None:
    title = out.safe(origin.text or "").partition("\n")[0]
    if origin.unchanged:
        title += " (unchanged)"
    outcomes = Counter("failed" if check.exit_code else "passed" for check in origin.checks)
    checks = [f"{count} {outcome}" for outcome, count in outcomes.items()]
    remarks = f"`verify` rates it {origin.rating}"
    if origin.reverted:
        remarks += "; since reverted"
    _print_field("task", f"{origin.task} {title}")
    _print_field("plan", origin.plan)
    _print_field("provider", origin.provider)
    _print_field("model", origin.model)
    _print_field("checks", ", ".join(checks) or "none")
    _print_field("summary", origin.summary)
    _print_field("commit", f"{origin.commit[:12]} ({remarks})")
    _print_field("attempt", origin.dispatch)


def _print_field(name: str, value: str | None) -> None:
    out.line((f"{name:<10}", "dim"), out.one_line(value or "-"))
