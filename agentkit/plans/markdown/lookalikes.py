"""Refuse a document that only looks like a plan, such as a specification with numbered sections."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans import ids
from agentkit.plans.markdown.outline import Item
from agentkit.plans.markdown.task_items import TaskItem, is_criterion
from agentkit.plans.source import Source

_WORK_HEADING = lazy_regex(
    r"\W*(?:[\d.]+\s*)?(?:(?:phase|stage|step|sprint|milestone|wave|week|day|epic|fase|iteration)\b"
    r"|tasks\b|阶段|階段|フェーズ|단계|第.{1,3}阶段)"
    r"|.*(?:\b(?:tasks|task (?:list|breakdown)|to-?dos?|steps)|任务|タスク)\W*$",
    re.I,
)
_TASK_LIST_NAME = lazy_regex(r"\b(?:tasks|to-?dos?)\.\w+$", re.I)
_SPECIFICATION = r"(?:PRD|RFC|ADR|SRS|spec|specification|(?:requirements|design) doc(?:ument)?)"
_SUBTITLE = r"(?:\s*[:—–(]| - |\W*$)"
_SPECIFICATION_TITLE = lazy_regex(
    rf"^\W*{_SPECIFICATION}(?:[ -]?\d+)?{_SUBTITLE}|\b{_SPECIFICATION}{_SUBTITLE}", re.I
)
_DESIGN_TITLE = lazy_regex(r"\bdesign\W*$", re.I)
_PLAN_TITLE = lazy_regex(r"\b(?:plan|roadmap|checklist|backlog|tasks)\b", re.I)
_TEMPLATE = lazy_regex(r"(?:pull|merge)_request_template|issue_template", re.I)
_ORDER = lazy_regex(
    r"\W*(?:add|build|create|implement|write|fix|update|remove|delete|refactor|move|rename|replace"
    r"|migrate|extract|set up|install|configure|wire|make|define|port|split|verify|document) ",
    re.I,
)
_TASK_DETAIL = lazy_regex(
    r"\W*(?:\[.?\]|(?:files?|status|depends on|depends-on|dependencies|estimate|effort)\W*:)", re.I
)


def refuse(source: Source, task_items: list[TaskItem]) -> None:
    """Raise `UsageError` if what was taken for tasks is something else."""
    if _TEMPLATE.search(source.path) and task_items:
        raise source.not_a_plan_error(None, "it is a template")
    sections = [task for task in task_items if not (task.item.has_box or _is_named_as_task(task))]
    has_named_tasks = any(map(_is_named_as_task, task_items))
    is_clearly_a_plan = has_named_tasks and _mostly(
        task_items, lambda task: task.item.has_box or _is_named_as_task(task)
    )
    if not task_items or is_clearly_a_plan or _TASK_LIST_NAME.search(source.path):
        return
    if all(is_criterion(task.item) for task in task_items):
        raise source.not_a_plan_error(task_items[0].item.line, "its only boxes are criteria")
    if not _mostly(sections, lambda task: _reads_like_task(source, task)):
        example = next(task for task in sections if not _reads_like_task(source, task))
        reason = f'headings such as "{example.item.head[:60]}" number its sections'
        raise source.not_a_plan_error(example.item.line, reason)
    if _is_titled_as_specification(source, task_items, has_sections=bool(sections)):
        raise source.not_a_plan_error(None, "its title says that it is a specification")


def _is_titled_as_specification(
    source: Source, task_items: list[TaskItem], *, has_sections: bool
) -> bool:
    """A specification may still end in a checklist of its work."""
    title = next((h.title for h in task_items[0].item.headings if h.level == 1), "")
    is_named_as_plan = (
        _PLAN_TITLE.search(title) or PurePosixPath(source.path).stem.lower() == "plan"
    )
    if is_named_as_plan or _ORDER.match(title):
        return False
    if has_sections:
        return bool(_SPECIFICATION_TITLE.search(title) or _DESIGN_TITLE.search(title))
    has_work = any(_is_under_work_heading(task.item) for task in task_items)
    has_orders = _mostly(task_items, lambda task: bool(_ORDER.match(task.head)))
    return bool(_SPECIFICATION_TITLE.search(title)) and not (has_work or has_orders)


def _mostly(tasks: list[TaskItem], test: Callable[[TaskItem], bool]) -> bool:
    """Whether at least two thirds of the tasks pass the test."""
    return 3 * sum(map(test, tasks)) >= 2 * len(tasks)


def _is_named_as_task(task: TaskItem) -> bool:
    return bool(ids.UNMISTAKABLE.match(task.id) or ids.SAYS_TASK.match(task.item.head))


def _is_under_work_heading(item: Item) -> bool:
    return any(_WORK_HEADING.match(heading.title) for heading in item.headings)


def _reads_like_task(source: Source, task: TaskItem) -> bool:
    """Whether a section's title is an order, or the section has boxes, files or a status."""
    if task.item.done or _ORDER.match(task.head) or _is_under_work_heading(task.item):
        return True
    return any(map(_TASK_DETAIL.match, source.lines[task.item.line : task.item.end]))
