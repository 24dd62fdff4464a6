"""Describe a task's race: a line for each entrant, and why the winner won."""

from __future__ import annotations

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.race.lineup import agent_name
from agentkit.core.race.records import PASSED
from agentkit.core.units import counted


def lines(task: api.TaskStatus) -> list[str]:
    found = [out.one_line(_entrant_line(entrant)) for entrant in task.entrants]
    if task.race:
        found.append(out.one_line(_choice_line(task.race)))
    return found


def result_line(task: api.TaskStatus) -> list[str]:
    """Return one line that sums up a race that was won."""
    winners = [entrant for entrant in task.entrants if entrant.won]
    if not (task.race and winners):
        return []
    name = agent_name(winners[0].provider, winners[0].model)
    return [out.one_line(f"{name} won a race of {len(task.entrants)}; {_choice_line(task.race)}")]


def _choice_line(race: api.RaceStatus) -> str:
    if race.chosen_by == "judge":
        return f"the judge chose entrant {race.winner}: {race.reason}"
    return race.reason


def _entrant_line(entrant: api.EntrantStatus) -> str:
    facts = [_outcome(entrant)]
    if entrant.diffstat and entrant.diffstat.files:
        size = entrant.diffstat
        facts.append(f"{counted(size.files, 'file')} +{size.added:,} -{size.removed:,}")
    if entrant.failed_tests:
        facts.append(f"fails {entrant.failed_tests:,} of the others' tests")
    if entrant.tokens:
        facts.append(counted(entrant.tokens, "token"))
    line = f"entrant {entrant.number} ({agent_name(entrant.provider, entrant.model)}): "
    line += ", ".join(facts)
    detail = entrant.action if entrant.reason in (PASSED, "lost") else entrant.message
    detail = detail or entrant.action
    return f"{line}; {detail}" if detail else line


def _outcome(entrant: api.EntrantStatus) -> str:
    if entrant.won:
        return "won"
    if entrant.reason == PASSED:
        return "passed"
    if entrant.reason == "lost":
        return "passed but lost"
    return "lost" if entrant.state == "done" else entrant.state
