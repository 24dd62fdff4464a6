"""From a plan with parents, optional tasks and loose ends to the flat list that a run needs."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.paused_gc import in_bulk
from agentkit.core.plan.edges import MAX_DEPENDENCIES, knots
from agentkit.core.plan.family import Family
from agentkit.core.plan.graph import Graph, Selection, tasks_named
from agentkit.core.plan.task import BLOCKED, CANCELLED, STARRED, Plan, Task
from agentkit.core.units import counted, listed

BUSY_IN_DOFLOW = "DoFlow is running it"
"""The `ambiguity` of a task that is sound, but that another tool has in hand."""

_MOST_PARENTS = 32
_DISPENSABLE = (CANCELLED, STARRED)


def settled(plan: Plan, is_done: Callable[[Task], bool]) -> Plan:
    """The plan with these tasks done, and each group whose required children are.

    A group with nothing but optional children is done only when all of them are.
    """
    family = Family(plan.tasks)
    # What is on record under a repeated id could be about either task, and what is on record
    # for a parent says nothing of the children that it has been given since.
    done = [
        task.done or (not children and len(family.named(task.id)) == 1 and is_done(task))
        for task, children in zip(plan.tasks, family.children, strict=True)
    ]
    due = [True] * len(done)
    for node in reversed(family.downwards):
        if children := family.children[node]:
            required = [child for child in children if due[child] and family.is_required(child)]
            due[node] = bool(required)
            held = [child for child in children if _is_owed(plan.tasks[child], plan.tasks[node])]
            owed = required + held if required else children
            done[node] = done[node] or all(done[child] for child in owed)
    pairs = zip(plan.tasks, done, strict=True)
    return replace(plan, tasks=tuple(t if t.done == d else replace(t, done=d) for t, d in pairs))


def _is_owed(child: Task, parent: Task) -> bool:
    """Work that is blocked, or set aside only along with its parent, keeps that parent open."""
    return child.aside == BLOCKED or (parent.optional and child.aside in (None, parent.aside))


@in_bulk()
def runnable(plan: Plan, names: Sequence[str] | None, *, again: bool, parallel: bool) -> Selection:
    """The leaves that these names mean, or the whole plan's, with their open dependencies.

    Ids are unique and dependencies have no cycle. Done leaves are included so that they can be
    reported; `again` reopens those that were asked for, but no dependency.
    """
    leaves = _Leaves(plan)
    family = leaves.family
    if names is None:
        asked = leaves.required
        shown = {n for n, task in enumerate(plan.tasks) if task.done and family.is_leaf(n)}
        passed_over = [node for node in range(len(plan.tasks)) if family.is_leaf(node)]
    else:
        named = _nodes_named(plan, family, names)
        asked, shown = {leaf for node in named for leaf in family.leaves(node)}, set()
        passed_over = [child for node in named for child in family.children[node]]

    due = {node for node in asked if again or not plan.tasks[node].done}
    unread = list(due)
    while unread:
        needed = (node for node in leaves.before(unread.pop()) if node in leaves.required)
        new = [node for node in needed if node not in due and not plan.tasks[node].done]
        due.update(new)
        unread += new

    tasks = leaves.flat(asked | shown | due, due)
    warnings = []
    if left := [
        plan.tasks[node].id
        for node in passed_over
        if family.is_leaf(node) and node not in due and not plan.tasks[node].done
    ]:
        warnings.append(f"left out {counted(len(left), 'optional task')}: {listed(left)}")
    if not parallel and (earlier := leaves.open_before(due)):
        verb = "is" if len(earlier) == 1 else "are"
        warnings.append(f"{listed(earlier)} {verb} still open and earlier in the plan's order")
    return Selection(tasks, tuple(warnings))


def repeated_id(task_id: str) -> str:
    """The `ambiguity` of a task whose id is not its own."""
    return f"several tasks have the id {task_id}; give it an id of its own"


def _nodes_named(plan: Plan, family: Family, names: Sequence[str]) -> list[int]:
    nodes = []
    for named in tasks_named(plan, names):
        node, *others = family.named(named.id)
        task = plan.tasks[node]
        if others or (task.ambiguity and not task.done):
            where = f"{plan.path}:{task.line}" if task.line else plan.path
            if task.ambiguity == BUSY_IN_DOFLOW:
                message = f"{where}: {task.id} cannot start: {BUSY_IN_DOFLOW}"
                raise AgentkitError("already-running", message, "wait for DoFlow, or stop it there")
            cause = task.ambiguity or repeated_id(task.id)
            hint = "`agentkit graph` shows what can run"
            raise UsageError("ambiguous-task", f"{where}: {cause}", hint)
        nodes.append(node)
    return nodes


class _Leaves:
    """Each task with all that it takes from its ancestors."""

    def __init__(self, plan: Plan) -> None:
        self.family = family = Family(plan.tasks)
        self._path = plan.path
        self._tasks = list(plan.tasks)
        self._ids = [task.id for task in plan.tasks]
        self._targets: dict[int, list[int]] = {}
        self._needs: dict[int, list[int]] = {}
        """The targets that are stated, and do not merely come in an earlier wave."""
        self._meant: dict[int, list[int]] = {}
        self._before: dict[int, list[int]] = {}
        self._edges = 0
        for bearers in family.bearers.values():
            for count, node in enumerate(bearers[1:], 2):
                self._ids[node] += f"#{count}"
        for node in family.downwards:
            self._inherit(node)
        roots = (node for node, parent in enumerate(family.parents) if parent is None)
        self.required = {
            leaf for root in filter(family.is_required, roots) for leaf in family.leaves(root)
        }

    def before(self, node: int) -> list[int]:
        """The leaves that it depends on, be they done, optional or open."""
        if node not in self._before:
            found = [leaf for other in self._targets[node] for leaf in self._meant_by(other)]
            self._count(len(found))
            self._before[node] = list(dict.fromkeys(found))
        return self._before[node]

    def flat(self, chosen: set[int], due: set[int]) -> tuple[Task, ...]:
        """The chosen leaves in plan order. Those in a cycle are ambiguous and lose its edges."""
        knot_of = knots({node: self.before(node) for node in chosen})
        stuck = knots({node: self.before(node) for node in due if node in knot_of})
        tasks = []
        for node in sorted(chosen):
            task, before = self._tasks[node], self.before(node)
            ambiguity = (task.ambiguity or self._unmet(node, due)) if node in due else None
            if node in stuck:
                ambiguity = ambiguity or f"{task.id} depends on itself, through other tasks"
                before = [other for other in before if stuck.get(other) != stuck[node]]
            elif node in knot_of and node not in due:
                before = [other for other in before if knot_of.get(other) != knot_of[node]]
            before = [n for n in before if n in chosen or self._tasks[n].done]
            stated = {leaf for other in self._needs[node] for leaf in self._meant_by(other)}
            tasks.append(
                replace(
                    task,
                    id=self._ids[node],
                    repeat=task.repeat if task.numbered else 0,
                    done=node not in due,
                    depends_on=tuple(self._ids[n] for n in before),
                    earlier_wave=tuple(self._ids[n] for n in before if n not in stated),
                    ambiguity=ambiguity,
                )
            )
        return tuple(tasks)

    def open_before(self, due: set[int]) -> list[str]:
        """The open tasks that are not due, though the plan's order puts them first."""
        everything = due | {node for node in self.required if not self._tasks[node].done}
        if not due or everything == due:
            return []
        ids = {self._ids[node] for node in due}
        graph = Graph(self.flat(everything, everything))
        return [name for name in graph.preceding(ids) if name not in ids]

    def _meant_by(self, target: int) -> list[int]:
        """The leaves that a dependency on this task waits for: those that would finish it."""
        if target not in self._meant:
            leaves = self.family.leaves(target)
            if not (whole := self._tasks[target]).done:
                below = self.family.all_leaves(target)
                held = [leaf for leaf in below if _is_owed(self._tasks[leaf], whole)]
                leaves = list(dict.fromkeys(leaves + held)) if leaves else below
            self._meant[target] = leaves
        return self._meant[target]

    def _unmet(self, node: int, due: set[int]) -> str | None:
        """Why it cannot run, if it needs a task that is neither done nor about to run."""
        for leaf in (leaf for other in self._needs[node] for leaf in self._meant_by(other)):
            task = self._tasks[leaf]
            if not (task.done or leaf in due or task.aside in _DISPENSABLE):
                why = task.aside or "open, though its parent is done"
                return f"it waits for {task.id}, which is {why}; name {task.id} to run it"
        return None

    def _inherit(self, node: int) -> None:
        family, task = self.family, self._tasks[node]
        stated = [other for name in task.depends_on for other in family.named(name)]
        targets = [other for other in stated if not family.in_line(node, other)]
        by_wave = {other for name in task.earlier_wave for other in family.named(name)}
        needs = [other for other in targets if other not in by_wave]
        if (parent := family.parents[node]) is not None:
            targets, needs = self._targets[parent] + targets, self._needs[parent] + needs
            task = _under(self._tasks[parent], task)
        if family.children[node] and not task.depends_on and len(family.named(task.id)) > 1:
            # Children know their parent by position, so its repeated id does not stop them.
            task = replace(
                task, ambiguity=None if parent is None else self._tasks[parent].ambiguity
            )
        self._count(max(len(stated), len(targets)))
        self._tasks[node], self._targets[node], self._needs[node] = task, targets, needs

    def _count(self, edges: int) -> None:
        self._edges += edges
        if self._edges > 2 * MAX_DEPENDENCIES:  # each is counted as stated, then as expanded
            raise UsageError(
                "plan-too-large",
                f"{self._path}: its subtasks come to more than the limit of "
                f"{MAX_DEPENDENCIES:,} dependencies",
                "split it into several",
            )


def _under(parent: Task, task: Task) -> Task:
    """A parent is never dispatched, so what it asks for falls to its children."""
    return replace(
        task,
        lineage=(*parent.lineage, parent.text)[-_MOST_PARENTS:],
        ambiguity=task.ambiguity or parent.ambiguity,
        aside=parent.aside if parent.aside in _DISPENSABLE else task.aside or parent.aside,
        files=task.files or parent.files,
        checks=tuple(dict.fromkeys(parent.checks + task.checks)),
        context=tuple(dict.fromkeys(parent.context + task.context)),
        acceptance=task.acceptance or parent.acceptance,
        provider=task.provider or parent.provider,
        account=task.account or parent.account,
        model=task.model or parent.model,
        effort=task.effort or parent.effort,
        attempts=task.attempts or parent.attempts,
        timeout=task.timeout or parent.timeout,
        owner=task.owner or parent.owner,
    )
