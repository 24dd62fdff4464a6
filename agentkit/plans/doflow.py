"""DoFlow's plan: the native grammar within a longer document, read leniently."""

import re
from collections.abc import Sequence

from agentkit.core.plan.task import Task
from agentkit.plans.links import loosely_linked
from agentkit.plans.markdown.entries import Entry, with_ids
from agentkit.plans.markdown.outline import outline
from agentkit.plans.markdown.text_fields import Style
from agentkit.plans.native import LETTERED, Native, in_tasks_section
from agentkit.plans.source import Source

_SIGN = re.compile(r"^(?:\*\*Task graph:\*\*|## (?:\d+\. )?Constitution Check)", re.MULTILINE)


class DoFlow(Native):
    name = "doflow"
    places: Sequence[str] = ("agent-docs/doflow/*/plan.md",)

    def resembles(self, source: Source) -> bool:
        return bool(_SIGN.search("\n".join(source.lines)) and _tasks_section(source))

    def entries(self, source: Source) -> list[Entry]:
        return _tasks_section(source) or super().entries(source)

    def stops_only_the_task(self, style: Style) -> bool:
        return True

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        return loosely_linked(source, tasks)


def _tasks_section(source: Source) -> list[Entry]:
    items = filter(in_tasks_section, outline(source).items)
    return with_ids([item for item in items if LETTERED.match(item.head)])
