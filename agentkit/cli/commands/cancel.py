"""`agentkit cancel`: stop a run or a task."""

from agentkit import api
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def cancel(name: RunOrTask = None, json: Json = False) -> None:
    """Stop a run or a task, and keep its work.

    `agentkit resume` continues the work, and `agentkit discard` deletes it.

    Example: agentkit cancel A.1
    """
    summary.report(api.cancel(out.project(), name))
