"""Task Master's `tasks.json`: one graph of tasks and subtasks, or one for each tag."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import did_you_mean
from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import listed
from agentkit.plans.source import MAX_DEPTH
from agentkit.plans.trackers import members, tracker
from agentkit.plans.trackers.json_text import JsonSource, Record
from agentkit.plans.trackers.relations import related

DEFAULT_TAG = "master"

_PARTS = (
    ("description", ""),
    ("details", "Details"),
    ("testStrategy", "Test strategy"),
    ("acceptanceCriteria", "Acceptance criteria"),
)


class _Entry(NamedTuple):
    record: Record
    id: str
    """Its full address, such as 5.2."""
    parent: str | None


def parse(path: str, data: bytes, tag: str | None) -> Plan:
    source = JsonSource(path, data)
    graphs = _graphs(source)
    chosen = _chosen(source, graphs, tag)
    if tag is None and (others := [name for name in graphs if name != chosen and graphs[name]]):
        source.warn(None, f"this is the tag {chosen}; --tag chooses another: {listed(others)}")
    entries = list(_entries(source, graphs[chosen]))
    source.check_count(len(entries))
    if not entries:
        source.warn(None, f"no tasks under the tag {chosen}")

    def warn(task: Task, message: str) -> None:
        source.warn(task.line, message)

    ids = {entry.id for entry in entries}
    namespace = None if chosen == DEFAULT_TAG else chosen
    tasks = []
    for entry in entries:
        task = _task(source, entry, namespace)
        members.require_clear(source, task.line, entry.record)
        tracker.warn_of_oddities(entry.record, task, warn)
        tasks.append(replace(task, depends_on=_dependencies(entry, ids)))
    slug = tracker.slug_of(path, "tasks", "taskmaster")
    return Plan(
        path=path,
        slug=re.sub(r"\W+", "-", f"{slug} {namespace or ''}".lower()).strip("-"),
        format="taskmaster",
        tasks=related(source, tasks, warn),
        warnings=source.warnings(),
        tag=namespace,
    )


def tick(path: str, data: bytes, task: Task, done: bool, tag: str | None) -> bytes | None:
    source = JsonSource(path, data)
    graph = _graphs(source).get(tag or task.namespace or DEFAULT_TAG, [])
    found = [
        (entry.record, _task(source, entry, task.namespace))
        for entry in _entries(source, graph)
        if task.numbered or entry.id.casefold() == task.id.casefold()
    ]
    found = [pair for pair in found if not task.numbered or pair[1].text == task.text]
    if not found:
        return None
    record, current = min(  # an id may be used twice
        found, key=lambda pair: (pair[1].text != task.text, pair[1].line != task.line)
    )
    if current.done == done:
        return data
    return source.with_member(record, members.status_key(record), "done" if done else "pending")


def _graphs(source: JsonSource) -> dict[str, list[object]]:
    """Each tag's tasks. The layout from before tags is the default tag."""
    top = source.value()
    top = Record(tasks=top) if isinstance(top, list) else top
    holders = [(DEFAULT_TAG, top), *top.items()] if isinstance(top, Record) else []
    graphs = {
        name.encode(errors="replace").decode(): holder.entries("tasks")
        for name, holder in holders
        if isinstance(holder, Record) and isinstance(holder.get("tasks"), list)
    }
    tasks = [task for graph in graphs.values() for task in graph]
    if not graphs or (tasks and not any(map(_looks_like_a_task, tasks))):
        hint = 'a plan in JSON is Task Master\'s: {"tasks": [{"id": 1, "title": ...}]}'
        raise source.error("unknown-plan-format", None, "not a plan in any known format", hint)
    return graphs


def _looks_like_a_task(value: object) -> bool:
    if not isinstance(value, Record):
        return False
    return bool(value.spelling("title") or (value.spelling("id") and value.spelling("status")))


def _chosen(source: JsonSource, graphs: dict[str, list[object]], tag: str | None) -> str:
    hint = f"choose one with --tag: {listed(list(graphs), most=20)}"
    if tag is not None:
        if tag in graphs:
            return tag
        hint = did_you_mean(tag, graphs) or hint
        raise source.error("unknown-tag", None, f"there is no tag {tag}", hint)
    filled = [name for name, graph in graphs.items() if graph]
    if DEFAULT_TAG in filled or (not filled and DEFAULT_TAG in graphs):
        return DEFAULT_TAG
    if len(filled) > 1:
        message = f"several tags have tasks, and {DEFAULT_TAG} has none"
        raise source.error("several-tags", None, message, hint)
    return next(iter(filled or graphs))


def _entries(
    source: JsonSource, values: list[object], parent: str | None = None, depth: int = 1
) -> Iterator[_Entry]:
    source.check_count(len(values))
    for position, record in enumerate(values, 1):
        if not isinstance(record, Record):
            if parent is None or not isinstance(record, str):
                among = f"the subtasks of {parent}" if parent else "the tasks"
                source.warn(None, f"entry {position} of {among} is not an object, and is ignored")
            continue
        if depth > MAX_DEPTH:
            excess = f"is nested deeper than the limit of {MAX_DEPTH}"
            raise source.past_limit(source.line_at(record.start), excess)
        name = record.name("id") or str(position)
        if parent and not name.startswith(f"{parent}."):
            name = f"{parent}.{name}"
        yield _Entry(record, name, parent)
        yield from _entries(source, record.entries("subtasks"), name, depth + 1)


def _task(source: JsonSource, entry: _Entry, namespace: str | None) -> Task:
    steps = entry.record.names("subtasks")  # as mere strings they have no status of their own
    record = Record(entry.record, subtasks=steps)
    line = source.line_at(entry.record.start)
    task = tracker.drafted(record, entry.id, line, (*_PARTS, ("subtasks", "Steps")))
    return replace(
        task,
        parent=entry.parent,
        own_order=True,
        numbered=not record.name("id"),
        namespace=namespace,
    )


def _dependencies(entry: _Entry, ids: set[str]) -> tuple[str, ...]:
    """In a subtask a bare number is a sibling or, where there is no such sibling, a task."""
    stated: list[str] = []
    for key in members.dependency_keys(entry.record):
        stated += [
            link.name("id") for link in entry.record.entries(key) if isinstance(link, Record)
        ]
        stated += [name for text in entry.record.names(key) for name in text.split(",")]
    names = []
    for name in filter(None, map(str.strip, stated)):
        if entry.parent and "." not in name:
            sibling = f"{entry.parent}.{name}"
            if name not in ids or (sibling in ids and sibling != entry.id):
                name = sibling
        names.append(name)
    return tuple(names)
