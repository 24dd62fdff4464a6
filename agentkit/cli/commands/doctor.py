"""`agentkit doctor`: print what would go wrong in a run."""

from typing import TYPE_CHECKING, Annotated

import typer

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out

if TYPE_CHECKING:
    from agentkit.commands.doctor import Diagnosis

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def doctor(
    checks: Annotated[
        bool,
        typer.Option(
            "--checks",
            help="Also run the setup command and the checks on this branch's latest commit.",
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Find problems that would affect a run, and say how to fix them.

    Examines the settings, git, the sandbox, the providers that this project uses, their logins, the
    git hooks and drain hooks, worktrees, processes and disk space. Calls no model. Exits with 1 if
    a problem would stop a run, or if --checks finds a check that fails.

    Example: agentkit doctor
    """
    diagnosis = api.doctor(out.project(), checks=checks)
    if json:
        out.object(diagnosis)
    else:
        _print_findings(diagnosis)
    if not diagnosis.ok:
        raise typer.Exit(1)


def _print_findings(diagnosis: "Diagnosis") -> None:
    width = max(len(finding.check) for finding in diagnosis.checks)
    for finding in diagnosis.checks:
        status = (f"{finding.status:8}", _COLOURS[finding.status])
        first, *more = finding.message.split("\n")
        out.line(status, (f"{finding.check:{width}}  ", "bold"), first)
        for line in more:
            out.line(" " * (width + 10), line)
        if finding.fix:
            out.line(" " * (width + 10), ("fix: ", "cyan"), finding.fix)
