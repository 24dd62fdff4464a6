"""Decide whether a check has passed, when it may pass and fail on the same files.

A check that passes at once has passed. After a failure, the best of three runs decides. A suspect
check, one that the work may have made flaky, must pass three times in a row instead. Any check has
failed at its second failure, which bounds the number of runs.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

PASSES_OF_A_SUSPECT = 3
_DECIDING_RUNS = 2


class Tally:
    """The results of each check on one set of files."""

    def __init__(self, suspects: Collection[str] = ()) -> None:
        self._suspects = suspects
        self._results: defaultdict[str, list[bool]] = defaultdict(list)

    def add(self, command: str, *, passed: bool) -> None:
        self._results[command].append(passed)

    def of_doubtful_checks(self) -> "Tally":
        """Return a copy that has only the results of the checks that have ever failed."""
        copy = Tally(self._suspects)
        for command, results in self._results.items():
            if not all(results):
                copy._results[command] = list(results)
        return copy

    def runs(self, command: str) -> int:
        return len(self._results[command])

    def failures(self, command: str) -> int:
        return self._results[command].count(False)

    def is_flaky(self, command: str) -> bool:
        return 0 < self.failures(command) < self.runs(command)

    def has_failed(self, command: str) -> bool:
        return self.failures(command) >= _DECIDING_RUNS

    def has_passed(self, command: str) -> bool:
        results = self._results[command]
        if command in self._suspects:
            return results[-PASSES_OF_A_SUSPECT:].count(True) == PASSES_OF_A_SUSPECT
        if not results or not results[-1]:
            return False
        return all(results) or results.count(True) >= _DECIDING_RUNS


def first_failing(
    commands: Sequence[str],
    tally: Tally,
    *,
    passes: Callable[[str], bool],
    reset: Callable[[], object],
    may_rerun: Callable[[], bool] = lambda: True,
) -> str | None:
    """Run the checks in order until each is decided, and return the first that has failed.

    `passes` runs one check. A rerun calls `reset`, so that no check passes on its own leftovers,
    and starts at the first check, which may build what the others need. `may_rerun` is asked after
    a failure; if it says no, that failure is returned.
    """
    while True:
        for command in commands:
            passed = passes(command)
            tally.add(command, passed=passed)
            if not passed and (tally.has_failed(command) or not may_rerun()):
                return command
            if not tally.has_passed(command):
                break
        else:
            return None
        reset()
