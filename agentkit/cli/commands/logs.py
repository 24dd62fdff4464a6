"""`agentkit logs`: print a task's log."""

import sys

from agentkit import api
from agentkit.cli.arguments import EntrantNumber, Follow, Json, TaskName
from agentkit.cli.render.output import out


def logs(
    task: TaskName, follow: Follow = False, entrant: EntrantNumber = None, json: Json = False
) -> None:
    """Print what a task's worker said and did.

    Secrets are masked.

    Example: agentkit logs A.1 -f
    """
    lines = api.logs(out.project(), task, follow=follow, entrant=entrant)
    if json:
        out.object({"log": "".join(lines)})
        return
    is_empty = True
    for line in lines:
        is_empty = False
        out.write(line)
    if is_empty:
        out.line("The worker has printed nothing.", to=sys.stderr)
