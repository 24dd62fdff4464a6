"""Put a worker's questions to the user at the terminal."""

from __future__ import annotations

import select
import sys
import termios
from typing import Literal

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.report.report import Question

_REFRESH_SECONDS = 0.5


def offer_to_answer(project: api.Project, task: api.TaskStatus) -> Literal["quit"] | None:
    """Ask each of a task's questions. An empty answer leaves the remaining ones for later.

    So do `s` and `q`, which skip and quit in a review, unless they are options.
    """
    name = task.dispatch or task.id
    for question in task.questions:
        if not _is_open(project, name, question):
            continue
        out.line((f"{task.id} asks: ", "magenta"), (question.question, "bold"))
        if question.context:
            out.line((question.context, "dim"))
        numbered = {str(number): option for number, option in enumerate(question.options, 1)}
        for number, option in numbered.items():
            mark = " (recommended)" if option == question.recommended else ""
            out.line(f"  {number}. {option}", (mark, "dim"))
        out.write("Your answer (or Enter to answer later): ")
        text = _read_answer(project, name, question)
        if text is None:
            out.line()
            out.line(f"The question is no longer open; `agentkit show {task.id}` says why.")
            continue
        if text not in question.options:
            if text in ("", "s", "q"):
                return "quit" if text == "q" else None
            text = numbered.get(text, text)
        try:
            api.answer(project, name, text, question.id)
        except api.AgentkitError as error:  # for example, it was answered elsewhere meanwhile
            out.warn([error.message])
            break
    return None


def _read_answer(project: api.Project, name: str, question: Question) -> str | None:
    """Return the line that the user types, or None if the question is closed before that.

    A late answer is dropped, because the task's next question may have the same id.
    """
    while sys.stdin.isatty() and not select.select([sys.stdin], [], [], _REFRESH_SECONDS)[0]:
        if not _is_open(project, name, question):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # half a line must not reach the shell
            return None
    text = sys.stdin.readline().strip()
    return text if _is_open(project, name, question) else None


def _is_open(project: api.Project, name: str, question: Question) -> bool:
    return question in api.show(project, name).questions
