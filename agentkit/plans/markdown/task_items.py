"""Decide which parts of a Markdown file are tasks, and which tasks are subtasks of which."""

import re
from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans import ids
from agentkit.plans.markdown.outline import Item, read_outline
from agentkit.plans.markdown.sections import title_items
from agentkit.plans.source import Source

_CRITERIA_HEADING = lazy_regex(
    r"(?:\b(?:success|acceptance|completion|exit) (?:criteria|metrics)|definition of done"
    r"|\b(?:validation|verification|review|quality|completion|launch) (?:checklist|gates?)"
    r"|constitution (?:check|compliance)|^\W*legend"
    r"|成功(?:基準|标准)|完了条件|验收标准|검증 체크\w*)"
    r"(?: (?:check|checklist|validation|verification))?"
    r"(?:\W+(?:for )?(?:phase |(?:user )?story |US)\d+)?\W*(?:[(（][^()]*[)）]\W*)?$",
    re.I,
)
_VERSION = lazy_regex(r"v\d|V\d+\.\d")
_NOT_A_TASK_ID = lazy_regex(rf"{ids.REQUIREMENT}|CHK-?\d+")


class TaskItem(NamedTuple):
    """An item of the outline that is a task."""

    item: Item
    id: str
    """Empty if the plan gives the task no id."""
    head: str
    """The task's first line, after the box and the id."""
    subtasks: list[Item]
    """The subtasks that are written within the item's lines. Set by `nest`."""
    parent_line: int | None = None
    """The line of the task that this one is a subtask of. Set by `nest`."""
    details: Item | None = None
    """A section elsewhere in the file whose heading has the same id."""


def tasks_with_ids(items: list[Item]) -> list[TaskItem]:
    """Return the items that start with an id, if enough of them do. One `T1` or `A.1` is enough."""
    with_ids = _split_ids(items)
    has_clear_id = any(ids.UNMISTAKABLE.match(task.id) for task in with_ids)
    if has_clear_id or _are_enough(with_ids, items):
        return with_ids
    return []


def tasks_without_ids(items: list[Item]) -> list[TaskItem]:
    """Return each top-level item that has any text, as a task with no id."""
    return [
        TaskItem(item, "", item.head, [])
        for item in items
        if item.parent_line is None and (item.head or item.end > item.line)
    ]


@lru_cache(maxsize=1)
def guess_tasks(source: Source) -> list[TaskItem]:
    """Return the tasks of a file that may also have criteria, steps, and tasks with no box.

    Boxes with ids are preferred, then titles with ids, then a plain checklist.
    """
    outline = read_outline(source)
    work = without_criteria(outline.items)
    headings = _split_ids(title_items(source, outline, "heading"))
    bold = _split_ids(title_items(source, outline, "bold"))
    titles = headings + _distinct_from(headings, bold)

    if boxed := _boxes_with_ids(work, outline.items):
        boxed = _attach_details(boxed, headings)
        return _merge(boxed, _distinct_from(boxed, titles))

    titles = titles or _split_ids(title_items(source, outline, "bullet"))
    checklist = tasks_without_ids(work)
    checklist_items = [task.item for task in checklist if not is_criterion(task.item)]
    outside_titles = ignored_lines(titles, checklist_items)
    # One `## 2.1 Notes` must not make the rest of a checklist ignored.
    if titles and 2 * len(outside_titles) < len(checklist) + len(titles):
        return _in_file_order(titles)
    return checklist


def without_criteria(items: list[Item]) -> list[Item]:
    """Drop the boxes under headings such as "Acceptance criteria", unless there are no others."""
    return [item for item in items if not is_criterion(item)] or items


def nest(tasks: list[TaskItem]) -> list[TaskItem]:
    """Return the tasks with `parent_line` and `subtasks` set.

    An id such as `1.2` names its parent more reliably than indentation does, so it comes first.
    """
    nested: list[TaskItem] = []
    containers: list[TaskItem] = []  # the tasks whose lines contain the current one
    ancestors: list[TaskItem] = []  # the previous task and its parents, outermost first
    for task in tasks:
        while containers and containers[-1].item.end < task.item.line:
            containers.pop()
        parent = _parent_by_id(task, ancestors)
        if containers:
            containers[-1].subtasks.append(task.item)
            parent = parent or containers[-1]
        while ancestors and ancestors[-1] is not parent:
            ancestors.pop()
        placed = task._replace(subtasks=[], parent_line=parent.item.line if parent else None)
        nested.append(placed)
        containers.append(placed)
        ancestors.append(placed)
    return nested


def ignored_lines(tasks: list[TaskItem], items: list[Item]) -> list[int]:
    """Return the lines of the items that are neither one of the tasks nor inside one."""
    inside = _lines_inside(tasks, items)
    return [item.line for item in items if item.line not in inside]


def _split_ids(items: list[Item]) -> list[TaskItem]:
    """Return a task for each item that starts with an id."""
    tasks = []
    for item in items:
        if id_and_rest := ids.split_id(item.head):
            tasks.append(TaskItem(item, *id_and_rest, subtasks=[]))
    return tasks


def _boxes_with_ids(work: list[Item], all_items: list[Item]) -> list[TaskItem]:
    """Return the boxes that are tasks with ids, or none if the plan does not seem to use ids."""
    with_ids = [task for task in _split_ids(work) if not _VERSION.match(task.id)]
    if not _are_enough(with_ids, work):
        return []
    tasks = _without_strays(with_ids)
    if not tasks:
        return []
    return _in_file_order(tasks + _tasks_among_criteria(tasks, all_items))


def _are_enough(with_ids: list[TaskItem], items: list[Item]) -> bool:
    """Whether enough items start with an id to treat the others as not being tasks.

    `S3 uploads` and `T5 fine-tuning` on a checklist are no reason to ignore its other items. The
    ids must outnumber half of the top-level items or, if two share a series, a fifth of them.
    """
    found = {task.id for task in with_ids}
    share_a_series = len({ids.series(task_id) for task_id in found}) < len(found)
    weight = len(with_ids) * (5 if share_a_series else 2)
    top_level = len([item for item in items if item.parent_line is None])
    if weight == top_level:
        return any(map(ids.UNMISTAKABLE.match, found))
    return weight > top_level


def _in_file_order(tasks: list[TaskItem]) -> list[TaskItem]:
    return sorted(tasks, key=lambda task: task.item.line)


def _parent_by_id(task: TaskItem, ancestors: list[TaskItem]) -> TaskItem | None:
    """For a task `1.2`, return the ancestor `1`, provided that the task is under its headings."""
    parent_id = task.id.rpartition(".")[0]
    if not parent_id:
        return None
    for ancestor in reversed(ancestors):
        headings = ancestor.item.headings
        if ancestor.id == parent_id and task.item.headings[: len(headings)] == headings:
            return ancestor
    return None


def is_criterion(item: Item) -> bool:
    return any(heading.level > 1 and _names_criteria(heading.title) for heading in item.headings)


@lru_cache(maxsize=64)
def _names_criteria(title: str) -> bool:
    return bool(_CRITERIA_HEADING.search(title))


def _without_strays(tasks: list[TaskItem]) -> list[TaskItem]:
    """Drop requirements such as `SC-001`, a lone `S3` among `T` ids, and numbered steps."""
    series_sizes = Counter(ids.series(task.id) for task in tasks)
    has_main_series = max(series_sizes.values(), default=0) > 2
    lines = {task.item.line for task in tasks}

    def is_stray(task: TaskItem) -> bool:
        is_alone = series_sizes[ids.series(task.id)] == 1
        if is_alone and has_main_series and not ids.UNMISTAKABLE.match(task.id):
            return True
        is_step = task.id.isdigit() and task.item.parent_line in lines
        return is_step or bool(_NOT_A_TASK_ID.fullmatch(task.id))

    return [task for task in tasks if not is_stray(task)]


def _tasks_among_criteria(tasks: list[TaskItem], items: list[Item]) -> list[TaskItem]:
    """Return the boxes under a heading like "Verification checklist" that continue `tasks`' ids."""
    taken = {task.id for task in tasks}
    known_series = {ids.series(task_id) for task_id in taken}
    return [
        task
        for task in _split_ids([item for item in items if is_criterion(item)])
        if task.id not in taken and ids.series(task.id) in known_series
    ]


def _merge(boxed: list[TaskItem], titles: list[TaskItem]) -> list[TaskItem]:
    """Combine the tasks that have boxes with those that are titles. Boxes in a title are its steps.

    Unless titles outnumber boxes, a title is a task only if its id is in one of the boxes' series
    and it does not start with a bare number.
    """
    if len(titles) <= len(boxed):
        known_series = {ids.series(task.id) for task in boxed}
        titles = [
            task
            for task in titles
            if ids.series(task.id) in known_series and not task.item.head.lstrip("*")[0].isdigit()
        ]
    step_lines = _lines_inside(titles, [task.item for task in boxed])
    return _in_file_order([task for task in boxed if task.item.line not in step_lines] + titles)


def _attach_details(tasks: list[TaskItem], sections: list[TaskItem]) -> list[TaskItem]:
    """Set `details`, for a plan that lists its tasks and describes each under a later heading."""
    lines = [task.item.line for task in tasks]
    details = {
        section.id: section.item for section in sections if not _contains_any(section.item, lines)
    }
    attached = []
    for task in tasks:
        if task.id in details:
            task = task._replace(details=details.pop(task.id))
        attached.append(task)
    return attached


def _contains_any(item: Item, sorted_lines: list[int]) -> bool:
    return bisect_left(sorted_lines, item.line) < bisect_left(sorted_lines, item.end + 1)


def _distinct_from(tasks: list[TaskItem], titles: list[TaskItem]) -> list[TaskItem]:
    """Return the titles that neither repeat the id of one of `tasks` nor contain one."""
    taken = {task.id for task in tasks}
    lines = [task.item.line for task in tasks if not task.id.isdigit()]  # bare numbers are steps
    return [
        title for title in titles if title.id not in taken and not _contains_any(title.item, lines)
    ]


def _lines_inside(tasks: list[TaskItem], items: list[Item]) -> set[int]:
    """Return the lines of the items that start within one of the tasks or its details."""
    spans = [(task.item.line, task.item.end) for task in tasks]
    spans += [(task.details.line, task.details.end) for task in tasks if task.details]
    spans.sort(reverse=True)
    inside = set()
    covered_until = 0
    for item in items:
        while spans and spans[-1][0] <= item.line:
            _, end = spans.pop()
            covered_until = max(covered_until, end)
        if item.line <= covered_until:
            inside.add(item.line)
    return inside
