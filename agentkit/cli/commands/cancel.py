"""`agentkit cancel`: stop a run or a task."""

from agentkit import api
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def cancel(name: RunOrTask = None, json: Json = False) -> None:
    """Stop workers and keep their work.

    Example: agentkit cancel A.1
    """
    summary.report(api.cancel(out.project(), name))
