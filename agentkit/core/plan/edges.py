"""Turn stated dependencies, phases and position into an acyclic graph of linear size.

Nodes are numbers: first the tasks, in plan order, then joins. A join stands for "all of these", so
that a thousand tasks waiting for a thousand others need two thousand edges and not a million.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from typing import NamedTuple

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Task
from agentkit.core.units import listed

MAX_DEPENDENCIES = 1_000_000
"""A limit is needed because ranges, waves and groups let a short plan state very many."""

_MAX_SEARCH_STEPS = 2_000_000
"""Limits the search for cycles, which is quadratic if most tasks depend on later ones."""


class Edges(NamedTuple):
    """For each node, its neighbours on one side."""

    hard: list[list[int]]
    """Stated dependencies, phases and `needs_earlier`: the earlier task must succeed."""
    soft: list[list[int]]
    """Position in the plan: the earlier task must only have ended, with any outcome."""

    def both(self, node: int) -> list[int]:
        return self.hard[node] + self.soft[node]

    def reversed(self) -> "Edges":
        flipped = Edges([[] for _ in self.hard], [[] for _ in self.soft])
        for source, target in zip(self, flipped, strict=True):
            for node, neighbours in enumerate(source):
                for neighbour in neighbours:
                    target[neighbour].append(node)
        return flipped


def stated_edges(tasks: Sequence[Task]) -> list[list[int]]:
    """Return each task's dependencies as nodes, without those that are not among `tasks`."""
    nodes = {task.id: node for node, task in enumerate(tasks)}
    return [[nodes[name] for name in dict.fromkeys(t.depends_on) if name in nodes] for t in tasks]


def sort_by_dependencies(tasks: Sequence[Task], path: str = "plan") -> list[int]:
    """Return the nodes that have or are a stated dependency, each after its dependencies.

    Raises `UsageError` for a cycle.
    """
    stated = {node: before for node, before in enumerate(stated_edges(tasks)) if before}
    try:
        return list(TopologicalSorter(stated).static_order())
    except CycleError as error:
        nodes = error.args[1][:0:-1]  # graphlib lists them backwards, and one of them twice
        start = nodes.index(min(nodes))
        cycle = [tasks[node] for node in nodes[start:] + nodes[:start]]
        raise _cycle_error(cycle, path) from None


def _cycle_error(cycle: Sequence[Task], path: str) -> UsageError:
    names = [task.id for task in cycle]
    shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
    chain = " -> ".join([*shown, names[0]])
    return UsageError(
        "dependency-cycle",
        f"{path}:{cycle[0].line}: {names[0]} depends on itself: {chain}",
        f"remove one of these dependencies, such as {names[-1]} -> {names[0]}",
    )


def find_cycles(before: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """Map each node that lies on a cycle to a number that identifies its group of cycles.

    The groups are the strongly connected components, found with Kosaraju's algorithm.
    """
    finished, seen = [], set()
    pending = [(node, False) for node in before]
    while pending:
        node, leaving = pending.pop()
        if leaving:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += [(other, False) for other in before[node] if other in before]
    after = defaultdict(list)
    for node, others in before.items():
        for other in others:
            after[other].append(node)
    cycle_of = {}
    for root in reversed(finished):  # the second pass follows the edges backwards
        members = [root] if root in seen else []
        seen.discard(root)
        for node in members:
            new = seen.intersection(after[node])
            seen -= new
            members += new
        if len(members) > 1 or root in before[root]:
            cycle_of.update(dict.fromkeys(members, root))
    return cycle_of


def build_edges(tasks: Sequence[Task], *, parallel: bool) -> tuple[Edges, list[str]]:
    """Return what each node waits for, and warnings about implied order that was dropped.

    With `parallel`, only stated dependencies count.
    """
    edges = Edges(stated_edges(tasks), [[] for _ in tasks])
    order = sort_by_dependencies(tasks)
    if parallel:
        return edges, []
    warnings = _ImpliedOrder(tasks, edges, order).add_edges()
    return edges, warnings


class _ImpliedOrder:
    """Adds the edges that phases and position imply.

    Line the tasks up by phase, then position. Implied edges all point forwards along that line, so
    a cycle needs a stated dependency that points backwards. A task's *reach* is the furthest place
    among itself and all it depends on. An edge to a place beyond its reach can close no cycle, and
    goes through joins; only the few edges within reach have to be tried one by one.
    """

    def __init__(self, tasks: Sequence[Task], edges: Edges, order: list[int]) -> None:
        self.tasks = tasks
        self.edges = edges
        ranks: dict[str | None, tuple[int, int]] = {}
        for task in tasks:
            ranks.setdefault(task.phase, (task.phase_rank, len(ranks)))
        self.line = sorted(range(len(tasks)), key=lambda node: ranks[tasks[node].phase])
        """The nodes, sorted by phase and then by position. A *place* is an index into this."""
        self.place = sorted(range(len(tasks)), key=self.line.__getitem__)
        """Each node's place in `line`."""
        self.reach = self.place.copy()
        for node in order:
            self.reach[node] = max(self.reach[other] for other in (node, *edges.hard[node]))
        self.followers = [
            place for place, node in enumerate(self.line) if not tasks[node].own_order
        ]
        """The places of the tasks that implied order applies to."""
        self.successors: dict[int, range] = {}
        """The places that follow a task within its phase. All beyond them are later phases."""

    def add_edges(self) -> list[str]:
        """Add the implied edges, and return warnings about those that would close a cycle."""
        for _, phase in groupby(self.line, lambda node: self.tasks[node].phase):
            self._order_within_phase(list(phase))
        later_phases = ((node, self.successors[node].stop) for node in self.line)
        self._add_joins(self.edges.hard, later_phases, 0, len(self.line))
        return self._add_edges_within_reach()

    def _order_within_phase(self, phase: list[int]) -> None:
        """Put each task before the later ones in its phase, except its parallel neighbours."""
        first = end = self.place[phase[-1]] + 1
        for node in reversed(phase):
            task = self.tasks[node]
            if task.parallel or task.own_order:
                self.successors[node] = range(first, end)
            else:
                first = self.place[node]
                self.successors[node] = range(first + 1, end)
        sources = ((node, self.successors[node].start) for node in phase)
        self._add_joins(self._kind_within_phase(phase[-1]), sources, first, end)

    def _kind_within_phase(self, node: int) -> list[list[int]]:
        return self.edges.hard if self.tasks[node].needs_earlier else self.edges.soft

    def _followers_between(self, start: int, end: int) -> list[int]:
        """Return the nodes in this range of places that implied order applies to."""
        first, last = bisect_left(self.followers, start), bisect_left(self.followers, end)
        return [self.line[place] for place in self.followers[first:last]]

    def _add_joins(
        self, kind: list[list[int]], sources: Iterable[tuple[int, int]], start: int, end: int
    ) -> None:
        """Add a chain of joins that puts each source before the followers beyond its reach.

        A source is a node and the first place that must wait for it. `kind` is `edges.hard` or
        `edges.soft`.
        """
        joining = defaultdict(list)
        for node, first in sources:
            index = bisect_right(self.followers, max(first - 1, self.reach[node]))
            if index < len(self.followers):
                joining[self.followers[index]].append(node)
        latest: list[int] = []
        for node in self._followers_between(start, end):
            if members := joining.get(self.place[node]):
                self.edges.hard.append([])
                self.edges.soft.append([])
                self.place.append(self.place[node])
                kind[-1] += latest + members
                latest = [len(kind) - 1]
            kind[node] += latest

    def _add_edges_within_reach(self) -> list[str]:
        """Add each implied edge within a task's reach, or warn if it would close a cycle."""
        warnings = []
        steps = lowest_place = 0
        furthest = -1
        for place, node in enumerate(self.line):
            if place > furthest:
                lowest_place = place  # no earlier task waits for this one or a later one
            furthest = max(furthest, self.reach[node])
            doubtful = self._followers_between(self.successors[node].start, self.reach[node] + 1)
            if not doubtful:
                continue
            if steps > _MAX_SEARCH_STEPS:
                warnings.append(
                    "too many tasks depend on tasks further down the plan; from "
                    f"{self.tasks[node].id} on, "
                    "the tasks between such a task and its dependencies do not wait for it"
                )
                break
            earlier = self._predecessors(node, lowest_place)
            steps += len(doubtful) + sum(len(self.edges.both(other)) for other in earlier)
            for other in doubtful:
                if other not in earlier:
                    same_phase = self.place[other] in self.successors[node]
                    kind = self._kind_within_phase(other) if same_phase else self.edges.hard
                    kind[other].append(node)
            dropped = [self.tasks[other].id for other in doubtful if other in earlier]
            if dropped:
                name = self.tasks[node].id
                warnings.append(
                    f"{listed(dropped)} will run before {name}, not after it: "
                    f"following the plan's order would form a cycle with {name}'s dependencies"
                )
        return warnings

    def _predecessors(self, node: int, lowest_place: int) -> set[int]:
        """Return the node and all that it waits for, directly or not, from `lowest_place` on."""
        found, pending = {node}, [node]
        while pending:
            for other in self.edges.both(pending.pop()):
                if other not in found and self.place[other] >= lowest_place:
                    found.add(other)
                    pending.append(other)
        return found
