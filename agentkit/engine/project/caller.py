"""A run's caller: the agent session that started it, and that is told of its questions and its end.

The run only sets a flag. The drain hook then reads the news from the ledger, so it never delivers a
question that has been answered since. Two files in the run's folder say who the caller is, and what
it has been told.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from agentkit.core.report.report import Question
from agentkit.core.states import RunState, TaskState
from agentkit.engine.project.project import Project
from agentkit.files import private_folder, write_atomically
from agentkit.hosts.session_flags import SessionFlags
from agentkit.ledger.records import Entry
from agentkit.providers.calling_session import Session, session_named


class News(NamedTuple):
    """One open question, or else the end of the run."""

    key: str
    """Differs for a question that is asked again, and for each end of a run that was continued."""
    task: str | None = None
    question: Question | None = None


class Caller:
    def __init__(self, project: Project, run_id: str, session: Session) -> None:
        self.project = project
        self.run_id = run_id
        self._session = session
        self._told_file = project.run_folder(run_id) / f"told-{session.id}"

    @classmethod
    def of(cls, project: Project, run_id: str) -> "Caller | None":
        """Return a run's caller. None if no agent session started the run."""
        try:
            provider, session_id = (project.run_folder(run_id) / "caller").read_text().split()
        except (FileNotFoundError, ValueError):
            return None
        session = session_named(provider, session_id)
        return cls(project, run_id, session) if session else None

    def record(self) -> None:
        """Make this session the run's caller."""
        folder = private_folder(self.project.run_folder(self.run_id))
        write_atomically(folder / "caller", " ".join(self._session).encode())

    def news(self) -> list[News]:
        """Return what the session has not been told: the open questions, and then the end."""
        ledger = self.project.ledger
        run = ledger.run(self.run_id)
        news = []
        for entry in ledger.entries_in_state(TaskState.ASKING):
            if entry.run == run.id and not entry.is_history:
                news += self._questions_of(entry)
        if run.state is not RunState.RUNNING:
            news.append(News(f"end {run.ended}"))
        told = self._told()
        return [item for item in news if item.key not in told]

    def flag_news(self) -> None:
        """If there is news, have the session's next drain hook deliver it."""
        try:
            if self.news():
                flags = SessionFlags(self._session, self.project.env)
                flags.set(self.run_id, self.project.repo.checkout)
        except OSError as error:
            warning = f"the {self._session.provider} session that started the run cannot be told"
            self.project.ledger.warn(self.run_id, f"{warning} of its progress: {error}")

    def mark_told(self, news: Iterable[News]) -> None:
        keys = [*self._told(), *(item.key for item in news)]
        private_folder(self._told_file.parent)
        write_atomically(self._told_file, json.dumps(keys).encode(), sync=True)

    def _told(self) -> list[str]:
        if not self._told_file.exists():
            return []
        return list(json.loads(self._told_file.read_bytes()))

    def _questions_of(self, entry: Entry) -> list[News]:
        dispatch = self.project.ledger.last_dispatch(entry)
        turn = dispatch.turn if dispatch else 0
        return [
            News(f"{entry.dispatch} {turn} {question.id}", entry.task.id, question)
            for question in entry.questions
        ]
