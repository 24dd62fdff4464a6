"""Spec Kit's tasks: `- [ ] T001 [P] [US1] text with a path`, under `## Phase 1: Setup`."""

import re
from collections.abc import Sequence

from agentkit.plans.markdown.reader import Markdown
from agentkit.plans.source import Source

_ID = re.compile(r"T\d{3}")
_TITLE = re.compile(r"(?:Implementation )?Tasks: ")


class SpecKit(Markdown):
    name = "speckit"
    places: Sequence[str] = ("specs/*/tasks.md", ".specify/specs/*/tasks.md")

    def resembles(self, source: Source) -> bool:
        entries = self.entries(source)
        if not (entries and (name := entries[0].id)):
            return False
        item = entries[0].item
        titled = any(h.rank == 1 and _TITLE.match(h.title) for h in item.headings)
        phased = any(heading.title.startswith("Phase") for heading in item.headings)
        lettered = name.startswith("T")
        return bool(
            _ID.match(name) or (titled and (lettered or phased)) or (lettered and not item.column)
        )
