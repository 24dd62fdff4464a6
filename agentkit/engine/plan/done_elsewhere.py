"""Tasks that another line of history has finished: the upstream, or the branch of `--onto`."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.family import Family
from agentkit.core.plan.task import Plan, Task
from agentkit.engine.plan import committed_plan, plan_moves
from agentkit.engine.project.landed import landed_since
from agentkit.git.repository import Repository
from agentkit.ledger.records import Run

_WAITS_FOR_A_PULL = "it is already done on "
_NOTE = re.compile(r"\s*[^\w\s]")


class Upstream(NamedTuple):
    ref: str
    branch: str
    """The local branch that tracks it."""

    @property
    def name(self) -> str:
        return self.ref.split("/", 2)[-1]


def upstream_of(repo: Repository, run: Run) -> Upstream | None:
    """The upstream that a run must not duplicate: its target's, or else the checkout's."""
    if run.plan is None or run.redoes:
        return None
    branches = [run.target] if run.request.start_from else [run.target, run.branch]
    for branch in branches:
        if branch and f"branch.{branch}.merge" in repo.config:
            ref = repo.git("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}").text
            if ref:
                return Upstream(ref, branch)
    return None


def waiting_for_upstream(
    repo: Repository,
    run: Run,
    upstream: Upstream | None,
    tasks: Sequence[Task],
    path: str,
    tip: str,
) -> tuple[Task, ...]:
    """The tasks, with a reason to wait in those that the upstream has done and `tip` lacks.

    The upstream is read as it was last fetched.
    """
    tasks = [replace(task, ambiguity=None) if _waits_for_a_pull(task) else task for task in tasks]
    theirs = repo.objects.resolve(upstream.ref) if upstream else None
    if upstream is None or theirs is None:
        return tuple(tasks)
    done = done_since_fork(repo, tasks, path, tip, theirs, run.request.tag)
    step = "`git pull`" if upstream.branch == run.target else f"merge that into {run.target}"
    reason = (
        f"{_WAITS_FOR_A_PULL}{upstream.name}, and {run.target} lacks that work; "
        f"{step} first, or give --again to do it here too"
    )
    return tuple(replace(task, ambiguity=reason) if task.key in done else task for task in tasks)


def done_since_fork(
    repo: Repository, tasks: Iterable[Task], path: str, ours: str, theirs: str, tag: str | None
) -> set[str]:
    """The keys of the open tasks that `theirs` has ticked or landed since it forked from `ours`.

    What was done before the fork does not count: the task has been reopened on our side.
    """
    open_tasks = [task for task in tasks if not task.done]
    if ours == theirs or not open_tasks:
        return set()
    base = repo.merge_base(ours, theirs)
    if base is None or base == theirs:
        return set()
    base_path = plan_moves.path_in(repo, base, path, ours, tag)
    their_path = plan_moves.later_path(repo, base_path, base, theirs, tag)
    before = _by_key(committed_plan.read_if_valid(repo, base, base_path, tag))
    after = _by_key(committed_plan.read_if_valid(repo, theirs, their_path, tag))
    landed: dict[str, set[str | None]] = {}
    for found in landed_since(repo, base, theirs):
        if any(plan_moves.is_same_plan(found.plan, name) for name in (path, base_path, their_path)):
            landed.setdefault(found.key, set()).add(found.text_hash)

    def is_done(task: Task) -> bool:
        hashes = landed.get(task.key, set())
        if task.text_hash in hashes:
            return True
        their_task, old_task = after.get(task.key), before.get(task.key)
        if their_task is None or not _is_same_task(task, their_task):
            return False
        was_done = old_task is not None and old_task.done and _is_same_task(task, old_task)
        return bool(hashes) or (their_task.done and not was_done)

    return {task.key for task in open_tasks if is_done(task)}


def _waits_for_a_pull(task: Task) -> bool:
    return (task.ambiguity or "").startswith(_WAITS_FOR_A_PULL)


def _by_key(plan: Plan | None) -> dict[str, Task]:
    """A plan's tasks. The subtasks of a ticked parent count as ticked."""
    tasks = list(plan.tasks) if plan else []
    family = Family(tasks)
    for node in family.downwards:
        parent = family.parents[node]
        if parent is not None and tasks[parent].done:
            tasks[node] = replace(tasks[node], done=True)
    return {task.key: task for task in tasks}


def _is_same_task(one: Task, other: Task) -> bool:
    """Whether an id names the same work in two plans. A note such as `(#12)` may follow a title."""
    titles = (" ".join(task.title.casefold().replace("~~", "").split()) for task in (one, other))
    shorter, longer = sorted(titles, key=len)
    rest = longer.removeprefix(shorter)
    return longer.startswith(shorter) and (not rest or bool(_NOTE.match(rest)))
