"""Find tasks that are already done on another branch: the upstream, or the target of `--onto`."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.task import Plan, Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.engine.plan import committed_plan, plan_moves
from agentkit.engine.project.landed_tasks import landed_since
from agentkit.git.repository import Repository
from agentkit.ledger.records import Run

_DONE_UPSTREAM = "it is already done on "
"""The start of the `Task.ambiguity` that makes a task wait for the user to pull."""
_NOTE_AFTER_TITLE = re.compile(r"\s*[^\w\s]")


class Upstream(NamedTuple):
    """A remote-tracking branch."""

    ref: str
    branch: str
    """The local branch that tracks it."""

    @property
    def name(self) -> str:
        """The short name, such as `origin/main`."""
        return self.ref.split("/", 2)[-1]


def upstream_of(repo: Repository, run: Run) -> Upstream | None:
    """Return the upstream whose work a run must not repeat: the target's, or the checkout's."""
    if run.plan is None or run.redoes:
        return None
    branches = [run.target]
    if run.branch and not run.request.start_from:
        branches.append(run.branch)
    for branch in branches:
        if f"branch.{branch}.merge" in repo.config:
            ref = repo.git("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}").text
            if ref:
                return Upstream(ref, branch)
    return None


def mark_done_upstream(
    repo: Repository,
    run: Run,
    upstream: Upstream | None,
    tasks: Sequence[Task],
    path: str,
    tip: str,
) -> tuple[Task, ...]:
    """Return the tasks, with a reason to wait on those that are done upstream and not in `tip`.

    The upstream is read as it was last fetched.
    """
    tasks = [replace(task, ambiguity=None) if _waits_for_upstream(task) else task for task in tasks]
    if upstream is None:
        return tuple(tasks)
    theirs = repo.objects.resolve(upstream.ref)
    if theirs is None:
        return tuple(tasks)
    done = done_since_fork(repo, tasks, path, tip, theirs, run.request.tag)
    step = "`git pull`" if upstream.branch == run.target else f"merge that branch into {run.target}"
    reason = (
        f"{_DONE_UPSTREAM}{upstream.name}, and {run.target} does not have that work; {step} "
        "first, or pass --again to run the task here too"
    )
    return tuple(replace(task, ambiguity=reason) if task.key in done else task for task in tasks)


def done_since_fork(
    repo: Repository, tasks: Iterable[Task], path: str, ours: str, theirs: str, tag: str | None
) -> set[str]:
    """Return the keys of the open tasks that `theirs` has finished since it forked from `ours`.

    A task is finished if it was ticked or has landed. One that was done before the fork does not
    count, because it has been reopened on our side.
    """
    open_tasks = [task for task in tasks if not task.done]
    if ours == theirs or not open_tasks:
        return set()
    base = repo.merge_base(ours, theirs)
    if base is None or base == theirs:
        return set()
    base_path = plan_moves.path_in(repo, base, path, ours, tag)
    their_path = plan_moves.later_path(repo, base_path, base, theirs, tag)
    before = _tasks_by_key(committed_plan.read_if_valid(repo, base, base_path, tag))
    after = _tasks_by_key(committed_plan.read_if_valid(repo, theirs, their_path, tag))
    landed_hashes: dict[str, set[str | None]] = {}
    for found in landed_since(repo, base, theirs):
        if any(plan_moves.is_same_plan(found.plan, name) for name in (path, base_path, their_path)):
            landed_hashes.setdefault(found.key, set()).add(found.text_hash)

    def is_done(task: Task) -> bool:
        hashes = landed_hashes.get(task.key, set())
        if task.text_hash in hashes:
            return True
        their_task, old_task = after.get(task.key), before.get(task.key)
        if their_task is None or not _is_same_task(task, their_task):
            return False
        was_done = old_task is not None and old_task.done and _is_same_task(task, old_task)
        return bool(hashes) or (their_task.done and not was_done)

    return {task.key for task in open_tasks if is_done(task)}


def _waits_for_upstream(task: Task) -> bool:
    return (task.ambiguity or "").startswith(_DONE_UPSTREAM)


def _tasks_by_key(plan: Plan | None) -> dict[str, Task]:
    """Return a plan's tasks by key. The subtasks of a ticked parent count as ticked."""
    if plan is None:
        return {}
    tasks = list(plan.tasks)
    family = TaskTree(tasks)
    for node in family.preorder:
        parent = family.parents[node]
        if parent is not None and tasks[parent].done:
            tasks[node] = replace(tasks[node], done=True)
    return {task.key: task for task in tasks}


def _is_same_task(one: Task, other: Task) -> bool:
    """Whether two tasks have the same title, apart from case, strike-through and a trailing note.

    The note must start with punctuation, as `(#12)` does.
    """
    titles = (" ".join(task.title.casefold().replace("~~", "").split()) for task in (one, other))
    shorter, longer = sorted(titles, key=len)
    rest = longer.removeprefix(shorter)
    return longer.startswith(shorter) and (not rest or bool(_NOTE_AFTER_TITLE.match(rest)))
