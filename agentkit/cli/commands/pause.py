"""`agentkit pause`: pause a run or a task."""

from agentkit import api
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def pause(name: RunOrTask = None, json: Json = False) -> None:
    """Keep a run's tasks from starting, or one task from starting and landing.

    Example: agentkit pause
    """
    summary.report(api.pause(out.project(), name))
