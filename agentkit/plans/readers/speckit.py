"""Spec Kit's tasks: `- [ ] T001 [P] [US1] text with a path`, under `## Phase 1: Setup`."""

import re

from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.source import Source

_ID = re.compile(r"T\d{3}")
_TITLE = re.compile(r"(?:Implementation )?Tasks: ")


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        tasks = self.task_items(source)
        if not tasks or not tasks[0].id:
            return False
        first = tasks[0]
        if _ID.match(first.id):
            return True
        headings = first.item.headings
        has_title = any(heading.level == 1 and _TITLE.match(heading.title) for heading in headings)
        if first.id.startswith("T"):
            return has_title or not first.item.has_box
        return has_title and any(heading.title.startswith("Phase") for heading in headings)
