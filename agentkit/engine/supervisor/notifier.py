"""Announce a run's questions and its end.

The agent session that started the run gets a flag. The user gets their `--notify` command, or else
a desktop notification if the run is detached.
"""

import json
import threading
from typing import Any

import msgspec

from agentkit.core.errors import AgentkitError
from agentkit.core.report.report import Question
from agentkit.core.states import TaskState
from agentkit.engine.project import desktop
from agentkit.engine.project.caller import Caller
from agentkit.engine.project.project import new_id
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.status import status
from agentkit.files import private_folder, write_atomically
from agentkit.hosts.shell import Shell
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger.records import Entry

TIME_LIMIT = 60.0
_NO_COMMAND = "none"


class Notifier:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._threads: list[threading.Thread] = []

    @property
    def _is_wanted(self) -> bool:
        run = self._context.run
        if run.notify:
            return run.notify != _NO_COMMAND
        return desktop.is_wanted(self._context.project, run.id)

    def notify_questions(self, entry: Entry) -> None:
        """Notify of a task's questions. That is recorded first, so a crash cannot repeat it."""
        if entry.state is not TaskState.ASKING or entry.is_history:
            return
        self._flag_caller()
        if entry.notified or not self._is_wanted:
            return
        self._context.ledger.update_entry(entry.run, entry.task.id, notified=True)
        for question in entry.questions:
            thread = threading.Thread(target=self._notify_question, args=(entry, question))
            thread.start()
            self._threads.append(thread)

    def notify_end(self) -> None:
        self._flag_caller()
        for thread in self._threads:
            thread.join()
        if not self._is_wanted:
            return
        ended = status(self._context.project, self._context.run.id)
        landed = [task for task in ended.tasks if task.state is TaskState.LANDED]
        message = f"{ended.run} {ended.state}: {len(landed)} of {len(ended.tasks)} tasks landed"
        variables = {"STATE": ended.state, "EXIT": "0" if ended.ok else "1", "MESSAGE": message}
        self._notify("end", variables, msgspec.to_builtins(ended))

    def _flag_caller(self) -> None:
        caller = Caller.of(self._context.project, self._context.run.id)
        if caller:
            caller.flag_news()

    def _notify_question(self, entry: Entry, question: Question) -> None:
        variables = {
            "STATE": entry.state,
            "TASK": entry.task.id,
            "QUESTION": question.id,
            "MESSAGE": f"{entry.task.id} asks: {question.question}",
        }
        about = {"run": entry.run, "task": entry.task.id, "dispatch": entry.dispatch}
        self._notify("question", variables, {**about, "question": msgspec.to_builtins(question)})

    def _notify(self, event: str, variables: dict[str, str], details: dict[str, Any]) -> None:
        context = self._context
        if context.run.notify:
            self._run_command(context.run.notify, event, variables, details)
        else:
            desktop.show(context.project, context.clean(variables["MESSAGE"]))

    def _run_command(
        self, command: str, event: str, variables: dict[str, str], details: dict[str, Any]
    ) -> None:
        """Run the command. It is the user's own, so it gets their whole environment."""
        context = self._context
        variables = {"EVENT": event, "RUN": context.run.id, **variables}
        env = {f"AGENTKIT_{name}": context.clean(value) for name, value in variables.items()}
        try:
            folder = private_folder(context.project.run_folder(context.run.id) / new_id("notify"))
            text = json.dumps(context.masker.mask_json({"event": event, **details}))
            write_atomically(folder / "stdin", f"{text}\n".encode())
            env = context.project.env | env
            shell = Shell(
                folder,
                context.repo.checkout,
                env,
                TIME_LIMIT,
                context.masker,
                StopSignal(),
                sandbox=None,
            )
            ran = shell.run("command", ["sh", "-c", command], stdin=folder / "stdin")
            problem = f"{ran.how}: {ran.output[-200:]}" if ran.code else None
        except (AgentkitError, OSError) as error:
            problem = f"could not start: {error}"
        if problem:
            context.warn(f"the notify command {problem}")
