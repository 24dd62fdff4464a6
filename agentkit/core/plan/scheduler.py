"""Decide which task may start next, given the graph and the tasks that have ended.

The scheduler runs nothing itself. The supervisor does that, and reports each outcome back.
"""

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
"""A sort key: minus the length of the longest remaining path, then the node."""


class Outcome(Enum):
    """How a task ended, as far as the tasks that wait for it are concerned."""

    OK = "ok"
    FAILED = "failed"
    PARKED = "parked"
    """Held, asking or paused. The task may still succeed, but not by itself."""
    MANUAL = "manual"
    """Left to a person. Only the tasks that state a dependency on it are held back."""


class Stalled(NamedTuple):
    """A task that cannot start, `because` of another task that ended with `outcome`."""

    task: str
    outcome: Outcome
    because: str


class _Cause(NamedTuple):
    """The outcome that applies to a node, and the node that it comes from."""

    outcome: Outcome
    root: int


class Scheduler:
    """Hands out tasks as they become ready.

    `ended` and `active` come from stored state, and are trusted even where the graph would not have
    allowed them. A task in both is active. Ids that are not in the graph are ignored, also in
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
        self._rebuild()

    def start(self, admit: Callable[[Task], bool] = lambda task: True) -> Task | None:
        """Make the best ready task active and return it, or return None.

        Tasks that `admit` refuses stay ready.
        """
        refused = []
        try:
            while self._ready:
                rank = heappop(self._ready)
                task = self._graph.tasks[rank[1]]
                if self._defer_if_path_is_taken(task, rank):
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
        """Record a task's outcome, or correct it: a parked task may succeed after all."""
        node = self._graph.nodes.get(task_id)
        if node is None:
            return
        self._ended[node] = outcome
        if node in self._active:
            self._deactivate(node)
            self._propagate(node, _Cause(outcome, node))
        else:
            self._rebuild()

    def requeue(self, task_id: str) -> None:
        """Let a task start again, as soon as nothing keeps it waiting."""
        node = self._graph.nodes.get(task_id)
        if node is None:
            return
        if node in self._active and not self._unmet[node] and not self._manual_dependency(node):
            self._deactivate(node)
            self._make_ready(node)
        else:
            self._active.discard(node)
            self._ended.pop(node, None)
            self._rebuild()

    def best_ready(self) -> Task | None:
        """Return the task that `start` would offer first."""
        return self._graph.tasks[self._ready[0][1]] if self._ready else None

    def holds_back_a_better_task(self, task_id: str) -> bool:
        """Whether a task that waits only for this one starts a longer path than any ready task."""
        graph, node = self._graph, self._graph.nodes.get(task_id)
        if node is None or not self._ready:
            return False
        best_ready = graph.path_lengths[self._ready[0][1]]
        waiting = (other for other in graph.after.both(node) if self._unmet[other] == 1)
        return any(graph.path_lengths[other] > best_ready for other in waiting)

    def take_stalled(self) -> list[Stalled]:
        """Return the tasks that have stalled since the last call, in plan order.

        A task is returned again if its cause changes from PARKED to FAILED.
        """
        tasks = self._graph.tasks
        stalled = []
        for node in sorted(self._newly_stalled):
            outcome, root = self._causes[node]
            if self._reported.get(node) is not outcome:
                self._reported[node] = outcome
                stalled.append(Stalled(tasks[node].id, outcome, tasks[root].id))
        self._newly_stalled.clear()
        return stalled

    def _rebuild(self) -> None:
        """Compute all other state from the tasks that are active or have ended."""
        graph = self._graph
        self._unmet = [len(graph.before.both(node)) for node in range(len(graph))]
        self._causes: dict[int, _Cause] = {}
        self._newly_stalled: set[int] = set()
        self._ready: list[_Rank] = []
        # Tasks that want a taken path wait in a queue for that path, and come back one at a time.
        # So a thousand tasks on one file are not all tried again whenever one of them ends.
        self._deferred: defaultdict[str, list[_Rank]] = defaultdict(list)
        self._wanted_paths: defaultdict[str, set[str]] = defaultdict(set)
        self._claims = Claims()
        for node, task in enumerate(graph.tasks):
            if node in self._active:
                self._claims.add(task.id, task.paths)
            elif node not in self._ended and not self._unmet[node]:
                self._make_ready(node)
        for node in sorted(self._ended):
            self._propagate(node, _Cause(self._ended[node], node))
        self._reported = {n: o for n, o in self._reported.items() if n in self._newly_stalled}

    def _propagate(self, origin: int, cause: _Cause) -> None:
        """Pass a node's outcome on to the nodes that wait for it, which become ready or stall."""
        after = self._graph.after
        pending = [(origin, cause)]
        while pending:
            node, cause = pending.pop()
            known = self._causes.get(node)
            if known and (known.outcome is Outcome.FAILED or cause.outcome is not Outcome.FAILED):
                continue  # only a failure replaces a known cause
            self._causes[node] = cause
            if cause.outcome in (Outcome.OK, Outcome.MANUAL):
                released = after.both(node)
            else:
                released = [] if known else after.soft[node]
                stalled = [other for other in after.hard[node] if not self._has_started(other)]
                self._newly_stalled.update(n for n in stalled if not self._graph.is_join(n))
                pending += [(other, cause) for other in stalled]
            for other in released:
                self._unmet[other] -= 1
                if self._unmet[other] or self._has_started(other):
                    continue
                if self._graph.is_join(other):
                    pending.append((other, _Cause(Outcome.OK, other)))
                elif manual := self._manual_dependency(other):
                    self._newly_stalled.add(other)
                    pending.append((other, manual))
                else:
                    self._make_ready(other)

    def _manual_dependency(self, node: int) -> _Cause | None:
        """Return the manual task that this task needs through stated dependencies, if any."""
        graph = self._graph
        for name in graph.tasks[node].stated_dependencies:
            cause = self._causes.get(graph.nodes.get(name, -1))
            if cause and cause.outcome is Outcome.MANUAL:
                if asks_for_approval(graph.tasks[node].text):  # later phases must wait for it
                    return cause._replace(outcome=Outcome.FAILED)
                return cause
        return None

    def _has_started(self, node: int) -> bool:
        return node in self._active or node in self._ended

    def _make_ready(self, node: int) -> None:
        heappush(self._ready, (-self._graph.path_lengths[node], node))

    def _defer_if_path_is_taken(self, task: Task, rank: _Rank) -> bool:
        """Queue the task if an active task holds one of its paths, and return whether one does.

        For each of its paths that is free, the next task in that path's queue becomes ready.
        """
        taken = []
        for path in task.paths:
            if rival := self._claims.find_conflict((path,)):
                self._wanted_paths[rival].add(path)
                taken.append(path)
            else:
                self._wake_next_for(path)
        if taken:
            busiest = max(taken, key=lambda path: len(self._deferred[path]))
            heappush(self._deferred[busiest], rank)
        return bool(taken)

    def _wake_next_for(self, path: str) -> None:
        if queue := self._deferred.get(path):
            heappush(self._ready, heappop(queue))

    def _deactivate(self, node: int) -> None:
        task_id = self._graph.tasks[node].id
        self._active.remove(node)
        self._claims.remove(task_id)
        for path in self._wanted_paths.pop(task_id, ()):
            self._wake_next_for(path)
