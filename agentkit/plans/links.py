"""Check that a plan's ids and dependencies fit together."""

from msgspec.structs import replace

from agentkit.core.errors import did_you_mean
from agentkit.core.plan.edges import dependencies_first, knots
from agentkit.core.plan.family import Family
from agentkit.core.plan.task import Task
from agentkit.core.units import listed
from agentkit.plans.source import Source


def linked(source: Source, tasks: list[Task]) -> list[Task]:
    """The tasks, with each dependency spelt as its target is. Refuses any loose end."""
    by_id: dict[str, Task] = {}
    for task in tasks:
        first = by_id.setdefault(task.id.casefold(), task)
        if first is not task:
            message = f"the id {task.id} is already used on line {first.line}"
            raise source.error("duplicate-id", task.line, message, "give each task its own id")
    for task in tasks:
        for name in task.depends_on:
            if name.casefold() not in by_id:
                _refuse_unread_line(source, task, name)
                others = (other.id for other in tasks if other is not task)
                raise source.error(
                    "unknown-dependency",
                    task.line,
                    f"{task.id} depends on {name}, which is not in the plan",
                    did_you_mean(name, others) or "list ids of this plan, with commas between them",
                )
    tasks = _spelt_alike(tasks)
    dependencies_first(tasks, source.path)
    return tasks


def loosely_linked(source: Source, tasks: list[Task]) -> list[Task]:
    """As `linked`, but a loose end is a warning, and stops only the tasks that it touches."""
    tasks = _spelt_alike(tasks)
    family = Family(tasks)
    causes: dict[int, str] = {}
    unsure = set()
    for name, nodes in family.bearers.items():
        if nodes[1:]:
            lines = listed([str(tasks[node].line) for node in nodes])
            cause = f"the id {tasks[nodes[0]].id} is used on lines {lines}"
            causes |= dict.fromkeys(nodes, f"{cause}; give it an id of its own")
            for node in nodes[1:]:
                source.warn(tasks[node].line, cause)
            if not all(tasks[node].done for node in nodes):
                unsure.add(name)

    before = {}
    for node, task in enumerate(tasks):
        if not task.depends_on:
            continue
        targets = (nodes[0] for nodes in map(family.named, task.depends_on) if nodes)
        before[node] = [other for other in targets if not family.in_line(node, other)]
        missing = [name for name in task.depends_on if not family.named(name)]
        repeated = [name for name in task.depends_on if name.casefold() in unsure]
        for names, fault in ((repeated, "several tasks have"), (missing, "is not in the plan")):
            if names:
                causes[node] = f"{task.id} depends on {listed(names)}, which {fault}"
                source.warn(task.line, causes[node])
    for node in knots({node: others for node, others in before.items() if not tasks[node].done}):
        causes[node] = f"{tasks[node].id} depends on itself, through other tasks"
        source.warn(tasks[node].line, causes[node])
    return [replace(t, ambiguity=causes[n]) if n in causes else t for n, t in enumerate(tasks)]


def _refuse_unread_line(source: Source, task: Task, name: str) -> None:
    """Name the real cause if a dependency is in the file, but has no box that can be read."""
    line = source.unread_ids.get(name.casefold())
    if line:
        message = f"{name} is not read as a task, and {task.id} depends on it"
        hint = "start its line with `- [ ]` or `- [x]`"
        raise source.error("unknown-dependency", line, message, hint)


def _spelt_alike(tasks: list[Task]) -> list[Task]:
    spellings = {task.id.casefold(): task.id for task in tasks}

    def respelt(task: Task) -> Task:
        names = (spellings.get(name.casefold(), name) for name in task.depends_on)
        return replace(task, depends_on=tuple(dict.fromkeys(names)))

    return [respelt(task) if task.depends_on else task for task in tasks]
