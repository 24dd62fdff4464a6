"""Task Master's `tasks.json`: one list of tasks with subtasks, or one such list for each tag."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import did_you_mean
from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import listed
from agentkit.plans.plan_files import PlanFiles
from agentkit.plans.slugs import slugify, tracker_slug
from agentkit.plans.source import MAX_DEPTH
from agentkit.plans.trackers import convert, members
from agentkit.plans.trackers.json_object import JsonObject
from agentkit.plans.trackers.json_text import JsonSource
from agentkit.plans.trackers.relations import link_tasks

DEFAULT_TAG = "master"

_TEXT_PARTS = (
    ("description", ""),
    ("details", "Details"),
    ("testStrategy", "Test strategy"),
    ("acceptanceCriteria", "Acceptance criteria"),
    ("subtasks", "Steps"),
)


class _RawTask(NamedTuple):
    """A task or subtask as the file has it."""

    json: JsonObject
    id: str
    """The full id, such as 5.2 for subtask 2 of task 5."""
    parent: str | None


def parse(path: str, data: bytes, tag: str | None) -> Plan:
    source = JsonSource(path, data)
    by_tag = _tasks_by_tag(source)
    chosen = _choose_tag(source, by_tag, tag)
    other_tags = [name for name in by_tag if name != chosen and by_tag[name]]
    if tag is None and other_tags:
        source.warn(
            None, f"using the tag {chosen}; choose another with --tag: {listed(other_tags)}"
        )
    raw_tasks = list(_flatten(source, by_tag[chosen]))
    source.check_task_count(len(raw_tasks))
    if not raw_tasks:
        source.warn(None, f"no tasks under the tag {chosen}")

    ids = {raw.id for raw in raw_tasks}
    namespace = None if chosen == DEFAULT_TAG else chosen
    tasks = []
    for raw in raw_tasks:
        task = _build_task(source, raw, namespace)
        members.validate(source, task.line, raw.json)
        convert.warn_if_unusual(raw.json, task, source.warn_about)
        tasks.append(replace(task, depends_on=_dependencies(raw, ids)))
    file_slug = tracker_slug(path, "tasks", "taskmaster")
    return Plan(
        path=path,
        slug=slugify(f"{file_slug} {namespace or ''}"),
        format="taskmaster",
        tasks=link_tasks(source, tasks, source.warn_about),
        warnings=source.warnings(),
        tag=namespace,
    )


def tick(path: str, data: bytes, task: Task, done: bool, tag: str | None) -> bytes | None:
    source = JsonSource(path, data)
    values = _tasks_by_tag(source).get(tag or task.namespace or DEFAULT_TAG, [])
    matches = []
    for raw in _flatten(source, values):
        if task.numbered or raw.id.casefold() == task.id.casefold():
            current = _build_task(source, raw, task.namespace)
            if not task.numbered or current.text == task.text:
                matches.append((current, raw.json))
    if not matches:
        return None
    # If the id is used twice, prefer the task with the same text, then the one on the same line.
    current, json = min(
        matches, key=lambda match: (match[0].text != task.text, match[0].line != task.line)
    )
    if current.done == done:
        return data
    return source.replace_value(json, members.status_key(json), "done" if done else "pending")


def current_tag(files: PlanFiles, path: str, env: Mapping[str, str]) -> str | None:
    """Return the tag that Task Master's own commands use, or None for the default tag."""
    folder = PurePosixPath(path).parent.parent
    state, config = (_read_object(files, str(folder / n)) for n in ("state.json", "config.json"))
    configured = (section.one_line("defaultTag") for section in config.objects("global"))
    tag = env.get("TASKMASTER_TAG") or state.one_line("currentTag") or next(configured, "")
    return None if tag in ("", DEFAULT_TAG) else tag


def _read_object(files: PlanFiles, path: str) -> JsonObject:
    content = files.read(path)
    value = JsonSource(path, content).parse() if content else None
    return value if isinstance(value, JsonObject) else JsonObject()


def _tasks_by_tag(source: JsonSource) -> dict[str, list[object]]:
    """Return each tag's list of tasks. A file without tags has only the default tag."""
    top = source.parse()
    if isinstance(top, list):
        top = JsonObject(tasks=top)
    by_tag = {}
    if isinstance(top, JsonObject):
        for tag, content in [(DEFAULT_TAG, top), *top.items()]:
            if isinstance(content, JsonObject) and isinstance(content.get("tasks"), list):
                without_surrogates = tag.encode(errors="replace").decode()
                by_tag[without_surrogates] = content.as_list("tasks")
    values = [value for tasks in by_tag.values() for value in tasks]
    if not by_tag or (values and not any(map(_looks_like_task, values))):
        raise source.unknown_format_error(
            'a JSON plan must be Task Master\'s, {"tasks": [{"id": 1, "title": ...}]}, or '
            'Ralph\'s, {"userStories": [{"id": "US-001", "title": ..., "passes": false}]}'
        )
    return by_tag


def _looks_like_task(value: object) -> bool:
    if not isinstance(value, JsonObject):
        return False
    return bool(value.spelling("title") or (value.spelling("id") and value.spelling("status")))


def _choose_tag(source: JsonSource, by_tag: dict[str, list[object]], wanted: str | None) -> str:
    """Return the wanted tag, or else the default tag, or else the only tag that has tasks."""
    hint = f"choose one with --tag: {listed(list(by_tag), most=20)}"
    if wanted is not None:
        if wanted in by_tag:
            return wanted
        hint = did_you_mean(wanted, by_tag) or hint
        raise source.error("unknown-tag", None, f"there is no tag {wanted}", hint)
    with_tasks = [tag for tag, tasks in by_tag.items() if tasks]
    candidates = with_tasks or list(by_tag)
    if DEFAULT_TAG in candidates:
        return DEFAULT_TAG
    if len(with_tasks) > 1:
        message = f"several tags have tasks, but the default tag, {DEFAULT_TAG}, has none"
        raise source.error("several-tags", None, message, hint)
    return candidates[0]


def _flatten(
    source: JsonSource, values: list[object], parent: str | None = None, depth: int = 1
) -> Iterator[_RawTask]:
    """Yield each task in `values`, followed by its subtasks."""
    source.check_task_count(len(values))
    for position, value in enumerate(values, 1):
        if not isinstance(value, JsonObject):
            is_step = parent is not None and isinstance(value, str)
            if not is_step:
                among = f"the subtasks of {parent}" if parent else "the tasks"
                source.warn(None, f"entry {position} of {among} is not an object, and is ignored")
            continue
        if depth > MAX_DEPTH:
            raise source.depth_error(source.line_at(value.start))
        task_id = value.one_line("id") or str(position)
        if parent and not task_id.startswith(f"{parent}."):
            task_id = f"{parent}.{task_id}"
        yield _RawTask(value, task_id, parent)
        yield from _flatten(source, value.as_list("subtasks"), task_id, depth + 1)


def _build_task(source: JsonSource, raw: _RawTask, namespace: str | None) -> Task:
    # A subtask that is a plain string has no status, so it becomes a step in its parent's text.
    json = JsonObject(raw.json, subtasks=raw.json.strings("subtasks"))
    task = convert.to_task(json, raw.id, source.line_at(raw.json.start), _TEXT_PARTS)
    return replace(
        task,
        parent=raw.parent,
        own_order=True,
        numbered=not json.one_line("id"),
        namespace=namespace,
    )


def _dependencies(raw: _RawTask, ids: set[str]) -> tuple[str, ...]:
    """Return the full ids that a task depends on.

    In a subtask, a bare number means a sibling or, if there is no such sibling, a top-level task.
    """
    stated: list[str] = []
    for key in members.dependency_keys(raw.json):
        stated += [link.one_line("id") for link in raw.json.objects(key)]
        for text in raw.json.strings(key):
            stated += text.split(",")
    full_ids = []
    for name in map(str.strip, stated):
        if not name:
            continue
        if raw.parent and "." not in name:
            sibling = f"{raw.parent}.{name}"
            if name not in ids or (sibling in ids and sibling != raw.id):
                name = sibling
        full_ids.append(name)
    return tuple(full_ids)
