"""A plain checklist: top-level boxes with no ids, and nested ones as their steps."""

import re

from agentkit.plans.markdown.entries import Entry, likely, likely_work, without_ids
from agentkit.plans.markdown.outline import outline
from agentkit.plans.markdown.reader import Markdown
from agentkit.plans.source import Source

_OWN_NAME = re.compile(r"(?:^|/)roadmap\.md$", re.I)


class Checklist(Markdown):
    name = "checklist"

    def resembles(self, source: Source) -> bool:
        entries = self.entries(source)
        return bool(entries) and not entries[0].id

    def entries(self, source: Source) -> list[Entry]:
        entries = likely(source)
        releases = all(not e.item.column and e.item.head[:1].isdigit() for e in entries)
        if releases and _OWN_NAME.search(source.path):  # `## 1.2 Plug-ins` is a version
            return without_ids(likely_work(outline(source).items))
        return entries
