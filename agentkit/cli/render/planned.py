"""Print a plan that a planner wrote: what the user should read before running it."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.units import counted


def print_planned(planned: api.Planned) -> None:
    out.line(planned.graph)
    out.line(f"At most {counted(planned.at_once, 'task')} can run at once.")
    if planned.previous:
        changes = {"added": planned.added, "changed": planned.changed, "removed": planned.removed}
        for label, names in changes.items():
            if names:
                out.line((f"{label}: ", "bold"), ", ".join(names))
        out.line(("The plan from before is saved in ", "dim"), (planned.previous, "dim"))
    out.line()
    headings = {
        "The planner wrote these checks, which are shell commands:": planned.checks,
        "The planner removed these checks:": planned.removed_checks,
    }
    for heading, checks in headings.items():
        if checks:
            out.line((heading, "yellow"))
        width = max((len(check.task) for check in checks), default=0)
        for check in checks:
            out.line((f"  {check.task:{width}}  ", "bold"), check.command)
    if not planned.checks:
        out.line("The planner wrote no check commands.")
    if planned.changes_tests:
        allowed = ", ".join(planned.changes_tests)
        out.line(("These tasks may change what the tests expect: ", "yellow"), allowed)
    out.warn(planned.warnings)
    out.line()
