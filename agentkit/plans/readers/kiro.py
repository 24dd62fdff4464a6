"""Kiro's tasks: `- [ ] 1. Parent` over `- [ ]* 1.1 Child`, with `_Requirements: 2.3_`."""

from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.source import Source


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        ids = [task.id for task in self.task_items(source) if task.id and task.item.has_box]
        if not ids or not ids[0][0].isdigit():
            return False
        return ids[0].isdigit() or "_Requirements:" in source.text or '"waves"' in source.text
