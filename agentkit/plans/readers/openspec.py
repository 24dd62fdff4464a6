"""OpenSpec's tasks: `- [ ] 1.1 text` under `## 1. Group`, to be done from top to bottom."""

from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.source import Source


class Dialect(MarkdownReader):
    def resembles(self, source: Source) -> bool:
        tasks = self.task_items(source)
        if not tasks or not tasks[0].id[:1].isdigit():
            return False
        first = tasks[0].item
        return not first.has_box or any(heading.title[:1].isdigit() for heading in first.headings)
