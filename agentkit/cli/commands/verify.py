"""`agentkit verify`: check commits against their envelopes."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out
from agentkit.core.units import counted

if TYPE_CHECKING:
    from agentkit.commands.verify import Verdict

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
        Argument(
            metavar="[REVS]...",
            help="The commits to verify, written as for `git rev-list`.",
            show_default="HEAD",
        ),
    ] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Fail unless every commit is rated exact, which means unchanged since it was "
            "checked.",
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Verify that landed commits match their envelopes.

    Rates each commit as exact, rebased, squashed, unchecked (there is nothing to compare it with)
    or altered. Exits with 1 if a commit is altered.

    Example: agentkit verify origin/main..HEAD
    """
    verification = api.verify(out.project(), revisions or ())
    passes = verification.passes(strict)
    if json:
        out.object({"ok": passes, "commits": verification.commits})
    elif verification.commits:
        for verdict in verification.commits:
            _print_verdict(verdict)
        counts = Counter(str(verdict.rating) for verdict in verification.commits)
        totals = ", ".join(f"{counts[rating]:,} {rating}" for rating in _COLOURS if counts[rating])
        if strict and not passes:
            totals += "; --strict requires every commit to be exact"
        out.line((f"{counted(counts.total(), 'commit')}: {totals}", "bold"))
    else:
        out.line("None of these commits has envelopes, so there is nothing to verify.")
    if not passes:
        raise typer.Exit(1)


def _print_verdict(verdict: "Verdict") -> None:
    head = f"{verdict.commit[:8]}  {verdict.rating:<9}  "
    out.line((head, _COLOURS[verdict.rating]), verdict.subject)
    for remark in filter(None, (*verdict.differences, verdict.note)):
        out.line(f"    {out.one_line(remark)}")
