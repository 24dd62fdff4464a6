"""GSD's `ROADMAP.md`: an index with a box for each phase and for each plan. It holds no task."""

import re
from collections import defaultdict

from agentkit.plans import conflicts
from agentkit.plans.markdown import boxes
from agentkit.plans.source import Source

Number = tuple[int, ...]
"""A phase's number: (2, 1) for `02.1`."""
PHASE = r"\d{1,9}(?:\.\d{1,9})*"

_BOX = rf"\s*[-*+] +{boxes.BOX}[\s*`]*"
_PHASE_BOX = re.compile(rf"{_BOX}Phase +({PHASE})(?![\d-])", re.I)
_PLAN_BOX = re.compile(rf"{_BOX}\[?(?:Plan +)?({PHASE})-(\d{{1,9}})(?!\d)", re.I)
_PHASE_HEADING = re.compile(rf"#+\W+Phase +({PHASE})", re.I)
_DEPENDS_ON = re.compile(r"\W*Depends on\W*:\W*(.*)", re.I)
_CITED_PHASES = re.compile(
    rf"(?<![\w.])({PHASE})(?:(?: ?[-–] ?| (?:through|to) )(?:Phase )?({PHASE}))?"
)
_SHIPPED = re.compile(r"<summary>.*(?:✅|\b(?:shipped|completed?)\b)", re.I)
_PROGRESS_HEADER = re.compile(r"\| *Phase\b.*\| *Plans\b[^|]*\| *Status", re.I)
_PROGRESS_ROW = re.compile(rf"(\| *({PHASE})\.? .*\| *)\d+/(?:\d+|TBD|\?)( *\| *)[^|]*?( *\|.*)")


def number_of(text: str) -> Number:
    return tuple(int(part) for part in text.split("."))


class Roadmap:
    """The current milestone's phases. A shipped milestone may have had the same numbers."""

    def __init__(self, source: Source) -> None:
        conflicts.refuse_markers(source)
        self._source = source
        self._lines = _current_lines(source)
        self.phases: set[Number] = set()
        self.ticked_phases: set[Number] = set()
        self.plan_ticks: dict[Number, dict[int, bool]] = defaultdict(dict)
        """For each phase, whether each plan that has a box is ticked."""
        self._depends_on: dict[Number, str] = {}
        phase: Number = ()
        for line in self._lines.values():
            if heading := _PHASE_HEADING.match(line):
                phase = number_of(heading[1])
                self.phases.add(phase)
            elif box := _PHASE_BOX.match(line):
                self.phases.add(number_of(box[2]))
                if boxes.is_ticked(box[1]):
                    self.ticked_phases.add(number_of(box[2]))
            elif box := _PLAN_BOX.match(line):
                ticks, plan = self.plan_ticks[number_of(box[2])], int(box[3])
                ticks[plan] = ticks.get(plan, True) and boxes.is_ticked(box[1])
            elif depends_on := _DEPENDS_ON.match(line):
                self._depends_on.setdefault(phase, re.sub(r"\([^()]*\)", "", depends_on[1]))

    def needed_by(self, phase: Number, known: list[Number]) -> list[Number]:
        """Return the phases among `known` that a phase depends on. By default, all earlier ones."""
        stated = self._depends_on.get(phase, "")
        if re.match(r"nothing|none|n/a", stated, re.I):
            return []
        ranges = [
            (number_of(first), number_of(last or first))
            for first, last in _CITED_PHASES.findall(stated)
        ]
        if not ranges:
            return [other for other in known if other < phase]
        return [
            other
            for other in known
            if other != phase and any(first <= other <= last for first, last in ranges)
        ]

    def ticked(
        self, phase: Number, plan: int | None, done: bool, finished: int, total: int
    ) -> bytes:
        """Return the file with a plan's box set, and with the progress of its phase."""
        changed = {}
        is_in_progress_table = False
        for number, line in self._lines.items():
            if not line.startswith("|") or _PROGRESS_HEADER.match(line):
                is_in_progress_table = line.startswith("|")
            row = _PROGRESS_ROW.match(line) if is_in_progress_table else None
            if (box := _PLAN_BOX.match(line)) and (number_of(box[2]), int(box[3])) == (phase, plan):
                changed[number] = _with_box(line, box, done)
            elif (box := _PHASE_BOX.match(line)) and number_of(box[2]) == phase:
                changed[number] = _with_box(line, box, finished == total)
            elif row and number_of(row[2]) == phase:
                status = "Complete" if finished == total else "In progress"
                changed[number] = f"{row[1]}{finished}/{total}{row[3]}{status}{row[4]}"
        return self._source.encode(self._source.with_lines(changed))


def _current_lines(source: Source) -> dict[int, str]:
    """Return the lines by their numbers, without the folded sections of shipped milestones."""
    lines = {}
    is_shipped = False
    for number, line in enumerate(source.lines, 1):
        is_shipped = (is_shipped or bool(_SHIPPED.search(line))) and "</details>" not in line
        if not is_shipped:
            lines[number] = line
    return lines


def _with_box(line: str, box: re.Match[str], done: bool) -> str:
    if boxes.is_ticked(box[1]) == done:
        return line
    return line[: box.start(1)] + ("x" if done else " ") + line[box.end(1) :]
