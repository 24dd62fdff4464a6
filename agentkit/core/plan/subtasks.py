"""Flatten a plan with parents and optional tasks into the list of tasks that a run works on."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.paused_gc import gc_paused
from agentkit.core.plan.edges import MAX_DEPENDENCIES, find_cycles
from agentkit.core.plan.graph import Graph, Selection, tasks_named
from agentkit.core.plan.task import BLOCKED, CANCELLED, STARRED, Plan, Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.core.units import counted, listed

BUSY_IN_DOFLOW = "DoFlow is running it"
"""The `ambiguity` of a valid task that another tool is working on."""

_MAX_LINEAGE = 32
_NEVER_WAITED_FOR = (CANCELLED, STARRED)


def mark_done(plan: Plan, is_done: Callable[[Task], bool]) -> Plan:
    """Return the plan with `done` set on the tasks that `is_done` accepts, and on their groups.

    A group is done when its required children are. A group with only optional children is done
    when all of them are.
    """
    family = TaskTree(plan.tasks)
    # A record under a repeated id could be about either task, and a parent's record says nothing
    # of the children that were added since.
    done = [
        task.done or (not children and len(family.nodes_with_id(task.id)) == 1 and is_done(task))
        for task, children in zip(plan.tasks, family.children, strict=True)
    ]
    has_required_work = [True] * len(done)
    for node in reversed(family.preorder):
        children = family.children[node]
        if not children:
            continue
        required = [n for n in children if has_required_work[n] and family.is_required(n)]
        has_required_work[node] = bool(required)
        keeping_open = [n for n in children if _keeps_parent_open(plan.tasks[n], plan.tasks[node])]
        awaited = (required + keeping_open) if required else children
        done[node] = done[node] or all(done[child] for child in awaited)
    tasks = tuple(
        task if task.done == is_now_done else replace(task, done=is_now_done)
        for task, is_now_done in zip(plan.tasks, done, strict=True)
    )
    return replace(plan, tasks=tasks)


def _keeps_parent_open(child: Task, parent: Task) -> bool:
    """Whether a child is blocked, or is optional only because its parent is."""
    return child.aside == BLOCKED or (parent.optional and child.aside in (None, parent.aside))


@gc_paused()
def select_runnable(
    plan: Plan, names: Sequence[str] | None, *, again: bool, parallel: bool, strict: bool = True
) -> Selection:
    """Return the leaf tasks for these names, or for the whole plan, with their open dependencies.

    In the result, ids are unique and dependencies have no cycle. Leaves that are done are included
    so that they can be reported. `again` reopens those that were asked for, but not their
    dependencies. A named task that cannot run is an error if `strict`, and otherwise says why.
    """
    leaves = _Leaves(plan)
    family = leaves.family
    if names is None:
        asked = leaves.required
        shown = {n for n, task in enumerate(plan.tasks) if task.done and family.is_leaf(n)}
        candidates = [node for node in range(len(plan.tasks)) if family.is_leaf(node)]
    else:
        named = _nodes_named(plan, family, names, strict)
        asked = {leaf for node in named for leaf in family.leaves(node)}
        shown = set()
        candidates = [child for node in named for child in family.children[node]]

    due = {node for node in asked if again or not plan.tasks[node].done}
    pending = list(due)
    while pending:
        needed = (node for node in leaves.dependencies(pending.pop()) if node in leaves.required)
        new = [node for node in needed if node not in due and not plan.tasks[node].done]
        due.update(new)
        pending += new

    tasks = leaves.flatten(asked | shown | due, due)
    warnings = []
    left_out = [
        plan.tasks[node].id
        for node in candidates
        if family.is_leaf(node) and node not in due and not plan.tasks[node].done
    ]
    if left_out:
        warnings.append(f"skipped {counted(len(left_out), 'optional task')}: {listed(left_out)}")
    earlier = [] if parallel else leaves.open_tasks_before(due)
    if earlier:
        verb = "is" if len(earlier) == 1 else "are"
        warnings.append(f"{listed(earlier)} {verb} earlier in the plan and not done yet")
    return Selection(tasks, tuple(warnings))


def repeated_id_message(task_id: str) -> str:
    """Return the `ambiguity` of a task that shares its id with another."""
    return f"several tasks have the id {task_id}; give each task its own id"


def _nodes_named(plan: Plan, family: TaskTree, names: Sequence[str], strict: bool) -> list[int]:
    """Return the nodes of the named tasks. Raise an error if one is ambiguous."""
    nodes = []
    for named in tasks_named(plan, names):
        node, *others = family.nodes_with_id(named.id)
        task = plan.tasks[node]
        if others or (strict and task.ambiguity and not task.done):
            where = f"{plan.path}:{task.line}" if task.line else plan.path
            if task.ambiguity == BUSY_IN_DOFLOW:
                message = f"{where}: {task.id} cannot start: {BUSY_IN_DOFLOW}"
                raise AgentkitError(
                    "already-running",
                    message,
                    "wait for DoFlow to finish, or stop the task in DoFlow",
                )
            cause = task.ambiguity or repeated_id_message(task.id)
            hint = "run `agentkit graph` to see which tasks can run"
            raise UsageError("ambiguous-task", f"{where}: {cause}", hint)
        nodes.append(node)
    return nodes


class _Leaves:
    """A plan's tasks with what they inherit from their parents, and dependencies between leaves.

    A *target* is a task that another depends on, which may be a group. A task is *due* if it is
    about to run.
    """

    def __init__(self, plan: Plan) -> None:
        self.family = family = TaskTree(plan.tasks)
        self._path = plan.path
        self._tasks = list(plan.tasks)
        self._ids = [task.id for task in plan.tasks]
        self._targets: dict[int, list[int]] = {}
        self._stated_targets: dict[int, list[int]] = {}
        """Each node's targets, without those that are only in an earlier wave."""
        self._awaited_leaves: dict[int, list[int]] = {}
        self._dependencies: dict[int, list[int]] = {}
        self._edge_count = 0
        for bearers in family.nodes_by_id.values():
            for count, node in enumerate(bearers[1:], 2):
                self._ids[node] += f"#{count}"
        for node in family.preorder:
            self._inherit(node)
        roots = (node for node, parent in enumerate(family.parents) if parent is None)
        self.required = {
            leaf for root in filter(family.is_required, roots) for leaf in family.leaves(root)
        }
        """The leaves that must be done for the plan to be done."""

    def dependencies(self, node: int) -> list[int]:
        """Return the leaves that a task depends on, whether they are done, optional or open."""
        if node not in self._dependencies:
            found = self._leaves_of(self._targets[node])
            self._count_edges(len(found))
            self._dependencies[node] = list(dict.fromkeys(found))
        return self._dependencies[node]

    def flatten(self, chosen: set[int], due: set[int]) -> tuple[Task, ...]:
        """Return the chosen leaves in plan order, with unique ids and dependencies on leaves.

        A cycle loses its edges, and its due tasks get an `ambiguity`.
        """
        cycle_of = find_cycles({node: self.dependencies(node) for node in chosen})
        due_cycle_of = find_cycles(
            {node: self.dependencies(node) for node in due if node in cycle_of}
        )
        tasks = []
        for node in sorted(chosen):
            task = self._tasks[node]
            before = self.dependencies(node)
            ambiguity = None
            if node in due:
                ambiguity = task.ambiguity or self._why_dependency_is_unmet(node, due)
            if node in due_cycle_of:
                ambiguity = ambiguity or f"{task.id} depends on itself, through other tasks"
                before = [
                    other for other in before if due_cycle_of.get(other) != due_cycle_of[node]
                ]
            elif node in cycle_of and node not in due:
                before = [other for other in before if cycle_of.get(other) != cycle_of[node]]
            before = [other for other in before if other in chosen or self._tasks[other].done]
            stated = set(self._leaves_of(self._stated_targets[node]))
            tasks.append(
                replace(
                    task,
                    id=self._ids[node],
                    repeat=task.repeat if task.numbered else 0,
                    done=node not in due,
                    depends_on=tuple(self._ids[other] for other in before),
                    earlier_wave=tuple(self._ids[other] for other in before if other not in stated),
                    ambiguity=ambiguity,
                )
            )
        return tuple(tasks)

    def open_tasks_before(self, due: set[int]) -> list[str]:
        """Return the open tasks that are not due, though the plan puts them before a due one."""
        everything = due | {node for node in self.required if not self._tasks[node].done}
        if not due or everything == due:
            return []
        ids = {self._ids[node] for node in due}
        graph = Graph(self.flatten(everything, everything))
        return [name for name in graph.preceding(ids) if name not in ids]

    def _leaves_of(self, targets: list[int]) -> list[int]:
        return [leaf for target in targets for leaf in self._leaves_to_wait_for(target)]

    def _leaves_to_wait_for(self, target: int) -> list[int]:
        """Return the leaves that must be done for a target to be done."""
        if target not in self._awaited_leaves:
            task = self._tasks[target]
            leaves = self.family.leaves(target)
            if not task.done:
                below = self.family.all_leaves(target)
                keeping_open = [n for n in below if _keeps_parent_open(self._tasks[n], task)]
                leaves = list(dict.fromkeys(leaves + keeping_open)) if leaves else below
            self._awaited_leaves[target] = leaves
        return self._awaited_leaves[target]

    def _why_dependency_is_unmet(self, node: int, due: set[int]) -> str | None:
        """Return why a task cannot run if it needs one that is neither done nor due, or None."""
        for leaf in self._leaves_of(self._stated_targets[node]):
            task = self._tasks[leaf]
            if not (task.done or leaf in due or task.aside in _NEVER_WAITED_FOR):
                why = task.aside or "not done, although its parent is"
                return (
                    f"the task depends on {task.id}, which is {why}; run {task.id} by its id first"
                )
        return None

    def _inherit(self, node: int) -> None:
        """Give a task its parent's fields and targets. The parent must have had its turn."""
        family, task = self.family, self._tasks[node]
        named = [other for name in task.depends_on for other in family.nodes_with_id(name)]
        targets = [other for other in named if not family.is_same_lineage(node, other)]
        by_wave = {other for name in task.earlier_wave for other in family.nodes_with_id(name)}
        stated_targets = [other for other in targets if other not in by_wave]
        parent = family.parents[node]
        parents_ambiguity = None
        if parent is not None:
            targets = self._targets[parent] + targets
            stated_targets = self._stated_targets[parent] + stated_targets
            task = _with_parents_fields(self._tasks[parent], task)
            parents_ambiguity = self._tasks[parent].ambiguity
        if family.children[node] and not task.depends_on and len(family.nodes_with_id(task.id)) > 1:
            # Children know their parent by position, so its repeated id does not stop them.
            task = replace(task, ambiguity=parents_ambiguity)
        self._count_edges(max(len(named), len(targets)))
        self._tasks[node] = task
        self._targets[node] = targets
        self._stated_targets[node] = stated_targets

    def _count_edges(self, edges: int) -> None:
        self._edge_count += edges
        if self._edge_count > 2 * MAX_DEPENDENCIES:  # each is counted as stated, then as expanded
            raise UsageError(
                "plan-too-large",
                f"{self._path}: with its subtasks, the plan has more than the limit of "
                f"{MAX_DEPENDENCIES:,} dependencies",
                "split it into smaller plans",
            )


def _with_parents_fields(parent: Task, task: Task) -> Task:
    """Return the task with the fields that it inherits, since a parent is never dispatched."""
    aside = task.aside or parent.aside
    if parent.aside in _NEVER_WAITED_FOR:
        aside = parent.aside
    return replace(
        task,
        lineage=(*parent.lineage, parent.text)[-_MAX_LINEAGE:],
        ambiguity=task.ambiguity or parent.ambiguity,
        aside=aside,
        files=task.files or parent.files,
        checks=tuple(dict.fromkeys(parent.checks + task.checks)),
        changes_tests=task.changes_tests or parent.changes_tests,
        context=tuple(dict.fromkeys(parent.context + task.context)),
        acceptance=task.acceptance or parent.acceptance,
        provider=task.provider or parent.provider,
        account=task.account or parent.account,
        model=task.model or parent.model,
        effort=task.effort or parent.effort,
        race=task.race or (() if task.provider else parent.race),
        attempts=task.attempts or parent.attempts,
        timeout=task.timeout or parent.timeout,
        owner=task.owner or parent.owner,
    )
