"""`agentkit doctor`: print what would go wrong in a run."""

import sys
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out
from agentkit.core.units import counted

if TYPE_CHECKING:
    from agentkit.commands.doctor.examine import Diagnosis
    from agentkit.commands.doctor.symptom import Symptom

_COLOURS = {"error": "red", "warning": "yellow", "ok": "green"}
_DISPLAY_NAMES = {"slots": "worktrees", "tip": "checks on this branch"}
_MARGIN = " " * 9


def doctor(
    checks: Annotated[
        bool,
        typer.Option(
            "--checks",
            help="Also run the setup command and the checks on this branch's latest commit.",
        ),
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            "-v",
            help="Also print details, such as versions and paths, of what is fine.",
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
    diagnosis = api.doctor(out.project(), checks=checks, on_start=partial(_say_running, set()))
    if json:
        out.object(diagnosis)
    else:
        _print_diagnosis(diagnosis, verbose)
    if not diagnosis.ok:
        raise typer.Exit(1)


def _say_running(started: set[str], what: str) -> None:
    """Say what is about to run. A check that fails runs again, to find out whether it is flaky."""
    again = " again" if what in started else ""
    started.add(what)
    if not out.json:
        out.line((f"Running {what}{again} ...", "dim"), to=sys.stderr)


def _print_diagnosis(diagnosis: "Diagnosis", verbose: bool) -> None:
    """Print one line for all that is fine, what pays, each problem with its fix, and the totals."""
    problems = [finding for finding in diagnosis.checks if finding.status != "ok"]
    fine = [finding for finding in diagnosis.checks if finding.status == "ok"]
    if verbose:
        for finding in fine:
            _print_finding(finding)
    else:
        troubled = {finding.check for finding in problems}
        logins = [finding for finding in fine if finding.check.endswith(" login")]
        others = [finding.check for finding in fine if finding not in logins]
        names = [_display_name(check) for check in others if check not in troubled]
        if names:
            out.line(_status("ok"), ", ".join(names))
        for finding in logins:
            _print_finding(finding)
    for finding in problems:
        _print_finding(finding)
    counts = Counter(str(finding.status) for finding in problems)
    totals = " and ".join(counted(counts[kind], kind) for kind in _COLOURS if counts[kind])
    if not problems:
        out.line("No problems found.")
    elif diagnosis.ok:
        out.line(f"Found {totals}, and nothing that would stop a run.")
    else:
        out.line(f"Found {totals}.")


def _print_finding(finding: "Symptom") -> None:
    first, *more = finding.message.split("\n")
    out.line(_status(finding.status), (f"{_display_name(finding.check)}: ", "bold"), first)
    for line in more:
        out.line(_MARGIN, ("| ", "dim"), line)
    if finding.fix:
        out.line(_MARGIN, ("fix: ", "cyan"), finding.fix)


def _status(status: str) -> tuple[str, str]:
    return status.ljust(len(_MARGIN)), _COLOURS[status]


def _display_name(check: str) -> str:
    """Return the user's word for a finding's `check`, which is a stable name in the JSON."""
    if check.endswith(" hook"):
        return f"{check.removesuffix(' hook')} drain hook"
    return _DISPLAY_NAMES.get(check, check)
