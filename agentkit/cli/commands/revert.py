"""`agentkit revert`: undo a landed task."""

from agentkit import api
from agentkit.cli.arguments import Json, NoCheck, TaskName
from agentkit.cli.render.output import out
from agentkit.core.units import listed


def revert(task: TaskName, no_check: NoCheck = False, json: Json = False) -> None:
    """Undo a landed task with a new commit, and reopen the task.

    The checks must pass on the result. If the task landed more than once, its latest commit is
    reverted.

    Example: agentkit revert A.1
    """
    reverted = api.revert(out.project(), task, check=not no_check)
    if json:
        out.object(reverted)
        return
    state = "the task is open again"
    if reverted.remaining:
        state = f"the task is still done, because it also landed as {listed(reverted.remaining)}"
    elif reverted.done:
        state = "the plan still marks the task as done, and agentkit cannot change that"
    out.line(f"Reverted {reverted.task} in {reverted.commit[:8]} on {reverted.target}; {state}.")
    if reverted.remaining:
        out.line(("to undo that too: ", "cyan"), f"agentkit revert {reverted.remaining[0]}")
    if reverted.dependents:
        out.warn(
            [f"these landed tasks depend on {reverted.task}: {listed(reverted.dependents, 20)}"]
        )
