"""Validate a tracker's ids, parents and dependencies. A mistake stops only the tasks it affects."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core.plan.edges import find_cycles
from agentkit.core.plan.subtasks import repeated_id_message
from agentkit.core.plan.task import Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.core.units import listed
from agentkit.plans.source import MAX_DEPTH, Source
from agentkit.plans.trackers.convert import Warn


def link_tasks(source: Source, tasks: Sequence[Task], warn: Warn) -> tuple[Task, ...]:
    """Return the tasks with `repeat`, `group` and `ambiguity` set, and `optional` inherited."""
    linker = _Linker(tasks, warn)
    linker.mark_duplicate_ids()
    linker.resolve_parents(source)
    linker.resolve_dependencies()
    linker.mark_cycles()
    return tuple(linker.tasks)


def _start(node: int) -> int:
    """Return the vertex for a task's start, in the graph that `mark_cycles` searches."""
    return 2 * node


def _end(node: int) -> int:
    return 2 * node + 1


class _Linker:
    """Updates `tasks` step by step. A node is a task's index in that list."""

    def __init__(self, tasks: Sequence[Task], warn: Warn) -> None:
        self.tasks = list(tasks)
        self._family = TaskTree(tasks)
        self._warn = warn

    def mark_duplicate_ids(self) -> None:
        seen: Counter[str] = Counter()
        for node, task in enumerate(self.tasks):
            key = task.key
            if seen[key]:
                self.tasks[node] = replace(task, repeat=seen[key])
            seen[key] += 1
            first, *others = self._first_two(task.id)
            if others:
                self._stop(node, repeated_id_message(task.id))
            if node != first:
                message = f"the id {task.id} is already used"
                if self.tasks[first].line:
                    message += f" on line {self.tasks[first].line}"
                self._warn(task, message)

    def resolve_parents(self, source: Source) -> None:
        """Drop invalid parents. Make a child optional if its parent is done or optional."""
        depths = [1] * len(self.tasks)
        for node in self._family.preorder:
            task = self.tasks[node]
            parent_node = self._family.parents[node]
            parent_id, optional = None, task.optional
            if parent_node is not None:
                parent = self.tasks[parent_node]
                parent_id = parent.id
                if (parent.done or parent.optional) and not task.done:
                    optional = True
                depths[node] += depths[parent_node]
            elif task.parent:
                fault = (
                    f"is {task.id} itself or one of its subtasks"
                    if self._family.nodes_with_id(task.parent)
                    else "is not in the plan"
                )
                self._warn(task, f"{task.id}'s parent {task.parent} {fault}")
            if depths[node] > MAX_DEPTH:
                raise source.depth_error(task.line)
            has_children = bool(self._family.children[node])
            self.tasks[node] = replace(
                task, parent=parent_id, group=has_children, optional=optional
            )

    def resolve_dependencies(self) -> None:
        for node, task in enumerate(self.tasks):
            if task.depends_on:
                names = dict.fromkeys(self._resolve(node, name) for name in task.depends_on)
                self.tasks[node] = replace(self.tasks[node], depends_on=tuple(names))

    def mark_cycles(self) -> None:
        """Stop the tasks whose dependencies form a cycle.

        The graph has one vertex for each task's start and one for its end, because a child runs
        within its parent. A finished task waits for nothing, so it is never part of a cycle.
        """
        waits_for: dict[int, list[int]] = defaultdict(list)
        dependency_ends = {}
        for node, task in enumerate(self.tasks):
            if task.done:
                continue
            dependency_ends[node] = [_end(other) for other in self._dependency_nodes(node)]
            waits_for[_start(node)] += dependency_ends[node]
            waits_for[_end(node)].append(_start(node))
            parent = self._family.parents[node]
            if parent is not None:
                waits_for[_start(node)].append(_start(parent))
                if self._family.is_required(node):
                    waits_for[_end(parent)].append(_end(node))
        cycle_of = find_cycles(waits_for)
        cycles = defaultdict(list)
        for node, ends in dependency_ends.items():
            cycle = cycle_of.get(_start(node))
            if cycle is not None and any(cycle_of.get(end) == cycle for end in ends):
                cycles[cycle].append(node)
        for nodes in cycles.values():
            names = listed([self.tasks[node].id for node in nodes])
            reason = f"the dependencies of {names} form a cycle"
            self._warn(self.tasks[nodes[0]], reason)
            for node in nodes:
                self._stop(node, reason)

    def _dependency_nodes(self, node: int) -> list[int]:
        """Return a task's dependencies, except ancestors and descendants, which nesting orders."""
        found = (other for name in self.tasks[node].depends_on for other in self._first_two(name))
        return [
            other
            for other in found
            if other == node or not self._family.is_same_lineage(node, other)
        ]

    def _resolve(self, node: int, stated: str) -> str:
        """Return the id that a dependency names. Stop the task if it is unknown or ambiguous."""
        task, targets = self.tasks[node], self._first_two(stated)
        if not targets:
            reason = f"{task.id} depends on {stated}, which is not in the plan"
            self._warn(task, reason)
            if not task.done:
                self._stop(node, reason)
            return stated
        name = self.tasks[targets[0]].id
        is_ambiguous = len(targets) > 1 and not all(self.tasks[other].done for other in targets)
        if is_ambiguous and not task.done:
            self._stop(node, f"{task.id} depends on {name}, which is the id of several tasks")
        return name

    def _first_two(self, name: str) -> list[int]:
        """Return at most two tasks with this id. Two prove it ambiguous; all could be quadratic."""
        return self._family.nodes_with_id(name)[:2]

    def _stop(self, node: int, reason: str) -> None:
        """Keep a task from running. The first reason is the one that is shown."""
        self.tasks[node] = replace(self.tasks[node], ambiguity=self.tasks[node].ambiguity or reason)
