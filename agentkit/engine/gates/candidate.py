"""What a gate is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

from agentkit.core.plan.task import Task
from agentkit.core.settings import Settings
from agentkit.core.states import Failure
from agentkit.engine.dispatch.inspection import Inspection
from agentkit.engine.run.commit_hooks import RepoHooks
from agentkit.git.repository import Repository
from agentkit.ledger.records import RestingState


class Candidate(NamedTuple):
    """A change that a task wants to land."""

    inspection: Inspection
    task: Task
    settings: Settings
    """The run's settings, with the minimums of `[gates]` that apply to this change."""
    approved: bool
    """The user has asked to land this very work."""
    has_checks: bool
    missed_files: bool
    """The task names its files, and its worker changed only other ones."""
    repo: Repository
    hooks: RepoHooks


Gate = Callable[[Candidate], Failure | RestingState | None]
"""Returns a `Failure` to fail the attempt, a `RestingState` to hold the task, or None to pass.

The user's `land` overrides a hold. A gate may be called several times in one attempt.
"""
