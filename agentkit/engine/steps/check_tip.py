"""Run the checks on a commit that has no task's work. A run and `doctor --checks` both do this."""

from collections.abc import Callable, Sequence

from agentkit.core import flakes
from agentkit.core.states import Failure
from agentkit.engine.project.tip_results import TipResult
from agentkit.engine.steps.run_checks import FailedCheck, Reset, failure_by_changes
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots.slot import Slot

TASK_ID = "tip"
"""What `setup` and the checks find in AGENTKIT_TASK."""

RunCheck = Callable[[str], Failure | None]
"""Runs one check, and returns how it failed, masked."""


def check_tip(
    commands: Sequence[str], *, run: RunCheck, reset: Reset, mask: Callable[[str], str]
) -> TipResult:
    """Run the checks in a slot that is set up, and return the result.

    The first red check gets the usual reruns. Those after it run once: the tip is red anyway, but
    a task that fails one of them may not be at fault either.
    """
    failures: dict[str, Failure] = {}

    def passes(command: str) -> bool:
        failure = run(command)
        if failure:
            failures[command] = failure
        return failure is None

    tally = flakes.Tally()
    first = flakes.first_failing(commands, tally, passes=passes, reset=reset)
    flaky = tuple(mask(command) for command in commands if tally.is_flaky(command))
    if first is None:
        return TipResult(flaky=flaky)
    later = commands[commands.index(first) + 1 :]
    red = (first, *(command for command in later if not passes(command)))
    return TipResult(red=tuple(map(mask, red)), flaky=flaky, failure=failures[first])


def failure_of(slot: Slot, commit: str, command: str, ran: CommandResult) -> Failure | None:
    """Return how a check on `commit` failed, if it did. It fails as it would for a task."""
    if ran.code:
        return FailedCheck(command, ran).as_failure()
    return failure_by_changes(slot, commit, command)
