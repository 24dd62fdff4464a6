"""Ralph's `fix_plan.md`: a checklist in order of priority, with wishes that Ralph does not run."""

import re

from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.plans.markdown.outline import read_outline
from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.source import Source

_WISHES = re.compile(r"\W*(?:future(?: enhancements)?|nice[ -]to[ -]have)\W*$", re.I)


class Dialect(MarkdownReader):
    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        wishes = {
            item.line
            for item in read_outline(source).items
            if any(_WISHES.match(heading.title) for heading in item.headings)
        }
        tasks = [
            replace(task, optional=True, aside="optional") if task.line in wishes else task
            for task in tasks
        ]
        return super().link(source, tasks)
