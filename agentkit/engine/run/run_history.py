"""What has happened in a run so far, for the briefs of later tasks."""

from agentkit.core.states import TaskState
from agentkit.ledger.records import Answer, Entry


class RunHistory:
    def __init__(self) -> None:
        self.landed: list[Entry] = []
        """The tasks that have landed, oldest first."""
        self.answers: list[Answer] = []
        """The user's answers to workers' questions."""

    def load(self, entries: list[Entry]) -> None:
        landed = [entry for entry in entries if entry.state is TaskState.LANDED]
        self.landed = sorted(landed, key=lambda entry: entry.ended or 0)
        self.answers = [answer for entry in entries for answer in entry.answers]
