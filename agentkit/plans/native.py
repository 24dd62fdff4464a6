"""agentkit's own plan: `- [ ] A.1 [P] text — files: a, b; depends-on: A.2`, as DoFlow writes it."""

import re

from agentkit.core.plan.task import Task
from agentkit.plans.links import linked
from agentkit.plans.markdown.entries import Entry, with_ids, without_ids
from agentkit.plans.markdown.fields import has_fields, split_lead
from agentkit.plans.markdown.outline import Item, outline
from agentkit.plans.markdown.reader import Markdown
from agentkit.plans.markdown.text_fields import Style
from agentkit.plans.source import Source

LETTERED = re.compile(r"\**[A-Za-z]+\.\d")
_TASKS_HEADING = re.compile(r"(?:\d+\.\s*)?tasks", re.I)


class Native(Markdown):
    name = "native"

    def resembles(self, source: Source) -> bool:
        items = outline(source).items
        leads = (line for item in items for line in source.lines[item.line - 1 : item.lead])
        return any(map(has_fields, leads))

    def entries(self, source: Source) -> list[Entry]:
        """Outside a `Tasks` section, boxes may be principles and criteria: `P1`, `FR-001`."""
        items = outline(source).items
        lettered = [item for item in items if LETTERED.match(item.head)]
        if lettered and all(map(in_tasks_section, lettered)):
            items = list(filter(in_tasks_section, items))
        return with_ids(items) or without_ids(items)

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        return linked(source, tasks)

    def split(self, lead: list[str]) -> tuple[list[str], str]:
        return split_lead(lead)

    def style(self, source: Source) -> Style:
        return "native"


def in_tasks_section(item: Item) -> bool:
    return any(_TASKS_HEADING.fullmatch(heading.title) for heading in item.headings)
