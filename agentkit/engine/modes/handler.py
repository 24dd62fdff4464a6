"""The interface between the steps and a mode."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from agentkit.core.report.report import Report
from agentkit.core.states import Failure
from agentkit.engine.job import Job
from agentkit.hosts.slots.place import Place

RunChecks = Callable[[Place], None]
"""Runs the task's checks in a place, and raises `Failed` if one fails."""


class Done(NamedTuple):
    """How a task ends when it lands nothing."""

    branch: str | None = None
    message: str | None = None


class ModeHandler(Protocol):
    """Does the parts of each step that depend on the mode. `table.py` lists the handlers."""

    answer_name: str
    """What the worker must deliver, as a message calls it."""
    repair_instruction: str
    """What the worker is told to do if its answer could not be used."""
    most_repairs: int
    """How many turns the worker gets to correct its answer."""
    continues_earlier_work: bool
    """Whether a retry starts from the files of the attempt before it."""
    keeps_whole_summary: bool
    """Whether the summary is the task's result, and must not be shortened."""

    def prepare(self, job: Job) -> Place:
        """Return the place for the next turn, with the work so far in it."""

    def note_on_files(self, job: Job) -> str | None:
        """Return what the next prompt must say about the state of the files, if anything."""

    def snapshot(self, job: Job, place: Place) -> None:
        """Save the work so far, while the worker runs."""

    def collect(self, job: Job, place: Place) -> Failure | None:
        """Save the work after a turn. A failure means that it is kept, but must not be used."""

    def read_answer(self, job: Job, place: Place, text: str) -> Report | None:
        """Return the worker's report, given its final message. Raises `InvalidReport`."""

    def finish(self, job: Job, run_checks: RunChecks) -> Done:
        """Judge and put away work that is not meant to land."""
