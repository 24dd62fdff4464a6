"""Cursor's plans: the tasks are the `todos` of the front matter, and the body is their context.

Older versions of Cursor wrote the to-dos as boxes under a last heading instead.
"""

import re

from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.plans.markdown.outline import read_outline
from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.markdown.task_items import TaskItem, tasks_without_ids
from agentkit.plans.source import Source
from agentkit.plans.trackers import convert, members
from agentkit.plans.trackers.json_object import LINE_END, JsonObject
from agentkit.plans.trackers.relations import link_tasks
from agentkit.plans.trackers.yaml_fields import Value, front_matter

_HAS_TODOS = re.compile(r"[\r\n]todos:")


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        if source.path.endswith(".plan.md") and self.task_items(source):
            return True
        return _has_todos(source)

    def task_items(self, source: Source) -> list[TaskItem]:
        if _has_todos(source):
            return []
        boxes = (item for item in read_outline(source).items if item.headings)
        return tasks_without_ids([box for box in boxes if box.headings[-1].title == "To-dos"])

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        header = "\n".join(source.lines[: (tasks[0].line or 1) - 1]).strip()
        return [replace(task, lineage=(header,), needs_earlier=True) for task in tasks]

    def read(self, source: Source) -> list[Task]:
        if not _has_todos(source):
            return super().read(source)
        fields, body = front_matter(source)
        todos = fields.get("todos").items()
        if not todos:
            raise source.not_a_plan_error(None, "it is a Cursor plan with no to-dos")
        source.check_task_count(len(todos))
        header = "\n\n".join(filter(None, (fields.prose("name"), fields.prose("overview"), body)))
        tasks = []
        for number, todo in enumerate(todos, 1):
            line, json = source.line_at(todo.start), _as_json(todo)
            members.validate(source, line, json)
            task = replace(_build_task(json, number, line), lineage=(header,) if header else ())
            convert.warn_if_unusual(json, task, source.warn_about)
            tasks.append(task)
        if not any(task.depends_on for task in tasks):  # then only their order says what they need
            tasks = [replace(task, needs_earlier=True) for task in tasks]
        return list(link_tasks(source, tasks, source.warn_about))

    def tick(
        self, source: Source, task_items: list[TaskItem], task: Task, done: bool
    ) -> bytes | None:
        if task_items:
            return super().tick(source, task_items, task, done)
        for number, todo in enumerate(front_matter(source)[0].get("todos").items(), 1):
            current = _build_task(_as_json(todo), number, None)
            if current.key != task.key:
                continue
            if current.done == done:
                return source.encode(source.text)
            text = _with_status(source.text, todo, "completed" if done else "pending")
            return source.encode(text) if text else None
        return None


def _has_todos(source: Source) -> bool:
    return bool(_HAS_TODOS.search(source.text)) and "todos" in front_matter(source)[0]


def _as_json(todo: Value) -> JsonObject:
    if todo.text():
        return JsonObject(content=todo.text())
    return JsonObject(
        {key: value.text() or value.texts() or None for key, value in todo.members().items()}
    )


def _build_task(json: JsonObject, number: int, line: int | None) -> Task:
    task_id = json.one_line("id")
    task = convert.to_task(json, task_id or str(number), line, [("content", "")])
    names = [name for key in members.dependency_keys(json) for name in json.strings(key)]
    return replace(task, numbered=not task_id, depends_on=tuple(names), own_order=bool(names))


def _with_status(text: str, todo: Value, status: str) -> str | None:
    """Return the file's text with a to-do's status set. A missing status is added after its id."""
    keys = todo.members()
    if "status" in keys:
        return keys["status"].replaced_in(text, status)
    if "id" not in keys or text[todo.start] == "{":
        return None
    line_end = LINE_END.search(text, keys["id"].end)
    assert line_end is not None  # the front matter's last line is still to come
    indent = " " * (todo.start - max(text.rfind(end, 0, todo.start) for end in "\r\n") - 1)
    return f"{text[: line_end.end()]}{indent}status: {status}{line_end[0]}{text[line_end.end() :]}"
