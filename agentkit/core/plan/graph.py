"""The order among a plan's tasks as a graph, and looking tasks up by name."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.paused_gc import gc_paused
from agentkit.core.plan.edges import build_edges
from agentkit.core.plan.task import Plan, Task


class Graph:
    """The order among some tasks. A dependency on any other task counts as met.

    `before` and `after` hold each node's neighbours. `edges.py` explains nodes and joins.
    """

    @gc_paused()
    def __init__(self, tasks: Sequence[Task], *, parallel: bool = False) -> None:
        self.tasks = tuple(tasks)
        self.nodes = {task.id: node for node, task in enumerate(self.tasks)}
        self.before, warnings = build_edges(self.tasks, parallel=parallel)
        self.after = self.before.reversed()
        self.warnings = tuple(warnings)

    def __len__(self) -> int:
        """The number of nodes, joins included."""
        return len(self.before.hard)

    def is_join(self, node: int) -> bool:
        return node >= len(self.tasks)

    def ancestors(self, task_id: str) -> list[str]:
        """Return the tasks that must succeed before this task starts, in plan order."""
        return self._reachable([task_id], self.before.hard.__getitem__)

    def dependents(self, task_id: str) -> list[str]:
        """Return the tasks that cannot start unless this task succeeds, in plan order."""
        return self._reachable([task_id], self.after.hard.__getitem__)

    def preceding(self, task_ids: Iterable[str]) -> list[str]:
        """Return the tasks that come before any of these for any reason, in plan order."""
        return self._reachable(task_ids, self.before.both)

    def order(self) -> list[Task]:
        """Return the tasks, each after those that it waits for, and otherwise in plan order."""
        return [self.tasks[node] for node in self._topological_order if not self.is_join(node)]

    def critical_path(self) -> list[Task]:
        """Return the longest chain of tasks that must run one after another."""
        path = []
        choices: Sequence[int] = range(len(self.tasks))
        while choices:
            node = min(choices, key=lambda choice: (-self.path_lengths[choice], choice))
            if not self.is_join(node):
                path.append(self.tasks[node])
            choices = self.after.both(node)
        return path

    @cached_property
    def path_lengths(self) -> list[int]:
        """For each node, the number of tasks on the longest path that starts with it."""
        lengths = [0] * len(self)
        for node in reversed(self._topological_order):
            longest = max((lengths[other] for other in self.after.both(node)), default=0)
            lengths[node] = longest if self.is_join(node) else longest + 1
        return lengths

    @cached_property
    def _topological_order(self) -> list[int]:
        unmet = [len(self.before.both(node)) for node in range(len(self))]
        free = [(True, node) for node, count in enumerate(unmet) if not count]
        nodes = []
        while free:
            _, node = heappop(free)
            nodes.append(node)
            for other in self.after.both(node):
                unmet[other] -= 1
                if not unmet[other]:
                    heappush(free, (not self.is_join(other), other))  # joins sort first
        return nodes

    def _reachable(
        self, task_ids: Iterable[str], neighbours_of: Callable[[int], list[int]]
    ) -> list[str]:
        found: set[int] = set()
        pending = [self.nodes[task_id] for task_id in task_ids]
        while pending:
            new = set(neighbours_of(pending.pop())) - found
            found |= new
            pending += new
        return [self.tasks[node].id for node in sorted(found) if not self.is_join(node)]


class Selection(NamedTuple):
    """The tasks that a command covers, and warnings about those that it leaves out."""

    tasks: tuple[Task, ...]
    warnings: tuple[str, ...]


def tasks_named(plan: Plan, names: Sequence[str]) -> list[Task]:
    """Return the tasks with these ids, given in any letter case or as `<plan slug>:<id>`."""
    by_id = {task.id.casefold(): task for task in plan.tasks}
    tasks = []
    for name in names:
        task = by_id.get(name.casefold().removeprefix(f"{plan.slug.casefold()}:"))
        if task is None:
            raise UsageError(
                "unknown-task", f"{plan.path} has no task {name}", _unknown_task_hint(plan, name)
            )
        tasks.append(task)
    return tasks


def _unknown_task_hint(plan: Plan, name: str) -> str:
    slug, _, bare = name.rpartition(":")
    if slug and slug.casefold() != plan.slug.casefold():
        return f"this plan's slug is {plan.slug}; choose another plan with --plan"
    if name.endswith((".md", ".json", ".jsonl")):
        return f"to run all the tasks of a plan, use `--all --plan {name}`"
    return (
        did_you_mean(bare, (task.id for task in plan.tasks))
        or '`agentkit tasks` lists the tasks; for work that is not in the plan, use --prompt "…"'
    )
