"""The job: one dispatch, with everything that the steps and modes need to work on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from agentkit.core.plan.task import Task
from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.terms import Terms
from agentkit.git.repository import Repository
from agentkit.hosts.shell import Ran
from agentkit.hosts.slots.place import Place
from agentkit.hosts.stopping import StopSignal
from agentkit.ledger.records import Dispatch, Entry, Run

if TYPE_CHECKING:
    from agentkit.engine.runners.cluster import Remote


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
        held_parents: Sequence[Entry] = (),
    ) -> "Job":
        records = Records(context, entry, dispatch, held_parents)
        return cls(
            records, Workspace(records, is_mirror=records.run.settings.cluster.address is not None)
        )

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
    def terms(self) -> Terms:
        return self.records.terms

    @property
    def stop(self) -> StopSignal:
        return self.workspace.stop

    @cached_property
    def remote(self) -> "Remote | None":
        """Where its commands run, if the run has a cluster."""
        if not self.workspace.is_mirror:
            return None
        from agentkit.engine.runners.cluster import Remote

        return Remote(self)

    def check(self, place: Place, kind: str, script: str) -> Ran:
        if self.remote:
            return self.remote.check(kind, script)
        return self.workspace.shell(place).script(kind, script)
