"""Superpowers' and ralphex's plans: `### Task 1: title`, over steps that are not tasks.

The tasks run in turn, and each builds on those before it. The header above them binds them all.
"""

import posixpath
import re

from msgspec.structs import replace

from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.plan.task import Task
from agentkit.plans import ids
from agentkit.plans.citations import paths_in
from agentkit.plans.markdown.outline import Item, read_outline
from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.markdown.sections import title_items
from agentkit.plans.markdown.task_items import TaskItem
from agentkit.plans.markdown.text_fields import Origin
from agentkit.plans.source import Source

_TASK_HEADING = lazy_regex(r"^#{1,6}\W{1,12}task\s", re.I | re.M)
_LABELLED = lazy_regex(r"Task [^\s:]{1,12}:")
_STEP = lazy_regex(r"^(?:[-*] \[.\] )?\*\*Step \d", re.M)
_FIRST_STEP = lazy_regex(r"^(?:[-*] \[.\] |\*\*Step \d)", re.M)
_FIELD_OR_FENCE = lazy_regex(r"^(?:[-*] (?:check|depends-on|tests):|\s*(?:```|~~~)).*", re.M)
_SKILL = lazy_regex(r"superpowers:(?:executing-plans|subagent)")
_HOW_TO_RUN = lazy_regex(r"^>.*(?:superpowers:|REQUIRED SUB-SKILL).*\n?(?:>.*\n?)*", re.M)
"""This note tells an agent to run the whole plan, which a worker must not do."""
_DESIGN = lazy_regex(r"(?:^|/)specs?/.*\.md$|[-_](?:design|spec)\.md$")
_FILES_LIST = lazy_regex(r"^\*\*Files:?\*\*:?\n\n?((?:[ \t]*[-*] .*\n?)+)", re.M)
_CHANGED_FILE = lazy_regex(r"[-*] \W*(?!Read|Reference|See|Check|Verify|Run)\w[\w /]*\W*: *(`.*)")


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        text = "\n".join(source.lines)
        if not _TASK_HEADING.search(text):
            return False
        box_ids = (ids.split_id(item.head) for item in read_outline(source).items)
        if any(found and ids.UNMISTAKABLE.match(found[0]) for found in box_ids):
            return False  # those boxes are the tasks
        is_marked = _SKILL.search(text) or _STEP.search(text)
        return bool(
            (is_marked or self.format.is_usual_place(source.path)) and self.task_items(source)
        )

    def task_items(self, source: Source) -> list[TaskItem]:
        tasks = []
        for item in title_items(source, read_outline(source), "heading"):
            id_and_rest = ids.split_id(item.head)
            if id_and_rest and ids.SAYS_TASK.match(item.head):
                tasks.append(TaskItem(item, *id_and_rest, subtasks=[]))
        starts = [task.item.line for task in tasks[1:]] + [len(source.lines) + 1]
        return [_with_all_steps(source, task, starts[index]) for index, task in enumerate(tasks)]

    def text_with_fields(self, text: str) -> str:
        """Leave out the Files list and the steps, except a bullet such as `- check: make`."""
        text = _FILES_LIST.sub("", text)
        first_step = _FIRST_STEP.search(text)
        if first_step is None:
            return text
        lead, steps = text[: first_step.start()], text[first_step.start() :]
        return lead + "\n".join(_FIELD_OR_FENCE.findall(steps))

    def origin(self, source: Source) -> Origin:
        return "tool"

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        _warn_of_unread_headings(source, {task.line for task in tasks})
        first_line = tasks[0].line or 1
        header = _HOW_TO_RUN.sub("", "\n".join(source.lines[: first_line - 1])).strip("\n -")
        cited = filter(_DESIGN.search, paths_in(header))
        designs = tuple(dict.fromkeys(_from_root(source, path) for path in cited))
        tasks = [
            replace(
                task,
                needs_earlier=True,
                lineage=(header,) if header else (),
                context=designs,
                files=task.files or _listed_files(task.text),
                has_estimated_files=not task.files,
            )
            for task in tasks
        ]
        return super().link(source, tasks)

    def boxes_to_tick(self, source: Source, task_item: TaskItem) -> list[Item]:
        """Return the task's steps, without those of its subtasks."""

        def is_within(box: Item, section: Item) -> bool:
            return section.line <= box.line <= section.end

        steps = [
            box
            for box in read_outline(source).items
            if is_within(box, task_item.item)
            and not any(is_within(box, subtask) for subtask in task_item.subtasks)
        ]
        return super().boxes_to_tick(source, task_item) + steps


def _warn_of_unread_headings(source: Source, task_lines: set[int | None]) -> None:
    for title in read_outline(source).titles:
        if (
            title.kind == "heading"
            and _LABELLED.search(title.text)
            and title.line not in task_lines
        ):
            message = "this heading is not read as a task; give it an id, as in `### Task 3:`"
            source.warn(title.line, message)


def _from_root(source: Source, path: str) -> str:
    """A link's target starts at the plan's folder, and a path in the text at the root."""
    if path.startswith("../"):
        return posixpath.normpath(posixpath.join(posixpath.dirname(source.path), path))
    return path


def _with_all_steps(source: Source, task: TaskItem, next_start: int) -> TaskItem:
    """Extend a task to the next one, if a heading in a file that it quotes has cut off steps."""
    if any(map(_STEP.match, source.lines[task.item.end : next_start - 1])):
        return task._replace(item=task.item._replace(end=next_start - 1))
    return task


def _listed_files(text: str) -> tuple[str, ...]:
    """Return the paths in a Files list, whose lines are like ``- Modify: `src/a.py:12-30` ``."""
    files_list = _FILES_LIST.search(text)
    lines = _CHANGED_FILE.findall(files_list[1]) if files_list else []
    listed = paths_in("\n".join(re.sub(r" [(—–-].*", "", line) for line in lines))
    return tuple(path for path in listed if not path.startswith("../"))
