"""Validate the ids and dependencies of a Markdown plan, and match each dependency to its task."""

from msgspec.structs import replace

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.plan.edges import find_cycles, sort_by_dependencies
from agentkit.core.plan.task import Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.core.units import listed
from agentkit.plans.source import Source


def link_strictly(source: Source, tasks: list[Task]) -> list[Task]:
    """Return the tasks, with each dependency spelt like the id that it names.

    Raises `UsageError` for a duplicate id, an unknown dependency or a cycle.
    """
    by_id: dict[str, Task] = {}
    for task in tasks:
        first = by_id.setdefault(task.id.casefold(), task)
        if first is not task:
            message = f"the id {task.id} is already used on line {first.line}"
            raise source.error("duplicate-id", task.line, message, "give each task its own id")
    for task in tasks:
        for name in task.depends_on:
            if name.casefold() not in by_id:
                raise _unknown_dependency_error(source, tasks, task, name)
    tasks = _respell_dependencies(tasks)
    sort_by_dependencies(tasks, source.path)  # raises for a cycle
    return tasks


def link_leniently(source: Source, tasks: list[Task]) -> list[Task]:
    """Like `link_strictly`, but warn of each mistake, and stop only the tasks that it affects."""
    tasks = _respell_dependencies(tasks)
    family = TaskTree(tasks)
    ambiguities, ambiguous_ids = _find_duplicate_ids(source, tasks, family)

    waits_for = {}
    for node, task in enumerate(tasks):
        if not task.depends_on:
            continue
        if not task.done:
            targets = (nodes[0] for nodes in map(family.nodes_with_id, task.depends_on) if nodes)
            waits_for[node] = [
                other for other in targets if not family.is_same_lineage(node, other)
            ]
        missing = [name for name in task.depends_on if not family.nodes_with_id(name)]
        repeated = [name for name in task.depends_on if name.casefold() in ambiguous_ids]
        for names, fault in (
            (repeated, "is the id of several tasks"),
            (missing, "is not in the plan"),
        ):
            if names:
                ambiguities[node] = f"{task.id} depends on {listed(names)}, which {fault}"
                source.warn(task.line, ambiguities[node])
    for node in find_cycles(waits_for):
        ambiguities[node] = f"{tasks[node].id} depends on itself, through other tasks"
        source.warn(tasks[node].line, ambiguities[node])

    for node, ambiguity in ambiguities.items():
        tasks[node] = replace(tasks[node], ambiguity=ambiguity)
    return tasks


def _find_duplicate_ids(
    source: Source, tasks: list[Task], family: TaskTree
) -> tuple[dict[int, str], set[str]]:
    """Warn of each id that several tasks have.

    Returns the reason to stop each such task, by its index, and the ids that no task can depend on.
    A duplicate id whose tasks are all done is still a valid dependency.
    """
    ambiguities: dict[int, str] = {}
    ambiguous_ids = set()
    for name, nodes in family.nodes_by_id.items():
        if len(nodes) < 2:
            continue
        lines = listed([str(tasks[node].line) for node in nodes])
        cause = f"the id {tasks[nodes[0]].id} is used on lines {lines}"
        ambiguities |= dict.fromkeys(nodes, f"{cause}; give each task its own id")
        for node in nodes[1:]:
            source.warn(tasks[node].line, cause)
        if not all(tasks[node].done for node in nodes):
            ambiguous_ids.add(name)
    return ambiguities, ambiguous_ids


def _unknown_dependency_error(
    source: Source, tasks: list[Task], task: Task, name: str
) -> UsageError:
    if line := source.unread_ids.get(name.casefold()):  # in the file, but its box is mistyped
        message = f"{task.id} depends on {name}, but this line is not read as a task"
        hint = "start the line with `- [ ]` or `- [x]`"
        return source.error("unknown-dependency", line, message, hint)
    other_ids = (other.id for other in tasks if other is not task)
    return source.error(
        "unknown-dependency",
        task.line,
        f"{task.id} depends on {name}, which is not in the plan",
        did_you_mean(name, other_ids) or "use task ids from this plan, separated by commas",
    )


def _respell_dependencies(tasks: list[Task]) -> list[Task]:
    """Return a new list, in which each dependency has the letter case of the id that it names."""
    spellings = {task.id.casefold(): task.id for task in tasks}

    def respell(task: Task) -> Task:
        if not task.depends_on:
            return task
        names = (spellings.get(name.casefold(), name) for name in task.depends_on)
        return replace(task, depends_on=tuple(dict.fromkeys(names)))

    return [respell(task) for task in tasks]
