"""Find a landed task in git, for the views of a task that the ledger has no work for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from agentkit.commands import revert_lookup, verify
from agentkit.commands.revert_lookup import LandedCommit
from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.states import TaskState
from agentkit.engine.project.landed_tasks import landed_since, landed_tasks
from agentkit.engine.project.lookup import FoundTask, find_task
from agentkit.engine.project.project import Project
from agentkit.envelopes.committed import EnvelopePair
from agentkit.envelopes.compare import is_plan_path, unlisted_paths
from agentkit.envelopes.read import LandedTask
from agentkit.git import commit_log, history
from agentkit.git.repository import Repository

_Search = Callable[[list[LandedTask], str], list[LandedCommit]]
"""Chooses among the tasks that have landed in a commit, as `revert_lookup.find_named` does."""


class CommittedTask(NamedTuple):
    """One landing of a task. Its envelopes are untrusted, and may be damaged."""

    landing: LandedCommit
    claim: verify.Claim
    """The commit that added the envelopes, with its changes."""
    record: EnvelopePair
    is_reverted: bool
    other_landings: list[str]
    """The attempt ids of the task's other landings."""

    @property
    def parent(self) -> str | None:
        """None for a first commit, and for the oldest commit of a shallow clone."""
        return next(iter(self.claim.commit.parents), None)

    @property
    def squashed_with(self) -> list[EnvelopePair]:
        return [other for other in self.claim.added if other is not self.record]

    def unrelated_paths(self) -> set[str]:
        """Return the commit's paths that are not the task's work, such as the ticked plan."""
        changed = [change.path for change in self.claim.commit.changes]
        work = [change.path for change in self.claim.work]
        unlisted = unlisted_paths(work, self.record.paths)
        if not (self.squashed_with and self.record.result):
            unlisted = [path for path in unlisted if is_plan_path(self.record, path)]
        return set(changed).difference(work).union(unlisted)


def find_local_or_committed(project: Project, name: str) -> FoundTask | CommittedTask:
    """Return the ledger's task. Ask git if the ledger knows nothing, or only that it is done."""
    try:
        found = find_task(project, name)
    except UsageError as error:
        if error.code != "unknown-task":
            raise
        committed = _find(project, "HEAD", partial(revert_lookup.find_named, project, name))
        if committed is None:
            raise
        return committed
    run, entry, _ = found
    if entry.state is not TaskState.DONE or entry.dispatches:
        return found
    search = partial(revert_lookup.find_by_key, project, run.plan, entry.task.key)
    return _find(project, project.repo.tip(run.target) or "HEAD", search) or found


def _find(project: Project, revision: str, search: _Search) -> CommittedTask | None:
    repo = project.repo
    tip = repo.commit(revision)
    if tip is None:
        return None
    for landed, commit in _landed_then_reverted(repo, tip):
        landings = search(landed, commit)
        if landings:
            return _read(repo, landings, is_reverted=commit != tip)
    return None


def _landed_then_reverted(repo: Repository, tip: str) -> Iterator[tuple[list[LandedTask], str]]:
    """Yield the tasks in `tip`, then those of each revert, with the last commit that had them."""
    yield landed_tasks(repo, tip), tip
    for revert in history.commits_deleting_in(repo, tip, layout.ENVELOPES):
        before = revert.parents[0]
        yield landed_since(repo, revert.id, before), before


def _read(
    repo: Repository, landings: list[LandedCommit], *, is_reverted: bool
) -> CommittedTask | None:
    landing, *others = landings
    other_ids = [other.result.dispatch for other in others]
    for claim in verify.claims(repo, commit_log.read_commits(repo, [landing.commit.id])):
        for record in claim.added:
            if record.dispatch == landing.result.dispatch:
                return CommittedTask(landing, claim, record, is_reverted, other_ids)
    return None
