"""What has happened in a run so far, for the briefs and handoffs of later tasks."""

from itertools import islice

from agentkit.core.paths import PathSet
from agentkit.core.plan.task import Task
from agentkit.core.states import TaskState
from agentkit.ledger.records import Answer, Entry

_LATEST, _MOST_RELATED = 10, 20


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

    def relevant_to(self, task: Task) -> list[Entry]:
        """Return the landed tasks that a task's worker is told of, oldest first.

        Those are the latest, and earlier ones that it depends on or that changed its files. There
        is a limit, or a run's briefs and handoffs would grow with the square of its tasks.
        """
        landed = list(self.landed)
        earlier, latest = landed[:-_LATEST], landed[-_LATEST:]
        files = PathSet((*task.files, *task.mentions))
        dependencies = [entry for entry in earlier if entry.task.id in task.depends_on]
        same_files = (entry for entry in reversed(earlier) if files.covers_any(entry.paths))
        related = [*reversed(dependencies), *islice(same_files, _MOST_RELATED)]
        chosen = {entry.task.id for entry in related[:_MOST_RELATED]}
        return [entry for entry in earlier if entry.task.id in chosen] + latest
