"""The commands that read the record in git."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agentkit import api
from agentkit.cli.render.output import Json, out
from agentkit.core.units import counted

if TYPE_CHECKING:
    from agentkit.commands.verify import Verdict
    from agentkit.commands.why import Origin

_COLOURS = {
    "exact": "green",
    "rebased": "cyan",
    "squashed": "cyan",
    "unchecked": "yellow",
    "altered": "red",
}


def verify(
    revisions: Annotated[
        list[str] | None,
        Argument(metavar="[REVS]...", help="As for git rev-list.", show_default="HEAD"),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Pass only exact commits.")] = False,
    json: Json = False,
) -> None:
    """Check commits against their envelopes.

    Example: agentkit verify origin/main..HEAD
    """
    verification = api.verify(out.project(), revisions or ())
    passes = verification.passes(strict)
    if json:
        out.object({"ok": passes, "commits": verification.commits})
    elif verification.commits:
        for verdict in verification.commits:
            _show_verdict(verdict)
        counts = Counter(str(verdict.rating) for verdict in verification.commits)
        totals = ", ".join(f"{counts[rating]:,} {rating}" for rating in _COLOURS if counts[rating])
        rule = "; --strict passes only exact" if strict and not passes else ""
        out.line((f"{counted(counts.total(), 'commit')}: {totals}{rule}", "bold"))
    else:
        out.line("No commit here has envelopes or their trailers.")
    if not passes:
        raise typer.Exit(1)


def _show_verdict(verdict: "Verdict") -> None:
    head = f"{verdict.commit[:8]}  {verdict.rating:<9}  "
    out.line((head, _COLOURS[verdict.rating]), verdict.subject)
    for remark in filter(None, (*verdict.differences, verdict.note)):
        out.line(f"    {_one_line(remark)}")


def why(
    place: Annotated[str, Argument(metavar="PATH[:LINE]", help="A file, or one of its lines.")],
    json: Json = False,
) -> None:
    """Find the task behind a line, or the tasks that changed a file.

    Example: agentkit why src/x.py:40
    """
    trace = api.why(out.project(), place)
    if json:
        out.object(trace)
        return
    where = _one_line(f"{trace.path}:{trace.line}" if trace.line else trace.path)
    out.line((where, "bold"), f": {trace.note}" if trace.note else "")
    if trace.commit and not trace.tasks:
        _field("commit", f"{trace.commit[:12]} {trace.subject}")
    for origin in trace.tasks:
        out.line()
        _show_origin(origin)


def _show_origin(origin: "Origin") -> None:
    title = out.safe(origin.text or "").partition("\n")[0]
    checks = (
        f"{check.id} passed" if check.exit_code == 0 else f"{check.id} exited {check.exit_code}"
        for check in origin.checks
    )
    remarks = f"{origin.rating}, since reverted" if origin.reverted else origin.rating
    _field("task", f"{origin.task} {title}" + (" (unchanged)" if origin.unchanged else ""))
    _field("plan", origin.plan)
    _field("provider", origin.provider)
    _field("model", origin.model)
    _field("checks", ", ".join(checks) or "none")
    _field("summary", origin.summary)
    _field("commit", f"{origin.commit[:12]} ({remarks})")
    _field("dispatch", origin.dispatch)


def _field(name: str, value: str | None) -> None:
    out.line((f"{name:<10}", "dim"), _one_line(value or "-"))


def _one_line(text: str) -> str:
    """An envelope's text must not be able to pass for a line of agentkit's own."""
    return " ".join(out.safe(text).split())
