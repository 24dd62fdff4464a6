"""DoFlow's plan: native tasks in a longer document. A mistake stops only the tasks it affects."""

import re

from agentkit.core.plan.task import Task
from agentkit.plans.links import link_leniently
from agentkit.plans.markdown.outline import read_outline
from agentkit.plans.markdown.task_items import TaskItem, tasks_with_ids
from agentkit.plans.markdown.text_fields import Origin
from agentkit.plans.readers import native
from agentkit.plans.source import Source

_TEMPLATE_LINE = re.compile(r"^(?:\*\*Task graph:\*\*|## (?:\d+\. )?Constitution Check)", re.M)


class Dialect(native.Dialect):
    def resembles(self, source: Source) -> bool:
        return bool(_TEMPLATE_LINE.search("\n".join(source.lines)) and _tasks_section(source))

    def task_items(self, source: Source) -> list[TaskItem]:
        return _tasks_section(source) or super().task_items(source)

    def tolerates_invalid_fields(self, origin: Origin) -> bool:
        return True

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        return link_leniently(source, tasks)


def _tasks_section(source: Source) -> list[TaskItem]:
    items = filter(native.in_tasks_section, read_outline(source).items)
    return tasks_with_ids([item for item in items if native.LETTERED_ID.match(item.head)])
