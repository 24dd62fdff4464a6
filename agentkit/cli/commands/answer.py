"""`agentkit answer`: answer a worker's question."""

from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json, TaskName, Text
from agentkit.cli.reading import text_or_stdin
from agentkit.cli.render.output import out


def answer(
    task: TaskName,
    text: Text,
    question: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="Answer only the question with this id. Default: all of the task's open "
            "questions.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Answer a worker's question.

    The worker then continues where it stopped.

    Example: agentkit answer A.1 "PostgreSQL"
    """
    answered = api.answer(out.project(), task, text_or_stdin(text), question)
    if json:
        out.object(answered)
    elif answered.remaining:
        out.line(f"Answer saved. {answered.task} continues once you also answer:")
        for asked in answered.remaining:
            out.line(f"  {asked.id}: {asked.question}")
    elif answered.paused:
        out.line(f"Answer saved. The run is paused; `agentkit resume {answered.run}` continues it.")
    else:
        out.line(f"{answered.task} continues; `agentkit wait {answered.run}` shows its progress.")
