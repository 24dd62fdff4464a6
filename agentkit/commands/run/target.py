"""Choose the branch that a run lands on."""

from typing import NamedTuple

from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.core.request import RunRequest
from agentkit.engine.project.project import Project
from agentkit.git.repository import Repository


class ChosenTarget(NamedTuple):
    branch: str
    tip: str
    is_new: bool
    """Whether the branch must be created, at `tip`."""
    warnings: tuple[str, ...] = ()


def choose_target(project: Project, request: RunRequest, mode: Mode) -> ChosenTarget:
    """Return the branch of `--onto`, or else that of `run.onto`, or else the current one.

    The setting says where work lands. So it does not apply to a read-only task, a direct edit or an
    MCP dispatch, which are all about the current branch.
    """
    repo, configured = project.repo, project.settings.run.onto
    if request.onto is not None:
        return _named_target(repo, request.onto, request.start_from, "--onto")
    if configured is not None and mode.lands and not request.apart:
        target = _named_target(repo, configured, request.start_from, "run.onto")
        return target._replace(warnings=_warn_if_left_behind(repo, target))
    if request.start_from:
        raise UsageError("usage", "--from needs --onto", "add --onto BRANCH")
    branch = repo.branch()
    if branch is None:
        raise UsageError(
            "detached-head",
            "HEAD is detached, so there is no branch to land on",
            "switch to a branch, or name one with --onto BRANCH",
        )
    return _target_at(repo, branch, "HEAD")


def _named_target(repo: Repository, branch: str, start: str | None, source: str) -> ChosenTarget:
    if not repo.is_branch_name(branch):
        raise UsageError("invalid-branch", f"{source}: {branch!r} is not a valid branch name")
    if start and not repo.commit(start):
        raise UsageError("unknown-revision", f"--from: there is no commit {start!r}")
    target = _target_at(repo, branch, start or "HEAD")
    clash = target.is_new and repo.conflicting_branch(branch)
    if clash:
        raise UsageError("invalid-branch", f"{source}: {branch} conflicts with the branch {clash}")
    return target


def _target_at(repo: Repository, branch: str, start: str) -> ChosenTarget:
    tip = repo.tip(branch)
    if tip:
        return ChosenTarget(branch, tip, is_new=False)
    commit = repo.commit(start)
    if commit:
        return ChosenTarget(branch, commit, is_new=True)
    raise UsageError(
        "no-commit",
        "this branch has no commit yet",
        'make one first: git add -A && git commit -m "Start"',
    )


def _warn_if_left_behind(repo: Repository, target: ChosenTarget) -> tuple[str, ...]:
    """Warn if the branch from the settings was merged, and lacks the commits made since."""
    head = repo.commit("HEAD")
    if target.is_new or head is None or head == target.tip or not repo.contains(head, target.tip):
        return ()
    return (
        f"{target.branch} is behind your checkout, so workers will not see your latest commits; "
        f"to start it there, run `git branch -f {target.branch}` before a run",
    )
