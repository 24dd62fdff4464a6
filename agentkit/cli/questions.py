"""Put a worker's questions to the user at the terminal."""

from __future__ import annotations

import sys

from agentkit import api
from agentkit.cli.render.output import out


def offer_to_answer(project: api.Project, task: api.TaskStatus) -> None:
    """Ask each of a task's questions. An empty answer leaves the remaining ones for later."""
    name = task.dispatch or task.id
    for question in task.questions:
        out.line((f"{task.id} asks: ", "magenta"), (question.question, "bold"))
        if question.context:
            out.line((question.context, "dim"))
        numbered = {str(number): option for number, option in enumerate(question.options, 1)}
        for number, option in numbered.items():
            mark = " (recommended)" if option == question.recommended else ""
            out.line(f"  {number}. {option}", (mark, "dim"))
        out.write("Your answer (or Enter to answer later): ")
        text = sys.stdin.readline().strip()
        if not text:
            return
        if text not in question.options:
            text = numbered.get(text, text)
        try:
            api.answer(project, name, text, question.id)
        except api.AgentkitError as error:  # for example, it was answered elsewhere meanwhile
            out.warn([error.message])
            return
