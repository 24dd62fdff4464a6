"""A plain checklist: each top-level box is a task with no id, and nested boxes are its steps."""

import re

from agentkit.plans.markdown.outline import read_outline
from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.markdown.task_items import (
    TaskItem,
    guess_tasks,
    tasks_without_ids,
    without_criteria,
)
from agentkit.plans.source import Source

_ROADMAP = re.compile(r"(?:^|/)roadmap\.md$", re.I)


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        tasks = self.task_items(source)
        return bool(tasks) and not tasks[0].id

    def task_items(self, source: Source) -> list[TaskItem]:
        """Guess the tasks. In a roadmap, `## 1.2 Plug-ins` is a release and not a task."""
        tasks = guess_tasks(source)
        are_releases = all(not task.item.has_box and task.item.head[:1].isdigit() for task in tasks)
        if are_releases and _ROADMAP.search(source.path):
            return tasks_without_ids(without_criteria(read_outline(source).items))
        return tasks
