"""`agentkit send`: send a message to a task's worker."""

from agentkit import api
from agentkit.cli.arguments import Json, TaskName, Text
from agentkit.cli.reading import text_or_stdin
from agentkit.cli.render.output import out


def send(task: TaskName, text: Text, json: Json = False) -> None:
    """Send a message to a task's worker.

    The message takes priority over the worker's brief. A task that is stopped, blocked, held or
    failed is resumed with the message.

    Example: agentkit send A.1 "use the v2 API"
    """
    sent = api.send(out.project(), task, text_or_stdin(text))
    if json:
        out.object(sent)
        return
    out.line(f"Message {sent.message} to {sent.task} is queued: {_when_it_arrives(sent)}.")


def _when_it_arrives(sent: "api.Sent") -> str:
    if sent.task_paused and sent.state == "waiting":
        return f"the task is paused, and `agentkit resume {sent.run}:{sent.task}` continues it"
    if sent.paused and sent.state != "running":
        return f"the run is paused, and `agentkit resume {sent.run}` continues it"
    if sent.resumed:
        return f"the task is resumed with it; `agentkit wait {sent.run}` shows its progress"
    by_state = {
        "running": "the worker gets it at its next tool call, or else before the work lands",
        "checking": "the worker is resumed with it before the work lands",
        "asking": "the worker gets it with your answer",
    }
    return by_state.get(sent.state, "the worker gets it when it starts")
