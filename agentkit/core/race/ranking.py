"""Rank a race's entrants by what is known without a judge."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from agentkit.core.changes import Diffstat
from agentkit.core.race.records import PASSED, Choice, ChosenBy
from agentkit.core.states import TESTS_CHANGED, Failure, FailureClass, TaskState


class Standing(IntEnum):
    """How far an entrant has come. The lowest value is the best."""

    PASSED = 1
    CHANGED_TESTS = 2
    """It passes only with its own edits to the tests."""
    HELD = 3
    """A gate holds it for the user, or its tests await their implementation."""
    ASKING = 4
    FAILED_CHECK = 5
    FAILED = 6
    BLOCKED = 7
    FAILED_FOR_GOOD = 8
    """Another attempt would fail in the same way."""
    UNFINISHED = 9

    @property
    def is_green(self) -> bool:
        return self <= Standing.CHANGED_TESTS

    @property
    def may_land(self) -> bool:
        return self <= Standing.HELD


_HELD_FOR = {PASSED: Standing.PASSED, TESTS_CHANGED: Standing.CHANGED_TESTS}


def standing_of(state: TaskState, reason: str | None, failure: Failure | None) -> Standing:
    if failure:
        if not failure.kind.retried or failure.is_lasting:
            return Standing.FAILED_FOR_GOOD
        return Standing.FAILED_CHECK if failure.kind is FailureClass.CHECK else Standing.FAILED
    if state is TaskState.HELD:
        return _HELD_FOR.get(reason or "", Standing.HELD)
    if state is TaskState.ASKING:
        return Standing.ASKING
    if state is TaskState.BLOCKED:
        return Standing.BLOCKED
    return Standing.UNFINISHED


class Result(NamedTuple):
    """One entrant's result."""

    number: int
    standing: Standing
    diffstat: Diffstat
    failed_tests: int = 0
    """How many of the other entrants' tests fail on its code."""


def finalists(results: Sequence[Result]) -> list[Result]:
    """Return the entrants with the best standing. Only they can be chosen.

    Changing nothing passes any checks. So it does not beat a change that awaits approval.
    """
    changes = [result for result in results if result.diffstat.files and result.standing.may_land]
    best = min(result.standing for result in changes or results)
    return [result for result in results if result.standing is best]


def tied_for_first(results: Sequence[Result]) -> list[int]:
    """Return the numbers of the best finalists, if only their order tells them apart."""
    merits = {result.number: _rank(result)[:-1] for result in finalists(results)}
    tied = [number for number, merit in merits.items() if merit == min(merits.values())]
    return tied if len(tied) > 1 else []


def choose(results: Sequence[Result]) -> Choice:
    """Choose the finalist that passes the most tests, and then the one with the smallest change."""
    first, *others = sorted(finalists(results), key=_rank)
    if not first.standing.may_land:
        return Choice(number=first.number)
    by, why = _why_ahead(first, others[0]) if others else _why_alone(first, results)
    runners_up = tuple(other.number for other in others)
    reason = f"entrant {first.number} {why}"
    return Choice(number=first.number, by=by, reason=reason, runners_up=runners_up)


def overrule(choice: Choice, number: int, by: ChosenBy, reason: str) -> Choice:
    """Put another entrant first. The others keep their order."""
    others = tuple(other for other in (choice.number, *choice.runners_up) if other != number)
    return Choice(number=number, by=by, reason=reason, runners_up=others)


def _rank(result: Result) -> tuple[int, ...]:
    """Changing nothing would always be smallest, so it comes after every change."""
    size = result.diffstat
    return result.failed_tests, not size.files, size.lines, size.files, result.number


def _why_alone(first: Result, results: Sequence[Result]) -> tuple[ChosenBy, str]:
    if any(result.standing < first.standing for result in results):
        return "checks", "made a change, and those that passed made none"
    if not first.standing.is_green:
        return "checks", "came furthest, and none passed"
    if sum(result.standing.is_green for result in results) > 1:
        return "checks", "was the only one that passed without changing what the tests expect"
    return "checks", "was the only one that passed"


def _why_ahead(first: Result, second: Result) -> tuple[ChosenBy, str]:
    if first.failed_tests < second.failed_tests:
        return "tests", "passed the most of the entrants' tests"
    if first.diffstat.files and not second.diffstat.files:
        return "size", "made a change, and no entrant passed more tests"
    if _rank(first)[:-1] < _rank(second)[:-1]:
        return "size", "made the smallest change, and no entrant passed more tests"
    return "size", "comes first, and no entrant passed more tests or made a smaller change"
