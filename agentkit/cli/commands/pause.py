"""`agentkit pause`: pause a run or a task."""

from agentkit import api
from agentkit.cli.arguments import Json, RunOrTask
from agentkit.cli.render import summary
from agentkit.cli.render.output import out


def pause(name: RunOrTask = None, json: Json = False) -> None:
    """Pause a run or a task.

    A paused run starts no more tasks. A paused task does not start and does not land. Workers that
    are running are not stopped. `agentkit resume` continues.

    Example: agentkit pause
    """
    summary.report(api.pause(out.project(), name))
