"""`agentkit init`: set up a repository."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out

if TYPE_CHECKING:
    from agentkit.commands.init import Initialised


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
    provider = result.provider or "none found; install an agent CLI, such as claude or codex"
    checks = "; ".join(result.checks) or "none, so tasks land without checks; set run.checks"
    out.line(("  provider  ", "dim"), provider)
    out.line(("  checks    ", "dim"), checks)
    for note in result.notes:
        if note not in result.outside:
            out.line(note)
    _print_outside_changes(result)
    out.line()
    out.line(("next: ", "cyan"), 'agentkit run --prompt "what to do"  ', ("run one task", "dim"))
    plan = 'agentkit plan "a larger goal"'
    out.line(("  or: ", "cyan"), f"{plan:36}", ("have an agent write PLAN.md", "dim"))
    out.line(
        ("  or: ", "cyan"), f"{'agentkit run --all':36}", ("run a plan, such as PLAN.md", "dim")
    )


def _print_outside_changes(result: "Initialised") -> None:
    if not result.outside:
        out.line("Nothing outside this repository was changed.")
        return
    out.line()
    out.line(("Changed outside this repository:", "bold"))
    for change in result.outside:
        out.line(f"  {change}")
    out.line("  The drain hook passes your messages to workers, and their questions to your agent.")
    out.line(f"  To remove it: agentkit hooks uninstall --provider {result.provider}")


def _offer_skill(project: "api.Project", wanted: bool | None) -> list[str]:
    """Write the skill file if it is wanted, and return notes. If undecided, ask at a terminal."""
    missing = api.missing_skills(project)
    if wanted is None and missing:
        if not out.is_interactive:
            return ["optional: `agentkit init --skill` teaches your agent CLI to use agentkit"]
        out.write(f"Add {' and '.join(missing)}, to teach your agent CLI to use agentkit? [y/N] ")
        wanted = sys.stdin.readline().strip().lower() in ("y", "yes")
    if not wanted:
        return []
    return [f"wrote {name}" for name in api.write_skills(project)]
