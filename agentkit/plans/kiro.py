"""Kiro's tasks: `- [ ] 1. Parent` over `- [ ]* 1.1 Child`, with `_Requirements: 2.3_`."""

from collections.abc import Sequence

from agentkit.plans.markdown.reader import Markdown
from agentkit.plans.source import Source


class Kiro(Markdown):
    name = "kiro"
    places: Sequence[str] = (".kiro/specs/*/tasks.md",)

    def resembles(self, source: Source) -> bool:
        names = [entry.id for entry in self.entries(source) if entry.id and entry.item.column]
        if not (names and names[0][0].isdigit()):
            return False
        return names[0].isdigit() or "_Requirements:" in source.text or '"waves"' in source.text
