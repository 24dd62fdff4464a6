"""`agentkit cancel`: stop a run or a task."""

from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render import summary
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError


def cancel(
    name: RunOrTask = None,
    everything: Annotated[bool, Option("--all", help="Stop every live run.")] = False,
    json: Json = False,
) -> None:
    """Stop a run or a task, and keep its work.

    `agentkit resume` continues the work, and `agentkit discard` deletes it.

    Example: agentkit cancel A.1
    """
    if not everything:
        summary.report(api.cancel(out.project(), name))
        return
    if name is not None:
        raise UsageError("usage", "give either a name or --all, not both")
    cancelled = api.cancel_all(out.project())
    if json:
        out.object({"runs": cancelled})
        return
    if not cancelled:
        out.line("No run is live.")
    for status in cancelled:
        summary.report(status)
