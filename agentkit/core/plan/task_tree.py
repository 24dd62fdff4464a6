"""A plan's tasks as a tree of parents and subtasks, even if ids repeat or parents form a loop."""

from collections import defaultdict
from collections.abc import Sequence

from agentkit.core.plan.task import Task


class TaskTree:
    """The tree of a plan's tasks. A node is an index into `tasks`."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self.nodes_by_id: defaultdict[str, list[int]] = defaultdict(list)
        """The nodes that have each case-folded id."""
        for node, task in enumerate(tasks):
            self.nodes_by_id[task.id.casefold()].append(node)
        self.parents = self._find_parents()
        self.children: list[list[int]] = [[] for _ in tasks]
        for node, parent in enumerate(self.parents):
            if parent is not None:
                self.children[parent].append(node)
        self.preorder: list[int] = []
        """Every node, each directly followed by its descendants."""
        pending = [node for node, parent in enumerate(self.parents) if parent is None][::-1]
        while pending:
            node = pending.pop()
            self.preorder.append(node)
            pending += reversed(self.children[node])
        self._positions = {node: position for position, node in enumerate(self.preorder)}
        self._sizes = [1] * len(tasks)
        """The number of nodes in each node's subtree."""
        for node in reversed(self.preorder):
            self._sizes[node] += sum(self._sizes[child] for child in self.children[node])

    def nodes_with_id(self, task_id: str) -> list[int]:
        """Return the nodes that have this id, in any letter case."""
        return self.nodes_by_id.get(task_id.casefold(), [])

    def is_leaf(self, node: int) -> bool:
        return not (self.children[node] or self.tasks[node].group)

    def is_same_lineage(self, one: int, other: int) -> bool:
        """Whether two nodes are the same, or one is an ancestor of the other."""
        upper, lower = sorted((one, other), key=self._positions.__getitem__)
        return self._positions[lower] < self._positions[upper] + self._sizes[upper]

    def is_required(self, node: int) -> bool:
        """Whether a task must be done for its parent, or else the plan, to be done."""
        task, parent = self.tasks[node], self.parents[node]
        left_behind = parent is not None and self.tasks[parent].done and not task.done
        return not (task.optional or left_behind)

    def leaves(self, node: int) -> list[int]:
        """Return the required leaves below a group, or the node itself if it is a leaf."""
        found, pending = [], [node]
        while pending:
            node = pending.pop()
            if self.is_leaf(node):
                found.append(node)
            pending += filter(self.is_required, reversed(self.children[node]))
        return found

    def all_leaves(self, node: int) -> list[int]:
        """Return the same as `leaves`, including the optional ones."""
        start = self._positions[node]
        return list(filter(self.is_leaf, self.preorder[start : start + self._sizes[node]]))

    def _find_parents(self) -> list[int | None]:
        """Return each node's parent, with loops cut.

        If several tasks have the parent's id, the nearest one above the child is the parent.
        """
        latest = {name: nodes[0] for name, nodes in self.nodes_by_id.items()}
        parents = []
        for node, task in enumerate(self.tasks):
            parents.append(latest.get(task.parent.casefold()) if task.parent else None)
            latest[task.id.casefold()] = node
        reached_from: dict[int, int] = {}
        for start in range(len(parents)):
            ancestor: int | None = start
            while ancestor is not None and ancestor not in reached_from:
                reached_from[ancestor] = start
                ancestor = parents[ancestor]
            if ancestor is not None and reached_from[ancestor] == start:
                parents[ancestor] = None  # it is its own ancestor
        return parents
