"""A plan's tasks as a tree of parents and subtasks, however its ids repeat or its links loop."""

from collections import defaultdict
from collections.abc import Sequence

from agentkit.core.plan.task import Task


class Family:
    """Nodes are positions in `tasks`."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self.bearers: defaultdict[str, list[int]] = defaultdict(list)
        """The nodes that have each id, case-folded."""
        for node, task in enumerate(tasks):
            self.bearers[task.id.casefold()].append(node)
        self.parents = self._parents()
        self.children: list[list[int]] = [[] for _ in tasks]
        for node, parent in enumerate(self.parents):
            if parent is not None:
                self.children[parent].append(node)
        self.downwards: list[int] = []
        """Every node, each followed at once by all that it holds."""
        unread = [node for node, parent in enumerate(self.parents) if parent is None][::-1]
        while unread:
            self.downwards.append(node := unread.pop())
            unread += reversed(self.children[node])
        self._places = {node: place for place, node in enumerate(self.downwards)}
        self._sizes = [1] * len(tasks)
        for node in reversed(self.downwards):
            self._sizes[node] += sum(self._sizes[child] for child in self.children[node])

    def named(self, task_id: str) -> list[int]:
        return self.bearers.get(task_id.casefold(), [])

    def is_leaf(self, node: int) -> bool:
        return not (self.children[node] or self.tasks[node].group)

    def in_line(self, one: int, other: int) -> bool:
        """Whether they are the same task, or one holds the other."""
        upper, lower = sorted((one, other), key=self._places.__getitem__)
        return self._places[lower] < self._places[upper] + self._sizes[upper]

    def is_required(self, node: int) -> bool:
        """Whether its parent, or else the plan, needs it."""
        task, parent = self.tasks[node], self.parents[node]
        left_behind = parent is not None and self.tasks[parent].done and not task.done
        return not (task.optional or left_behind)

    def leaves(self, node: int) -> list[int]:
        """The task itself or, for a group, its required leaves."""
        found, unread = [], [node]
        while unread:
            if self.is_leaf(node := unread.pop()):
                found.append(node)
            unread += filter(self.is_required, reversed(self.children[node]))
        return found

    def all_leaves(self, node: int) -> list[int]:
        """As `leaves`, with the optional ones."""
        start = self._places[node]
        return list(filter(self.is_leaf, self.downwards[start : start + self._sizes[node]]))

    def _parents(self) -> list[int | None]:
        """Of several tasks with the parent's id, the nearest above is meant."""
        latest = {name: nodes[0] for name, nodes in self.bearers.items()}
        parents = []
        for node, task in enumerate(self.tasks):
            parents.append(latest.get(task.parent.casefold()) if task.parent else None)
            latest[task.id.casefold()] = node
        reached_from: dict[int, int] = {}
        for start in range(len(parents)):
            at: int | None = start
            while at is not None and at not in reached_from:
                reached_from[at] = start
                at = parents[at]
            if at is not None and reached_from[at] == start:
                parents[at] = None  # it is its own ancestor
        return parents
