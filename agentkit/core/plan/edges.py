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
"""Ranges, waves and groups let a short plan state a quadratic number of them."""

_SEARCH_STEPS = 2_000_000
"""Bounds the search for cycles, which is quadratic in a plan that is mostly written backwards."""


class Edges(NamedTuple):
    """For each node, its neighbours on one side."""

    hard: list[list[int]]
    """Stated dependencies and phases: the earlier task must succeed."""
    soft: list[list[int]]
    """Position: the earlier task must only be out of the way."""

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
    """Each task's dependencies, without those that are not among the tasks."""
    nodes = {task.id: node for node, task in enumerate(tasks)}
    return [[nodes[name] for name in dict.fromkeys(t.depends_on) if name in nodes] for t in tasks]


def dependencies_first(tasks: Sequence[Task], path: str = "plan") -> list[int]:
    """The tasks that take part in stated dependencies, each after its own. Refuses a cycle."""
    stated = {node: before for node, before in enumerate(stated_edges(tasks)) if before}
    try:
        return list(TopologicalSorter(stated).static_order())
    except CycleError as error:
        ring = error.args[1][:0:-1]
        start = ring.index(min(ring))
        cycle = [tasks[node] for node in ring[start:] + ring[:start]]
        names = [task.id for task in cycle]
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        raise UsageError(
            "dependency-cycle",
            f"{path}:{cycle[0].line}: {names[0]} depends on itself: "
            + " -> ".join([*shown, names[0]]),
            f"drop one of these dependencies, such as {names[-1]}'s on {names[0]}",
        ) from None


def knots(before: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """The nodes that lie on cycles, each with a number that those on the same cycles share."""
    finished, seen = [], set()
    unread = [(node, False) for node in before]
    while unread:
        node, leaving = unread.pop()
        if leaving:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            unread.append((node, True))
            unread += [(other, False) for other in before[node] if other in before]
    after = defaultdict(list)
    for node, others in before.items():
        for other in others:
            after[other].append(node)
    knot_of = {}
    for root in reversed(finished):  # Kosaraju's second pass
        members = [root] if root in seen else []
        seen.discard(root)
        for node in members:
            new = seen.intersection(after[node])
            seen -= new
            members += new
        if len(members) > 1 or root in before[root]:
            knot_of.update(dict.fromkeys(members, root))
    return knot_of


def build_edges(tasks: Sequence[Task], *, parallel: bool) -> tuple[Edges, list[str]]:
    """What each node waits for, and warnings about implied order that had to go."""
    edges = Edges(stated_edges(tasks), [[] for _ in tasks])
    order = dependencies_first(tasks)
    return edges, [] if parallel else _ImpliedOrder(tasks, edges, order).add()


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
        self.place = sorted(range(len(tasks)), key=self.line.__getitem__)
        self.reach = self.place.copy()
        for node in order:
            self.reach[node] = max(self.reach[other] for other in (node, *edges.hard[node]))
        self.followers = [at for at, node in enumerate(self.line) if not tasks[node].own_order]
        self.successors: dict[int, range] = {}
        """The places that follow a task within its phase. All beyond them are later phases."""

    def add(self) -> list[str]:
        for _, group in groupby(self.line, lambda node: self.tasks[node].phase):
            phase = list(group)
            first = end = self.place[phase[-1]] + 1
            for node in reversed(phase):
                alone = not (self.tasks[node].parallel or self.tasks[node].own_order)
                self.successors[node] = range(self.place[node] + 1 if alone else first, end)
                first = self.place[node] if alone else first
            self._join(self.edges.soft, ((n, self.successors[n].start) for n in phase), first, end)
        later_phases = ((node, self.successors[node].stop) for node in self.line)
        self._join(self.edges.hard, later_phases, 0, len(self.line))
        return self._add_edges_within_reach()

    def _followers(self, start: int, end: int) -> list[int]:
        """The tasks in these places that implied order applies to."""
        places = self.followers[
            bisect_left(self.followers, start) : bisect_left(self.followers, end)
        ]
        return [self.line[at] for at in places]

    def _join(
        self, kind: list[list[int]], sources: Iterable[tuple[int, int]], start: int, end: int
    ) -> None:
        """Make each source precede all followers from its given place on, by a chain of joins."""
        joining = defaultdict(list)
        for node, first in sources:
            index = bisect_right(self.followers, max(first - 1, self.reach[node]))
            if index < len(self.followers):
                joining[self.followers[index]].append(node)
        latest: list[int] = []
        for node in self._followers(start, end):
            if members := joining.get(self.place[node]):
                self.edges.hard.append([])
                self.edges.soft.append([])
                self.place.append(self.place[node])
                kind[-1] += latest + members
                latest = [len(kind) - 1]
            kind[node] += latest

    def _add_edges_within_reach(self) -> list[str]:
        warnings = []
        steps = floor = 0
        furthest = -1
        for at, node in enumerate(self.line):
            if at > furthest:
                floor = at  # nothing before this place waits for anything from it on
            furthest = max(furthest, self.reach[node])
            doubtful = self._followers(self.successors[node].start, self.reach[node] + 1)
            if not doubtful:
                continue
            if steps > _SEARCH_STEPS:
                warnings.append(
                    f"too many tasks depend on later ones: from {self.tasks[node].id} on, such a "
                    "task is not waited for by those between it and its dependencies"
                )
                break
            earlier = self._earlier(node, floor)
            steps += len(doubtful) + sum(len(self.edges.both(other)) for other in earlier)
            for other in doubtful:
                if other not in earlier:
                    same_phase = self.place[other] in self.successors[node]
                    (self.edges.soft if same_phase else self.edges.hard)[other].append(node)
            if dropped := [self.tasks[other].id for other in doubtful if other in earlier]:
                name = self.tasks[node].id
                warnings.append(
                    f"{listed(dropped)} will run before {name}, not after it: "
                    f"with {name}'s dependencies, the plan's order would be a cycle"
                )
        return warnings

    def _earlier(self, node: int, floor: int) -> set[int]:
        found, unread = {node}, [node]
        while unread:
            for other in self.edges.both(unread.pop()):
                if other not in found and self.place[other] >= floor:
                    found.add(other)
                    unread.append(other)
        return found
