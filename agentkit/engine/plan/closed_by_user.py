"""Find unfinished tasks that the user has since ticked or removed, or that have landed otherwise.

Only a live run follows the plan. So the record of a task that failed last night still says so,
after the user has done the task by hand.
"""

import os
from functools import cache, partial

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Plan
from agentkit.core.states import TaskState
from agentkit.engine.plan import committed_plan, plan_moves, plan_source
from agentkit.engine.plan.plan_state import with_done_marked
from agentkit.git.repository import Repository
from agentkit.ledger.records import Entry, Run

_IsDone = dict[str, bool]
"""Whether each task of a plan is done, or has been split into subtasks, by its key."""


class ClosedTasks:
    """Reads each version of a plan at most once."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._branch = repo.branch()
        self._in_checkout = cache(partial(_read_checkout, repo))
        self._in_commit = cache(partial(_read_commit, repo))

    def includes(self, run: Run, entry: Entry) -> bool:
        """Whether the plan no longer asks for the task.

        A plan that cannot be read closes none. Nor does GitHub, so that no view needs the network.
        """
        if run.plan is None or run.plan.startswith(layout.GITHUB_PLAN):
            return False
        try:
            return self._is_closed(run, run.plan, entry)
        except (AgentkitError, OSError):
            return False

    def _is_closed(self, run: Run, path: str, entry: Entry) -> bool:
        repo, key, tag = self._repo, entry.task.key, run.request.tag
        start, tip = run.checkout_base or run.base, repo.tip(run.target)

        def at_start() -> _IsDone:
            return self._in_commit(path, tag, start, start, run.base)

        # On any other branch, the checkout's file is another plan.
        is_on_run_branch = run.branch is not None and run.branch == self._branch
        if is_on_run_branch or plan_source.is_in_tracker(repo, path):
            now = self._in_checkout(path, tag, start, tip)
        else:
            commit = repo.tip(run.branch or run.target) or tip
            if commit is None:
                return False
            now = self._in_commit(path, tag, start, commit, tip or commit)
        if key in now:
            return now[key] and not (run.redoes and at_start().get(key, True))
        if entry.state in (TaskState.ASKING, TaskState.HELD):  # the line may only be stashed
            return False
        return is_on_run_branch or key in at_start()


def _read_checkout(
    repo: Repository, path: str, tag: str | None, start: str, tip: str | None
) -> _IsDone:
    head = repo.objects.resolve("HEAD") or start

    def is_missing(name: str) -> bool:
        return not (os.path.lexists(repo.checkout / name) or plan_source.is_in_tracker(repo, name))

    if is_missing(path):
        path = plan_moves.later_path(repo, path, start, head, tag)
    if is_missing(path):
        moved = plan_moves.uncommitted_destination(repo, path, head, tag)
        if moved is None:
            return {}
        path = moved
    plan = plan_source.read(repo, path, tag)
    return _is_done(with_done_marked(repo, plan, tip or head, head, tag))


def _read_commit(
    repo: Repository, path: str, tag: str | None, start: str, commit: str, tip: str
) -> _IsDone:
    """Read the plan in `commit`, which was at `path` in `start`. `tip` has what has landed."""
    path = plan_moves.later_path(repo, path, start, commit, tag)
    plan = committed_plan.read(repo, commit, path, tag)
    return _is_done(with_done_marked(repo, plan, tip, commit, tag)) if plan else {}


def _is_done(plan: Plan) -> _IsDone:
    return {task.key: task.done or task.group for task in plan.tasks}
