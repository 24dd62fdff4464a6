"""`agentkit issue`: read a GitHub issue, and approve it."""

import sys
from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli.arguments import Json
from agentkit.cli.render.output import out


def issue(
    number: Annotated[
        int, Argument(metavar="NUMBER", help="The issue's number.", min=1, show_default=False)
    ],
    approve: Annotated[
        str | None,
        Option(metavar="DIGEST", help="Approve without asking, if the text still has this digest."),
    ] = None,
    json: Json = False,
) -> None:
    """Read a GitHub issue as a worker would, and approve it.

    An issue by someone without write access runs only once you have approved its text. An edit
    ends the approval.

    Example: agentkit issue 12
    """
    project = out.project()
    if approve is None:
        found = api.issue_text(project, number)
    else:
        found = api.approve_issue(project, number, approve)
    if json:
        out.object(found)
        return
    if approve is None:
        out.line((f"{found.url}, by {found.author}", "bold"))
        for line in out.safe(found.text).splitlines():
            out.line(("| ", "dim"), line)
    if out.is_interactive and not found.approved:
        out.write("Let an agent work on this text? [y/N] ")
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            found = api.approve_issue(project, number, found.digest)
    if found.approved:
        out.line(f"The text of #{number} is approved.")
    else:
        command = f"agentkit issue {number} --approve {found.digest}"
        out.line(("next: ", "cyan"), f"{command}  ", ("approve this text", "dim"))
