"""agentkit's own plan: `- [ ] A.1 [P] text — files: a, b; depends-on: A.2`, as DoFlow writes it."""

import re

from agentkit.core.plan.task import Task
from agentkit.plans.links import link_strictly
from agentkit.plans.markdown.fields import has_fields, split_lead
from agentkit.plans.markdown.outline import Item, read_outline
from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.markdown.task_items import TaskItem, tasks_with_ids, tasks_without_ids
from agentkit.plans.markdown.text_fields import Origin
from agentkit.plans.source import Source

LETTERED_ID = re.compile(r"\**[A-Za-z]+\.\d")
_TASKS_HEADING = re.compile(r"(?:\d+\.\s*)?tasks", re.I)


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        for item in read_outline(source).items:
            if any(map(has_fields, source.lines[item.line - 1 : item.lead_end])):
                return True
        return False

    def task_items(self, source: Source) -> list[TaskItem]:
        """Return the boxes that are tasks.

        If all ids such as `A.1` are in a `Tasks` section, only that section counts. Boxes outside
        it may be principles and criteria, such as `P1` and `FR-001`.
        """
        items = read_outline(source).items
        lettered = [item for item in items if LETTERED_ID.match(item.head)]
        if lettered and all(map(in_tasks_section, lettered)):
            items = list(filter(in_tasks_section, items))
        return tasks_with_ids(items) or tasks_without_ids(items)

    def split_fields(self, lead: list[str]) -> tuple[list[str], str]:
        return split_lead(lead)

    def origin(self, source: Source) -> Origin:
        return "native"

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        return link_strictly(source, tasks)


def in_tasks_section(item: Item) -> bool:
    return any(_TASKS_HEADING.fullmatch(heading.title) for heading in item.headings)
