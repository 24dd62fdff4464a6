"""Find the branches with landed work that the checkout lacks, as after `run --onto night`."""

import shlex

from msgspec import Struct

from agentkit.core.units import listed
from agentkit.engine.project import renamed_targets
from agentkit.engine.project.landed_tasks import landed_since
from agentkit.engine.project.project import Project
from agentkit.git import history
from agentkit.git.repository import Repository

MOST_BRANCHES = 5
"""Only the branches that tasks landed on last are compared, since each takes a few git calls."""
_MOST_RUNS = 100


class UnmergedBranch(Struct, frozen=True, kw_only=True):
    """A branch with landed tasks that the checkout lacks."""

    branch: str
    into: str
    """The checkout's branch, or `HEAD` if it is on none."""
    tasks: tuple[str, ...]
    command: str

    @property
    def advice(self) -> str:
        where = f"the work of {listed(self.tasks)} is on {self.branch}, not on {self.into}"
        return f"{where}; to merge it, run `{self.command}`"


def unmerged_branches(project: Project) -> list[UnmergedBranch]:
    """Return the `--onto` branches with tasks that HEAD lacks. A squash or a rebase is a merge."""
    repo, found = project.repo, []
    runs = project.ledger.runs_with_landings(_MOST_RUNS)
    targets = list(dict.fromkeys(run.target for run in runs if run.target != run.branch))
    branches = (renamed_targets.current_name(repo, name) for name in targets[:MOST_BRANCHES])
    for branch in dict.fromkeys(filter(None, branches)):
        tasks = _tasks_only_on(repo, branch)
        if tasks:
            command, into = f"git merge {shlex.quote(branch)}", repo.branch() or "HEAD"
            found.append(UnmergedBranch(branch=branch, into=into, tasks=tasks, command=command))
    return found


def _tasks_only_on(repo: Repository, branch: str) -> tuple[str, ...]:
    """Return the ids of the tasks that have landed on a branch, and not on HEAD."""
    head, tip = repo.objects.resolve("HEAD"), repo.tip(branch)
    if head is None or tip is None or repo.contains(head, tip):
        return ()
    ours = {(landed.plan, landed.key) for landed in landed_since(repo, tip, head)}
    theirs = landed_since(repo, head, tip)
    names = {landed.task for landed in theirs if (landed.plan, landed.key) not in ours}
    return tuple(sorted(names, key=lambda name: (len(name), name)))


def unmerged_changes(project: Project, path: str) -> tuple[str, ...]:
    """Return a warning for each unmerged branch on which tasks have changed a file or folder."""
    warnings = []
    for other in unmerged_branches(project):
        commits = history.commits(project.repo, f"HEAD..refs/heads/{other.branch}", "--", path)
        if any(commit.dispatches for commit in commits):
            warnings.append(
                f"tasks have changed {path} on {other.branch}, which is not merged; to use that "
                f"work, run `{other.command}`"
            )
    return tuple(warnings)
