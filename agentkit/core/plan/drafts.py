"""Judge a planner's draft against the plan that it replaces. A new plan replaces an empty one.

In both plans, the tasks that have landed are marked as done. Tasks are compared by their keys,
because the id of a task in a plain checklist is only its position.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.drawing import describe_plan, draw_plan
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.planning import Planned, TaskCheck
from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.core.secrets.lookalikes import MARK
from agentkit.core.units import counted, listed


class Version(NamedTuple):
    text: str
    plan: Plan


class _Tasks(dict[str, Task]):
    """A plan's tasks by their keys."""

    def __init__(self, plan: Plan) -> None:
        super().__init__((task.key, task) for task in plan.tasks)
        self._keys = {task.id: task.key for task in plan.tasks}

    def needs(self, key: str) -> set[str]:
        """Return the keys of a task's dependencies."""
        return {self._keys.get(name, name) for name in self[key].depends_on}

    def has_changed(self, key: str, old: "_Tasks") -> bool:
        return _content(self[key]) != _content(old[key]) or self.needs(key) != old.needs(key)


def problems(
    draft: Plan, before: Plan, used_keys: Collection[str], split_key: str | None
) -> list[str]:
    """Return what the planner must fix. `used_keys` are those of tasks that have had a worker."""
    new, old = _Tasks(draft), _Tasks(before)
    found = [*_problems_with_done_tasks(new, old, used_keys), *_problems_with_checks(new, old)]
    leaves = select_runnable(draft, None, again=False, parallel=False).tasks
    for task in (*draft.tasks, *leaves):
        was_stopped = task.key in old and old[task.key].ambiguity
        if task.ambiguity and not (task.done or was_stopped):
            found.append(f"line {task.line}: {task.ambiguity}")
    if not new or not (old or leaves):
        found.append("the plan has no task to run; a task is a line like `- [ ] T1 Add a parser`")
    if split_key and split_key in old and not found:
        found += _problems_with_split(new, old, old[split_key], Graph(leaves))
    return list(dict.fromkeys(found))


def new_warnings(draft: Plan, before: Plan) -> list[str]:
    """Return the reader's warnings that the plan from before did not get, on whichever line."""
    known = {re.sub(r"\d+", "", warning) for warning in before.warnings}
    return [warning for warning in draft.warnings if re.sub(r"\d+", "", warning) not in known]


def describe(draft: Version, before: Version, command: str) -> Planned:
    new, old = _Tasks(draft.plan), _Tasks(before.plan)
    picture = describe_plan(draft.plan)
    kept = {check for task in new.values() if not task.done for check in task.checks}
    removed_checks = (
        TaskCheck(task.id, check)
        for task in old.values()
        for check in task.checks
        if not task.done and check not in kept
    )
    allowed = {key for key, task in old.items() if task.changes_tests}
    return Planned(
        path=draft.plan.path,
        graph=draw_plan(draft.plan, "text"),
        at_once=max(map(len, picture["waves"]), default=0),
        checks=tuple(_new_checks(new, old)),
        removed_checks=tuple(removed_checks),
        changes_tests=tuple(
            t.id for key, t in new.items() if t.changes_tests and key not in allowed
        ),
        added=tuple(_name(task) for key, task in new.items() if key not in old),
        changed=tuple(_name(new[key]) for key in new if key in old and new.has_changed(key, old)),
        removed=tuple(_name(task) for key, task in old.items() if key not in new),
        warnings=(*picture["warnings"], *_warnings_about_text(draft, before)),
        command=command,
    )


def _name(task: Task) -> str:
    return f'"{task.title[:60]}"' if task.numbered else task.id


def _content(task: Task) -> Task:
    """Return a task without its place in the plan, and without what it waits for."""
    return replace(
        task,
        id="",
        line=None,
        phase=None,
        phase_rank=0,
        lineage=(),
        context=(),
        depends_on=(),
        earlier_wave=(),
        own_order=False,
        ambiguity=None,
    )


def _new_checks(new: _Tasks, old: _Tasks) -> Iterator[TaskCheck]:
    """Yield the checks that the plan from before did not have, or would not have run."""
    for key, task in new.items():
        is_known = key in old and old[key].optional == task.optional
        known = old[key].checks if is_known else ()
        yield from (TaskCheck(task.id, check) for check in task.checks if check not in known)


def _warnings_about_text(draft: Version, before: Version) -> Iterator[str]:
    old_lines, new_lines = before.text.split("\n"), draft.text.split("\n")
    unchanged = set(old_lines).intersection(new_lines)
    masked = [
        str(n) for n, line in enumerate(new_lines, 1) if MARK in line and line not in unchanged
    ]
    if masked:
        yield f"what looked like a secret was replaced with {MARK}, on line {listed(masked)}"
    task_starts = {task.line for task in before.plan.tasks}
    in_tasks = {line.strip() for task in before.plan.tasks for line in task.text.split("\n")}
    lost = [
        line
        for number, line in enumerate(old_lines, 1)
        if line.strip()
        and not (line in unchanged or line.strip() in in_tasks or number in task_starts)
    ]
    if lost:
        yield f"the planner changed or removed {counted(len(lost), 'line')} outside the tasks"


def _problems_with_checks(new: _Tasks, old: _Tasks) -> Iterator[str]:
    for check in _new_checks(new, old):
        if MARK in check.command:
            yield f"{check.task}'s check has what looks like a secret; read it from a variable"
        if check.command.endswith("\\"):
            yield f"{check.task}'s check ends in a backslash; write each check on one line"


def _problems_with_done_tasks(
    new: _Tasks, old: _Tasks, used_keys: Collection[str]
) -> Iterator[str]:
    for key, task in old.items():
        if task.done and (key not in new or _content(new[key]) != _content(task)):
            yield f"{task.id} is done, so it must stay exactly as it was: {task.title}"
    for key, task in new.items():
        if key not in old and key in used_keys:
            yield f"line {task.line}: an earlier task had the id {task.id}; choose another id"
        elif task.done and not task.group and not (key in old and old[key].done):
            yield f"line {task.line}: {task.id} is not done yet, so its box must be empty"


def _problems_with_split(new: _Tasks, old: _Tasks, large: Task, graph: Graph) -> Iterator[str]:
    parts = [t for key, t in new.items() if not t.group and (key not in old or key == large.key)]
    if len(parts) < 2 or any(_content(part) == _content(large) for part in parts):
        yield f"{large.id} must be replaced by at least two smaller tasks"
        return
    part_ids = {part.id for part in parts}
    before_parts = graph.preceding(part_ids & graph.nodes.keys())
    for key, task in old.items():
        if key == large.key or task.done:
            continue
        is_dependent = large.key in old.needs(key)
        if key not in new or _is_edited(new, old, key, large if is_dependent else None):
            yield f"only {large.id} is to be split, so {_name(task)} must stay as it was"
            continue
        name = new[key].id
        if name not in graph.nodes:
            continue
        if is_dependent and part_ids.isdisjoint(graph.ancestors(name)):
            yield f"{_name(task)} depended on {large.id}, so it must depend on the new tasks"
        if key in old.needs(large.key) and name not in before_parts:
            yield f"{large.id} depended on {_name(task)}, so the new tasks must too"


def _is_edited(new: _Tasks, old: _Tasks, key: str, needed: Task | None) -> bool:
    """Whether a task has changed in more than how it names `needed`, the task that was split."""
    if needed is None:
        return new.has_changed(key, old)
    text = old[key].text if needed.id in old[key].text else new[key].text
    return _content(replace(new[key], text=text)) != _content(old[key])
