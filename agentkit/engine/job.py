"""The job: one dispatch, with everything that the steps and modes need to work on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agentkit.core.plan.task import Task
from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.task_settings import TaskSettings
from agentkit.engine.runners import choose
from agentkit.engine.runners.runner import Runner
from agentkit.git.repository import Repository
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger.records import Dispatch, Entry, Run


@dataclass(frozen=True)
class Job:
    """A bundle with no state of its own. Code that needs only one part takes that part."""

    records: Records
    workspace: Workspace

    @classmethod
    def create(
        cls,
        context: RunContext,
        entry: Entry,
        dispatch: Dispatch,
        held_dependencies: Sequence[Entry] = (),
    ) -> "Job":
        records = Records(context, entry, dispatch, held_dependencies)
        return cls(records, Workspace(records, is_mirror=choose.is_remote(records.run)))

    @property
    def context(self) -> RunContext:
        return self.records.context

    @property
    def repo(self) -> Repository:
        return self.records.repo

    @property
    def run(self) -> Run:
        return self.records.run

    @property
    def task(self) -> Task:
        return self.records.task

    @property
    def entry(self) -> Entry:
        return self.records.entry

    @property
    def dispatch(self) -> Dispatch:
        return self.records.dispatch

    @property
    def task_settings(self) -> TaskSettings:
        return self.records.task_settings

    @property
    def stop(self) -> StopSignal:
        return self.workspace.stop

    @cached_property
    def runner(self) -> Runner:
        """The runner for checks, and for turns that have no window."""
        return choose.for_dispatch(self.workspace)
