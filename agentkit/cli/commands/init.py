"""`agentkit init`: set up a repository."""

import sys
from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out


def init(
    skill: Annotated[
        bool | None,
        Option(
            help="Add a skill file that teaches your agent CLI to use agentkit. Default: ask "
            "in a terminal, and otherwise add none."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Set up agentkit in this repository.

    Writes .agentkit.toml unless it exists, adds a line to .gitattributes, and installs the git
    hooks. Outside the repository, adds the drain hook to the default provider's own settings.

    Example: agentkit init
    """
    result = api.init(out.project())
    result.notes.extend(_offer_skill(out.project(), skill))
    if json:
        out.object(result)
        return
    out.line(f"Wrote {result.settings}." if result.created else f"Kept your {result.settings}.")
    out.line(("provider  ", "dim"), result.provider or "none on PATH; install an agent CLI")
    out.line(
        ("checks    ", "dim"),
        "; ".join(result.checks) or "none, so work lands unchecked; set [run] checks",
    )
    for note in result.notes:
        out.line(note)
    out.line(("next: ", "cyan"), 'agentkit run --prompt "what to do"')
    out.line(("  or: ", "cyan"), "agentkit run --all, with a plan such as PLAN.md")


def _offer_skill(project: "api.Project", wanted: bool | None) -> list[str]:
    """Write the skill file if it is wanted, and return notes. If undecided, ask at a terminal."""
    missing = api.missing_skills(project)
    if wanted is None and missing:
        if not out.is_interactive:
            return [
                "`agentkit init --skill` adds a skill file that teaches an agent to use agentkit"
            ]
        out.write(f"Teach your agents to use agentkit, in {' and '.join(missing)}? [y/N] ")
        wanted = sys.stdin.readline().strip().lower() in ("y", "yes")
    if not wanted:
        return []
    return [f"wrote {name}" for name in api.write_skills(project)]
