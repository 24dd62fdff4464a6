"""Fit a tracker's ids, parents and dependencies together, stopping only what is ambiguous."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from agentkit.core.plan.edges import knots
from agentkit.core.plan.family import Family
from agentkit.core.plan.subtasks import repeated_id
from agentkit.core.plan.task import Task
from agentkit.core.units import listed
from agentkit.plans.source import MAX_DEPTH, Source
from agentkit.plans.trackers.tracker import Warn


def related(source: Source, tasks: Sequence[Task], warn: Warn) -> tuple[Task, ...]:
    """The tasks with `repeat`, `group`, `ambiguity` and their parents' `optional` set."""
    relations = _Relations(tasks, warn)
    relations.mark_repeats()
    relations.settle_parents(source)
    relations.settle_dependencies()
    relations.mark_cycles()
    return tuple(relations.tasks)


class _Relations:
    def __init__(self, tasks: Sequence[Task], warn: Warn) -> None:
        self.tasks = list(tasks)
        self.family = Family(tasks)
        self.warn = warn

    def mark_repeats(self) -> None:
        keys: Counter[str] = Counter()
        for node, task in enumerate(self.tasks):
            if repeat := keys[key := task.key]:
                self.tasks[node] = replace(task, repeat=repeat)
            keys[key] += 1
            first, *others = self.family.named(task.id)[:2]
            if others:
                self._stop(node, repeated_id(task.id))
            if node != first:
                place = f" on line {line}" if (line := self.tasks[first].line) else ""
                self.warn(task, f"the id {task.id} is already used{place}")

    def settle_parents(self, source: Source) -> None:
        depths = [1] * len(self.tasks)
        for node in self.family.downwards:
            task, above = self.tasks[node], self.family.parents[node]
            parent = None if above is None else self.tasks[above]
            if above is not None:
                depths[node] += depths[above]
            elif task.parent:
                fault = "is part of it" if self.family.named(task.parent) else "is not in the plan"
                self.warn(task, f"{task.id}'s parent {task.parent} {fault}")
            if depths[node] > MAX_DEPTH:
                excess = f"is nested deeper than the limit of {MAX_DEPTH}"
                raise source.past_limit(task.line, excess)
            set_aside = parent is not None and (parent.done or parent.optional)
            self.tasks[node] = replace(
                task,
                parent=parent.id if parent else None,
                group=bool(self.family.children[node]),
                optional=task.optional or (set_aside and not task.done),
            )

    def settle_dependencies(self) -> None:
        for node, task in enumerate(self.tasks):
            if task.depends_on:
                names = dict.fromkeys(self._spelt(node, name) for name in task.depends_on)
                self.tasks[node] = replace(self.tasks[node], depends_on=tuple(names))

    def mark_cycles(self) -> None:
        """Point 2n is task n's start and 2n + 1 its end, since a child runs within its parent.

        A finished task waits for nothing, so a cycle through one stops no other.
        """
        waits: dict[int, list[int]] = defaultdict(list)
        stated = {}
        for node, task in enumerate(self.tasks):
            if task.done:
                continue
            stated[node] = [2 * other + 1 for other in self._targets(node)]
            waits[2 * node] += stated[node]
            waits[2 * node + 1].append(2 * node)
            if (parent := self.family.parents[node]) is not None:
                waits[2 * node].append(2 * parent)
                if self.family.is_required(node):
                    waits[2 * parent + 1].append(2 * node + 1)
        knot_of = knots(waits)
        cycles = defaultdict(list)
        for node, ends in stated.items():
            knot = knot_of.get(2 * node)
            if knot is not None and any(knot_of.get(end) == knot for end in ends):
                cycles[knot].append(node)
        for nodes in cycles.values():
            names = listed([self.tasks[node].id for node in nodes])
            reason = f"the dependencies of {names} form a cycle"
            self.warn(self.tasks[nodes[0]], reason)
            for node in nodes:
                self._stop(node, reason)

    def _targets(self, node: int) -> list[int]:
        """Its ancestors and descendants aside: being part of a task is order enough."""
        found = (other for name in self.tasks[node].depends_on for other in self._two(name))
        return [other for other in found if other == node or not self.family.in_line(node, other)]

    def _spelt(self, node: int, stated: str) -> str:
        """The dependency as its target is spelt."""
        task, targets = self.tasks[node], self._two(stated)
        if not targets:
            reason = f"{task.id} depends on {stated}, which is not in the plan"
            self.warn(task, reason)
            if not task.done:
                self._stop(node, reason)
            return stated
        name = self.tasks[targets[0]].id
        if len(targets) > 1 and not task.done and not all(self.tasks[n].done for n in targets):
            self._stop(node, f"{task.id} depends on {name}, an id that several tasks have")
        return name

    def _two(self, name: str) -> list[int]:
        """Two tasks with an id show it to be ambiguous; all of them could be quadratic."""
        return self.family.named(name)[:2]

    def _stop(self, node: int, reason: str) -> None:
        self.tasks[node] = replace(self.tasks[node], ambiguity=self.tasks[node].ambiguity or reason)
