"""OpenSpec's tasks: `- [ ] 1.1 text` under `## 1. Group`, to be done from top to bottom."""

from collections.abc import Sequence

from agentkit.plans.markdown.reader import Markdown
from agentkit.plans.source import Source


class OpenSpec(Markdown):
    name = "openspec"
    places: Sequence[str] = ("openspec/changes/*/tasks.md",)

    def resembles(self, source: Source) -> bool:
        entries = self.entries(source)
        if not (entries and (entries[0].id or " ")[0].isdigit()):
            return False
        item = entries[0].item
        return not item.column or any(heading.title[:1].isdigit() for heading in item.headings)
