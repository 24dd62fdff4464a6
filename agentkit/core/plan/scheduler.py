"""What may start, given the graph and what has ended. Running things is someone else's job."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from heapq import heappop, heappush
from types import MappingProxyType
from typing import NamedTuple

from agentkit.core.paths import Claims
from agentkit.core.plan.approvals import asks_for_approval
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.task import Task

_Rank = tuple[int, int]
"""Longest remaining path first, then plan order; the second number is the node."""


class Outcome(Enum):
    OK = "ok"
    FAILED = "failed"
    PARKED = "parked"
    """Held, asking or paused: it may still succeed, but not by itself."""
    MANUAL = "manual"
    """Left to a person. Only the tasks that state a dependency on it are held back."""


class Stalled(NamedTuple):
    """A task that cannot start, and the task at the root of that, which has not succeeded."""

    task: str
    outcome: Outcome
    because: str


class _Cause(NamedTuple):
    outcome: Outcome
    root: int


class Scheduler:
    """Hands out tasks as they become ready.

    `ended` and `active` come from stored state, and are believed even where the graph would not
    have allowed them. A task in both is active. Ids that the graph lacks are ignored, also in
    `finish` and `requeue`: a task that is done leaves the graph before its end is reported.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        ended: Mapping[str, Outcome] = MappingProxyType({}),
        active: Iterable[str] = (),
    ) -> None:
        self._graph = graph
        nodes = graph.nodes
        self._active = {nodes[name] for name in active if name in nodes}
        self._ended = {
            nodes[name]: outcome
            for name, outcome in ended.items()
            if name in nodes and nodes[name] not in self._active
        }
        self._reported: dict[int, Outcome] = {}
        self._derive()

    def start(self, admit: Callable[[Task], bool] = lambda task: True) -> Task | None:
        """Make the best ready task active. Those that `admit` refuses stay ready."""
        refused = []
        try:
            while self._ready:
                rank = heappop(self._ready)
                task = self._graph.tasks[rank[1]]
                if self._steps_aside(task, rank):
                    continue
                refused.append(rank)
                if admit(task):
                    self._active.add(refused.pop()[1])
                    self._claims.add(task.id, task.paths)
                    return task
            return None
        finally:
            for rank in refused:
                heappush(self._ready, rank)

    def finish(self, task_id: str, outcome: Outcome) -> None:
        """Record how a task ended, or correct that: a parked task may succeed after all."""
        node = self._graph.nodes.get(task_id)
        if node is None:
            return
        self._ended[node] = outcome
        if node in self._active:
            self._vacate(node)
            self._spread(node, _Cause(outcome, node))
        else:
            self._derive()

    def requeue(self, task_id: str) -> None:
        """Let a task start again, as soon as nothing keeps it waiting."""
        node = self._graph.nodes.get(task_id)
        if node is None:
            return
        if node in self._active and not self._unmet[node]:
            self._vacate(node)
            self._offer(node)
        else:
            self._active.discard(node)
            self._ended.pop(node, None)
            self._derive()

    def take_stalled(self) -> list[Stalled]:
        """Tasks newly known not to start, in plan order. One comes again if PARKED turns FAILED."""
        tasks = self._graph.tasks
        news = []
        for node in sorted(self._newly_stalled):
            outcome, root = self._settled[node]
            if self._reported.get(node) is not outcome:
                self._reported[node] = outcome
                news.append(Stalled(tasks[node].id, outcome, tasks[root].id))
        self._newly_stalled.clear()
        return news

    def _derive(self) -> None:
        """Work out all else from what is active and what has ended."""
        graph = self._graph
        self._unmet = [len(graph.before.both(node)) for node in range(len(graph))]
        self._settled: dict[int, _Cause] = {}
        self._newly_stalled: set[int] = set()
        self._ready: list[_Rank] = []
        # Tasks that want the same path queue aside and come back one at a time, so that a thousand
        # tasks on one file are not all tried again whenever one of them ends.
        self._aside: defaultdict[str, list[_Rank]] = defaultdict(list)
        self._in_the_way: defaultdict[str, set[str]] = defaultdict(set)
        self._claims = Claims()
        for node, task in enumerate(graph.tasks):
            if node in self._active:
                self._claims.add(task.id, task.paths)
            elif node not in self._ended and not self._unmet[node]:
                self._offer(node)
        for node in sorted(self._ended):
            self._spread(node, _Cause(self._ended[node], node))
        self._reported = {n: o for n, o in self._reported.items() if n in self._newly_stalled}

    def _spread(self, origin: int, cause: _Cause) -> None:
        """Tell all that waits for a node how it has ended."""
        after = self._graph.after
        unread = [(origin, cause)]
        while unread:
            node, cause = unread.pop()
            known = self._settled.get(node)
            if known and (known.outcome is Outcome.FAILED or cause.outcome is not Outcome.FAILED):
                continue
            self._settled[node] = cause
            released = [] if known else after.soft[node]
            if cause.outcome in (Outcome.OK, Outcome.MANUAL):
                released = after.both(node)
            else:
                stalled = [other for other in after.hard[node] if not self._has_started(other)]
                self._newly_stalled.update(n for n in stalled if not self._graph.is_join(n))
                unread += [(other, cause) for other in stalled]
            for other in released:
                self._unmet[other] -= 1
                if self._unmet[other] or self._has_started(other):
                    continue
                if self._graph.is_join(other):
                    unread.append((other, _Cause(Outcome.OK, other)))
                elif manual := self._manual_dependency(other):
                    self._newly_stalled.add(other)
                    unread.append((other, manual))
                else:
                    self._offer(other)

    def _manual_dependency(self, node: int) -> _Cause | None:
        """The manual task that this one needs, directly or through other stated dependencies."""
        graph = self._graph
        for name in graph.tasks[node].stated_dependencies:
            cause = self._settled.get(graph.nodes.get(name, -1))
            if cause and cause.outcome is Outcome.MANUAL:
                is_gate = asks_for_approval(graph.tasks[node].text)  # later phases wait for one
                return cause._replace(outcome=Outcome.FAILED) if is_gate else cause
        return None

    def _has_started(self, node: int) -> bool:
        return node in self._active or node in self._ended

    def _offer(self, node: int) -> None:
        heappush(self._ready, (-self._graph.remaining[node], node))

    def _steps_aside(self, task: Task, rank: _Rank) -> bool:
        """Queue a task for a path that is taken. Its free paths go to the next in their queues."""
        taken = []
        for path in task.paths:
            if rival := self._claims.rival((path,)):
                self._in_the_way[rival].add(path)
                taken.append(path)
            else:
                self._recall(path)
        if taken:
            heappush(self._aside[max(taken, key=lambda path: len(self._aside[path]))], rank)
        return bool(taken)

    def _recall(self, path: str) -> None:
        if queue := self._aside.get(path):
            heappush(self._ready, heappop(queue))

    def _vacate(self, node: int) -> None:
        task_id = self._graph.tasks[node].id
        self._active.remove(node)
        self._claims.remove(task_id)
        for path in self._in_the_way.pop(task_id, ()):
            self._recall(path)
