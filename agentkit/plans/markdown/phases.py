"""Name each task's phase, and rank the phases in the order in which they first appear."""

import re

from agentkit.plans.markdown.outline import Heading

_PHASE_HEADING = re.compile(
    r"\W*(?:\d+\.\s*)?(?:(?:phase|stage|milestone|wave|fase)\s+|(?:阶段|階段|フェーズ|단계)\s*(?=\d))"
    r"(\w+(?:\.\w+)*)",
    re.I,
)
_LETTERED_ID = re.compile(r"([A-Za-z]+)\.\d")


class Phases:
    """The phases of one plan. Call `assign` for each task, in file order."""

    def __init__(self) -> None:
        self._ranks: dict[str | None, int] = {}
        self._names: dict[Heading, str] = {}
        self._level = 0
        """The level of the latest heading that named a phase."""

    def assign(self, task_id: str, headings: tuple[Heading, ...]) -> tuple[str | None, int]:
        """Return a task's phase and that phase's rank. An id such as `B.2` is in phase B."""
        lettered = _LETTERED_ID.match(task_id)
        phase = lettered[1].upper() if lettered else self._from_headings(headings)
        return phase, self._ranks.setdefault(phase, len(self._ranks))

    def _from_headings(self, headings: tuple[Heading, ...]) -> str | None:
        for heading in reversed(headings):
            if label := _PHASE_HEADING.match(heading.title):
                self._level = heading.level
                return self._unique_name(heading, label[1])
        if self._level and headings:  # `## Polish` after `## Phase 2` is a phase too
            peers = (heading for heading in headings if heading.level >= self._level)
            peer = next(peers, headings[-1])
            return self._unique_name(peer, peer.title)
        return None

    def _unique_name(self, heading: Heading, label: str) -> str:
        """Return the heading's label, with its line added if an earlier phase has that label."""
        if heading not in self._names:
            if label in self._ranks:
                label += f" (line {heading.line})"
            self._names[heading] = label
        return self._names[heading]
