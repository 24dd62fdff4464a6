"""Judge a planner's draft against the plan that it replaces. A new plan replaces an empty one.

In both plans, the tasks that have landed are marked as done.
"""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from agentkit.core.plan.drawing import describe_plan, draw_plan
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.planning import Planned, TaskCheck
from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Plan, Task


def problems(
    draft: Plan, before: Sequence[Task], used_keys: Collection[str], split_key: str | None
) -> list[str]:
    """Return what the planner must fix. `used_keys` are those of tasks that have had a worker."""
    old = {task.key: task for task in before}
    found = [*_problems_with_done_tasks(draft, old, used_keys)]
    leaves = select_runnable(draft, None, again=False, parallel=False).tasks
    for task in (*draft.tasks, *leaves):
        was_stopped = task.key in old and old[task.key].ambiguity
        if task.ambiguity and not (task.done or was_stopped):
            found.append(f"line {task.line}: {task.ambiguity}")
        if not task.text:
            found.append(f"line {task.line}: {task.id} has no text")
    if not draft.tasks or (not before and not leaves):
        found.append(
            "the plan has no task to run; a task is a line such as `- [ ] T1 Add a parser`"
        )
    if split_key in old and not found:
        found += _problems_with_split(draft, old, old[split_key])
    return list(dict.fromkeys(found))


def describe(draft: Plan, before: Sequence[Task], command: str, previous: str | None) -> Planned:
    old = {task.key: task for task in before}
    new = {task.key: task for task in draft.tasks}
    picture = describe_plan(draft)
    written = [
        TaskCheck(task.id, check)
        for task in draft.tasks
        for check in task.checks
        if task.key not in old or check not in old[task.key].checks
    ]
    kept = {check for task in draft.tasks if not task.done for check in task.checks}
    may_change_tests = {task.key for task in before if task.changes_tests}
    return Planned(
        path=draft.path,
        graph=draw_plan(draft, "text"),
        at_once=max(map(len, picture["waves"]), default=0),
        checks=tuple(written),
        removed_checks=tuple(
            TaskCheck(task.id, check)
            for task in before
            for check in task.checks
            if not task.done and check not in kept
        ),
        changes_tests=tuple(
            task.id
            for task in draft.tasks
            if task.changes_tests and task.key not in may_change_tests
        ),
        added=tuple(task.id for key, task in new.items() if key not in old),
        changed=tuple(
            task.id for key, task in new.items() if key in old and _differs(task, old[key])
        ),
        removed=tuple(task.id for key, task in old.items() if key not in new),
        previous=previous,
        warnings=tuple(picture["warnings"]),
        command=command,
    )


def _content(task: Task) -> Task:
    """Return a task without its place in the plan, and without what it waits for."""
    return replace(
        task,
        id="",
        line=None,
        phase=None,
        phase_rank=0,
        depends_on=(),
        earlier_wave=(),
        own_order=False,
        ambiguity=None,
    )


def _differs(one: Task, other: Task) -> bool:
    return _content(one) != _content(other) or one.depends_on != other.depends_on


def _problems_with_done_tasks(
    draft: Plan, old: dict[str, Task], used_keys: Collection[str]
) -> Iterator[str]:
    new = {task.key: task for task in draft.tasks}
    for key, task in old.items():
        if task.done and (key not in new or _content(new[key]) != _content(task)):
            yield f"{task.id} is done, so it must stay exactly as it was: {task.title}"
    for key, task in new.items():
        if key not in old and key in used_keys:
            yield f"line {task.line}: an earlier task had the id {task.id}; choose another id"
        elif task.done and not task.group and not (key in old and old[key].done):
            yield f"line {task.line}: {task.id} is not done yet, so its box must be empty"


def _problems_with_split(draft: Plan, old: dict[str, Task], large: Task) -> Iterator[str]:
    new = {task.key: task for task in draft.tasks}
    parts = [t for t in draft.tasks if not t.group and (t.key not in old or t.key == large.key)]
    if len(parts) < 2 or any(_content(part) == _content(large) for part in parts):
        yield f"{large.id} must be replaced by at least two smaller tasks"
        return
    graph = Graph(select_runnable(draft, None, again=False, parallel=False).tasks)
    part_ids = {part.id for part in parts}
    for key, task in old.items():
        if key == large.key or task.done:
            continue
        is_dependent = large.id in task.depends_on
        if key not in new or (_differs(new[key], task) and not is_dependent):
            yield f"only {large.id} is to be split, so {task.id} must stay as it was"
            continue
        name = new[key].id
        if is_dependent and name in graph.nodes and part_ids.isdisjoint(graph.ancestors(name)):
            yield f"{task.id} depended on {large.id}, so it must depend on the new tasks"
