"""`agentkit diff`: print a task's change."""

from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import EntrantNumber, Json, TaskName
from agentkit.cli.render.diffs import print_diff
from agentkit.cli.render.output import out
from agentkit.core.unprintable import escape_unprintable


def diff(
    task: TaskName,
    stat: Annotated[
        bool,
        Option("--stat", help="Print only the changed files, with the number of changed lines."),
    ] = False,
    entrant: EntrantNumber = None,
    json: Json = False,
) -> None:
    """Print a task's changes as a diff.

    Secrets are masked.

    Example: agentkit diff A.1 --stat
    """
    patch = api.diff(out.project(), task, stat=stat, entrant=entrant)
    if json:
        out.object({"diff": patch})
    elif out.is_terminal:
        print_diff(escape_unprintable(patch).split("\n")[:-1])
    else:
        for line in patch.split("\n")[:-1]:
            # Keep carriage returns, which `out.safe` would remove, so that the patch applies.
            out.write("\r".join(map(out.safe, line.split("\r"))) + "\n")
