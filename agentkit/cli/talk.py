"""The commands that talk to a worker, and the offer to answer on the spot."""

from __future__ import annotations

import sys
from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli import completing
from agentkit.cli.render.output import Json, out

Task = Annotated[
    str, Argument(metavar="TASK", help="A task, or a dispatch.", autocompletion=completing.started)
]
Text = Annotated[
    str, Argument(metavar="TEXT", help="What to say, or - for stdin.", show_default=False)
]

_READ_AT_MOST = 1 << 20


def send(task: Task, text: Text, json: Json = False) -> None:
    """Tell a task's worker something. It outranks the brief.

    A task that is stopped, blocked, held or failed is resumed with it.

    Example: agentkit send A.1 "use the v2 API"
    """
    sent = api.send(out.project(), task, _given(text))
    if json:
        out.object(sent)
        return
    when = {
        "running": "its worker gets it at the next tool call, or else before the work lands",
        "checking": "its worker is resumed with it before the work lands",
        "asking": "its worker gets it with your answer",
    }.get(sent.state, "its worker gets it at the start of its turn")
    if sent.resumed:
        when = f"the task goes on with it; `agentkit wait {sent.run}` follows the run"
    if sent.paused and sent.state != "running":
        when = f"the run is paused, and `agentkit resume {sent.run}` goes on with it"
    if sent.task_paused and sent.state == "waiting":
        when = f"the task is paused, and `agentkit resume {sent.run}:{sent.task}` continues it"
    out.line(f"Message {sent.message} to {sent.task} is queued: {when}.")


def answer(
    task: Task,
    text: Text,
    question: Annotated[
        str | None, Option(metavar="ID", help="Which one. Default: all that are open.")
    ] = None,
    json: Json = False,
) -> None:
    """Answer a task's question. Its worker goes on where it left off.

    Example: agentkit answer A.1 "PostgreSQL"
    """
    answered = api.answer(out.project(), task, _given(text), question)
    if json:
        out.object(answered)
    elif answered.remaining:
        out.line(f"Noted. {answered.task} goes on once these are answered too:")
        for asked in answered.remaining:
            out.line(f"  {asked.id}: {asked.question}")
    elif answered.paused:
        out.line(f"Noted. The run is paused; `agentkit resume {answered.run}` goes on with it.")
    else:
        out.line(f"{answered.task} goes on; `agentkit wait {answered.run}` follows the run.")


def offer_to_answer(project: api.Project, task: api.TaskStatus) -> None:
    """Ask at the terminal. The run goes on meanwhile, and an empty line leaves it for later."""
    name = task.dispatch or task.id
    for question in task.questions:
        out.line((f"{task.id} asks: ", "magenta"), (question.question, "bold"))
        if question.context:
            out.line((question.context, "dim"))
        numbered = {str(number): option for number, option in enumerate(question.options, 1)}
        for number, option in numbered.items():
            out.line(
                f"  {number}. {option}",
                (" (recommended)" * (option == question.recommended), "dim"),
            )
        out.write("Your answer (Enter leaves it for later): ")
        text = sys.stdin.readline().strip()
        if not text:
            return
        try:
            api.answer(
                project,
                name,
                text if text in question.options else numbered.get(text, text),
                question.id,
            )
        except api.AgentkitError as error:  # such as an answer from elsewhere meanwhile
            out.warn([error.message])
            return


def _given(text: str) -> str:
    if text != "-":
        return text
    return sys.stdin.buffer.read(_READ_AT_MOST).decode(errors="replace")
