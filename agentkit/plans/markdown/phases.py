"""Name each task's phase, and rank phases by first appearance."""

import re

from agentkit.plans.markdown.outline import Heading

_PHASE = re.compile(
    r"\W*(?:\d+\.\s*)?(?:(?:phase|stage|milestone|wave|fase)\s+|(?:阶段|階段|フェーズ|단계)\s*(?=\d))"
    r"(\w+(?:\.\w+)*)",
    re.I,
)
_LETTERED = re.compile(r"([A-Za-z]+)\.\d")


class Phases:
    def __init__(self) -> None:
        self._ranks: dict[str | None, int] = {}
        self._names: dict[Heading, str] = {}
        self._level = 0

    def of(self, task_id: str, headings: tuple[Heading, ...]) -> tuple[str | None, int]:
        """Tasks must be asked about in file order."""
        lettered = _LETTERED.match(task_id)
        phase = lettered[1].upper() if lettered else self._under(headings)
        return phase, self._ranks.setdefault(phase, len(self._ranks))

    def _under(self, headings: tuple[Heading, ...]) -> str | None:
        for heading in reversed(headings):
            if label := _PHASE.match(heading.title):
                self._level = heading.rank
                return self._name(heading, label[1])
        if self._level and headings:  # `## Polish` after `## Phase 2` is a phase all the same
            peer = next((h for h in headings if h.rank >= self._level), headings[-1])
            return self._name(peer, peer.title)
        return None

    def _name(self, heading: Heading, label: str) -> str:
        if heading not in self._names:
            taken = label in self._ranks
            self._names[heading] = f"{label} (line {heading.line})" if taken else label
        return self._names[heading]
