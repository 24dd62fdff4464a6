"""`agentkit discard`: delete work that has not landed."""

from agentkit import api
from agentkit.cli.arguments import Json, TaskName
from agentkit.cli.render.output import out


def discard(task: TaskName, json: Json = False) -> None:
    """Delete a task's work that has not landed.

    Prints a git command that restores the work.

    Example: agentkit discard A.1
    """
    discarded = api.discard(out.project(), task)
    if json:
        out.object(discarded)
        return
    out.line(f"Discarded the work of {discarded.task}.")
    if discarded.restore:
        out.line(("to get it back: ", "cyan"), discarded.restore)
