"""Build tasks from a Markdown plan, and tick them. Each dialect overrides only what differs."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.paused_gc import gc_paused
from agentkit.core.plan.task import Task
from agentkit.core.units import counted, listed
from agentkit.plans import conflicts
from agentkit.plans.citations import paths_in, requirements_in
from agentkit.plans.formats import Format
from agentkit.plans.links import link_leniently
from agentkit.plans.markdown import lookalikes
from agentkit.plans.markdown.asides import TAGS, aside_of
from agentkit.plans.markdown.field_values import (
    apply_field,
    examine_misspelt_keys_in_title,
    warn_of_misspelt_tests_field,
)
from agentkit.plans.markdown.fields import fields_after_dash
from agentkit.plans.markdown.outline import Item, read_outline, with_ticks
from agentkit.plans.markdown.phases import Phases
from agentkit.plans.markdown.prose import ProseDependencies
from agentkit.plans.markdown.task_items import TaskItem, guess_tasks, ignored_lines, nest
from agentkit.plans.markdown.text_fields import Origin, fields_in_text
from agentkit.plans.markdown.waves import apply_waves
from agentkit.plans.source import Source

_TAGS = re.compile(TAGS)
_PARALLEL_MARK = re.compile(r"(?:^|(?<=[\s\]]))(?:\[[Pp]\]|\(P\))[.:]?(?:\s+|$|(?=\[))")
_LEADING_DASH = re.compile(rf"^({TAGS})(?:[—–:-]|--)\s+")
_WORD = re.compile(r"\w+")
_FENCE = re.compile(r"\s*(?:[-*+] +)?(`{3,}+(?!.*`)|~{3,})")


class _Draft(NamedTuple):
    """A task with just enough set to recognise it: its id, text and position."""

    task: Task
    task_item: TaskItem
    fields: str
    """The fields after the dash, not parsed yet."""


class MarkdownReader:
    """The base class of the Markdown dialects.

    It reads ids, boxes, phases, subtasks, fields, and the dependencies and paths in a task's text.
    A dialect may override any method above `read`, and `read` and `tick` if it has no boxes.
    """

    def __init__(self, plan_format: Format) -> None:
        self.format = plan_format

    def resembles(self, source: Source) -> bool:
        """Whether a file that is in no format's usual place is written in this dialect."""
        return False

    def task_items(self, source: Source) -> list[TaskItem]:
        """Return the parts of the file that are tasks."""
        return guess_tasks(source)

    def split_fields(self, lead: list[str]) -> tuple[list[str], str]:
        """Split the lines of a task's first paragraph into its text and its fields."""
        return lead, ""

    def text_with_fields(self, text: str) -> str:
        """Return the part of a task's text that may hold fields and dependencies."""
        return text

    def origin(self, source: Source) -> Origin:
        return "tool" if self.format.is_usual_place(source.path) else "unknown"

    def tolerates_invalid_fields(self, origin: Origin) -> bool:
        """Whether an invalid field only stops its task, instead of making the plan invalid."""
        return origin == "tool"

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        """Validate the tasks' ids and dependencies."""
        return link_leniently(source, tasks)

    def boxes_to_tick(self, source: Source, task_item: TaskItem) -> list[Item]:
        return [task_item.item] if task_item.item.has_box else []

    @gc_paused()
    def read(self, source: Source) -> list[Task]:
        fences = [range(fence.start, fence.end) for fence in read_outline(source).fences]
        conflicts.refuse_markers(source, fences)
        task_items = nest(self.task_items(source))
        source.check_task_count(len(task_items))
        phases, origin = Phases(), self.origin(source)
        if origin == "unknown":
            lookalikes.refuse(source, task_items)
        parent_lines = {task_item.parent_line for task_item in task_items}
        by_line: dict[int | None, Task] = {}
        for task, task_item, fields in self._drafts(source, task_items):
            if not task.text:
                source.warn(task.line, f"task {task.id} has no text")
            parent = by_line.get(task_item.parent_line)
            phase, phase_rank = phases.assign(task.id, task_item.item.headings)
            is_open_in_done_parent = parent is not None and parent.done and not task.done
            aside = aside_of(task_item.item, task.title, _without_fences(task.text))
            task = replace(
                task,
                phase=phase,
                phase_rank=phase_rank,
                parent=parent.id if parent else None,
                group=task.line in parent_lines,
                optional=bool(aside) or is_open_in_done_parent,
                aside=aside,
            )
            by_line[task.line] = self._try_fields(source, task, fields, origin)
        _warn_of_ignored_items(source, task_items)
        tasks = _apply_prose(source, list(by_line.values()), self.text_with_fields)
        return self.link(source, apply_waves(source, tasks))

    @gc_paused()
    def tick(
        self, source: Source, task_items: list[TaskItem], task: Task, done: bool
    ) -> bytes | None:
        """Return the file with the task's box changed, or None if the task or its box is missing.

        `task_items` may come from a text that differs from `source` in which boxes are ticked.
        """
        task_item = self._find_item(source, task_items, task)
        boxes = self.boxes_to_tick(source, task_item) if task_item else []
        return source.encode(with_ticks(source, boxes, done)) if boxes else None

    def _find_item(self, source: Source, task_items: list[TaskItem], task: Task) -> TaskItem | None:
        """Find a task in a plan that may have been edited since the task was read."""
        if task.numbered:
            key, words = task.key, _WORD.findall(task.text.partition("\n")[0])
            alike = [other for other in task_items if all(word in other.head for word in words)]
            found = [draft for draft in self._drafts(source, alike) if draft.task.key == key]
            if not found:  # the title may be below the box
                found = [d for d in self._drafts(source, task_items) if d.task.key == key]
        else:
            wanted = task.id.casefold()
            same_id = [other for other in task_items if other.id.casefold() == wanted]
            found = list(self._drafts(source, same_id))
        if len(found) > 1:  # the id repeats, so only the text can tell which task is meant
            found = [draft for draft in found if draft.task.text == task.text]
        if not found:
            return None
        best = min(found, key=lambda draft: draft.task.repeat != task.repeat)
        return best.task_item

    def _try_fields(self, source: Source, task: Task, fields: str, origin: Origin) -> Task:
        """Apply the task's fields. Where an invalid one is tolerated, stop the task and warn."""
        try:
            return _apply_fields(source, task, fields, origin, self.text_with_fields(task.text))
        except UsageError as error:
            if not (task.done or self.tolerates_invalid_fields(origin)):
                raise
            cause = error.message.removeprefix(source.path).partition(": ")[2]
            if error.hint:
                cause += f"; {error.hint}"
            source.warn(task.line, cause)
            return replace(task, ambiguity=cause)

    def _drafts(self, source: Source, task_items: list[TaskItem]) -> Iterator[_Draft]:
        seen: Counter[str] = Counter()
        for number, task_item in enumerate(task_items, 1):
            item = task_item.item
            lead = [task_item.head, *source.lines[item.line : item.lead_end]]
            lead, fields = self.split_fields(lead)
            title, parallel = _split_parallel_mark(lead[0])
            text = _join_text(title, [*lead[1:], *_body(source, task_item)])
            name = task_item.id.casefold() or text
            task = Task(
                id=task_item.id or str(number),
                text=text,
                done=item.done,
                line=item.line,
                numbered=not task_item.id,
                repeat=seen[name],
                parallel=parallel,
            )
            seen[name] += 1
            yield _Draft(task, task_item, fields)


def _apply_fields(source: Source, task: Task, fields: str, origin: Origin, text: str) -> Task:
    """Apply the fields in the task's text, and then `fields`, which followed its dash."""
    if origin == "native":
        examine_misspelt_keys_in_title(source, task, fields)
    lines = text.split("\n")
    in_text = fields_in_text(source, task, lines, _indexes_outside_fences(lines), origin)
    for field in [*in_text, *fields_after_dash(source, task, fields)]:
        task = apply_field(source, task, field)
    warn_of_misspelt_tests_field(source, task, f"{_without_fences(task.text)}\n{fields}")
    if origin == "native" and task.files:  # other formats have their own mark for parallel tasks
        return replace(task, parallel=True)
    return task


def _warn_of_ignored_items(source: Source, task_items: list[TaskItem]) -> None:
    if lines := ignored_lines(task_items, read_outline(source).items):
        has_ids = task_items and task_items[0].id
        kind = "with no task id" if has_ids else "with no text or under a criteria heading"
        numbers = listed([str(line) for line in lines])
        source.warn(lines[0], f"ignored {counted(len(lines), 'item')} {kind}: line {numbers}")
    if not task_items:
        source.warn(None, "no tasks: a task is a line such as `- [ ] T1 Add the parser`")


def _apply_prose(
    source: Source, tasks: list[Task], text_with_fields: Callable[[str], str]
) -> list[Task]:
    """Add the dependencies, paths and requirements that each task's text mentions.

    A `files` or `acceptance` field is more exact than the text, so it takes precedence.
    """
    prose = ProseDependencies(source, tasks)
    updated = []
    for node, task in enumerate(tasks):
        text = _without_fences(task.text)
        depends_on = task.depends_on
        if not task.numbered:
            depends_on += tuple(prose.find(node, text_with_fields(text)))
        updated.append(
            replace(
                task,
                depends_on=depends_on,
                mentions=() if task.files else paths_in(text),
                acceptance=task.acceptance or requirements_in(text),
            )
        )
    return updated


def _without_fences(text: str) -> str:
    if "```" not in text and "~~~" not in text:
        return text
    lines = text.split("\n")
    return "\n".join(lines[index] for index in _indexes_outside_fences(lines))


def _indexes_outside_fences(lines: list[str]) -> Iterator[int]:
    open_fence = ""
    for index, line in enumerate(lines):
        if open_fence:
            if line.lstrip().startswith(open_fence):
                open_fence = ""
        elif opening := _FENCE.match(line):
            open_fence = opening[1]
        else:
            yield index


def _body(source: Source, task_item: TaskItem) -> list[str]:
    """Return the lines below a task's first paragraph, without its subtasks, plus its details."""
    lines = []
    start = task_item.item.lead_end
    for subtask in task_item.subtasks:
        lines += source.lines[start : subtask.line - 1]
        start = subtask.end
    lines += source.lines[start : task_item.item.end]
    if task_item.details:
        lines += source.lines[task_item.details.line : task_item.details.end]
    return lines


def _join_text(title: str, body: list[str]) -> str:
    """Join a title and its dedented body, without trailing blank lines and rules."""
    body = [line.rstrip() for line in body]
    while body and body[-1] in ("", "---"):
        body.pop()
    if not body:
        return title.strip()
    return (title + "\n" + textwrap.dedent("\n".join(body))).strip()


def _split_parallel_mark(head: str) -> tuple[str, bool]:
    """Return a task's title without its `[P]` and leading dash, and whether it had a `[P]`.

    `[P]` counts among the tags that start the line, and at the line's end. Elsewhere it is text.
    """
    title = head.strip()
    is_parallel = False
    mark = _PARALLEL_MARK.search(title)
    if mark and (_TAGS.fullmatch(title, 0, mark.start()) or mark.end() == len(title)):
        title = title[: mark.start()] + title[mark.end() :]
        is_parallel = True
    return _LEADING_DASH.sub(r"\1", title).rstrip(), is_parallel
