"""Keep turns from being spent on a target that is broken without any task's work.

The tip is checked before the first turn, and again when failures suggest that it has turned red.
A failed `setup` pauses the run. While a check is red, one task runs at a time.
`blame.py` decides whether a task has failed because of the tip.
"""

import shlex
import time
from collections.abc import Callable, Collection, Iterable

from agentkit.core.lifecycle import RunOrders
from agentkit.core.plan.task import Task
from agentkit.core.states import PARENT_HELD, TESTS_CHANGED, Failure, TaskState
from agentkit.engine.dispatch import flaky_checks
from agentkit.engine.job import Job
from agentkit.engine.project.tip_results import TipResult, TipResults
from agentkit.engine.run.context import RunContext
from agentkit.engine.supervisor.tip_check import TipCheck
from agentkit.ledger.records import Dispatch, Entry, Run, Step

_HEAD_START = 1.0
"""How many seconds the workers wait for the checks on the tip."""
_TASKS_THAT_RAISE_DOUBT = 2
"""When this many tasks in a row have failed the run's checks, a green tip is checked again."""
_LONGEST_QUOTE = 200


class Baseline:
    """What the supervisor knows about the tip. Only the loop's thread calls it."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._ledger = context.ledger
        self._settings = context.run.settings
        self._check: TipCheck | None = None
        """The running check that admission and blame wait for."""
        self._overtaken: list[TipCheck] = []
        """Running checks of a commit that is not the tip any more."""
        self._commit: str | None = None
        """The commit that `_check` or `result` is about."""
        self.result = TipResult()
        self._is_due = True
        """Whether the tip must be checked before the next turn."""
        self._doubts_green = False
        self._is_recalled = False
        """Whether `result` was remembered from an earlier run."""
        self._has_passed = False
        """Whether a task has passed on this tip, and none has failed its red check since."""
        self.held_fix: str | None = None
        """A task that has passed on this tip, and is held."""
        self._failed_in_a_row: set[str] = set()
        self._last_landing: tuple[Run, str] | None = None
        self.is_awaited = False
        """Whether the run must not end yet, because a task's turn waits for the check."""
        self.retry_at: float | None = None
        """When to try again to start a task that has had an obstacle since `update`."""

    # Admission

    def obstacle(
        self, entry: Entry, jobs: Iterable[Job], held_dependencies: Callable[[], object]
    ) -> str | None:
        """Return why a task may not start now. The first that needs a turn starts the tip's check.

        Held work has passed the checks, so a task that builds on it does not meet the red tip.
        """
        dispatch = self._ledger.last_dispatch(entry)
        needs_turn = dispatch is None or dispatch.step in (Step.PREPARE, Step.ENDED)
        if not needs_turn or not self.applies:
            return None
        if self._is_due or (self._red and self._tip() != self._commit):
            self._start_check(entry.task)
        if self._check and self._has_head_start(self._check):
            self.is_awaited = True
            return "running setup and checks on the target branch first"
        if not self._red or self._has_passed or held_dependencies():
            return None
        if all(job.dispatch.red or job.records.held_dependencies for job in jobs):
            return None
        return "a check fails on the target branch, so tasks start one at a time"

    def _has_head_start(self, check: TipCheck) -> bool:
        """Whether workers still wait for the check: for all of `setup`, and then for a second."""
        began = check.checks_began
        if began is None:
            return True
        if not 0 <= time.time() - began < _HEAD_START:
            return False
        self.retry_at = began + _HEAD_START
        return True

    # What the loop reports

    def follow_run(self) -> None:
        """Check the tip again if the run's settings have changed, or it is paused on a red tip."""
        run = self._context.run
        if run.settings != self._settings:
            self._settings, self._is_due = run.settings, True
        if run.orders.paused and self.result.failure:
            self._is_due = True  # the user may fix the machine before resuming

    def update(self, failed: Task | None) -> None:
        """Take in the results of checks. `failed` is a task whose blame depends on them, if any."""
        self.is_awaited, self.retry_at = False, None
        for check in [check for check in self._overtaken if check.has_ended]:
            self._overtaken.remove(check)
            self._record_overtaken(check)
        if failed and self._is_due and self.is_run_open:
            self._start_check(failed)
        self._collect()

    def close(self) -> None:
        """Stop the checks that still run, and remember the tree that the run landed last."""
        self._overtake_check()
        for check in self._overtaken:
            check.stop()
        while self._overtaken:
            check = self._overtaken.pop()
            check.join()
            self._record_overtaken(check)
            self._is_due = True
        if self._last_landing:
            run, commit = self._last_landing
            flaky = tuple(sorted(self._context.check_cache.flaky_on_tip))
            results = TipResults(self._context.project, run.settings, run.checks)
            results.remember(commit, TipResult(flaky=flaky))
            self._last_landing = None

    # Checking the tip

    @property
    def applies(self) -> bool:
        """Whether workers start from the tip, unattended, and their work is checked on it."""
        run = self._context.run
        return run.mode.lands and not run.kind.interactive

    @property
    def is_run_open(self) -> bool:
        orders = self._context.run.orders
        return orders.only is not None or not orders.is_halted

    @property
    def is_checking(self) -> bool:
        return self._check is not None

    @property
    def is_known(self) -> bool:
        """Whether `result` is recent enough to decide whose fault a failure is."""
        return not self._check and (not self._is_due or self.result.failure is not None)

    def require_new_check(self) -> None:
        """Have the tip checked again, even if it is remembered as green."""
        self._is_due = self._doubts_green = True

    @property
    def _red(self) -> tuple[str, ...]:
        return self._context.check_cache.red_on_tip

    def _tip(self) -> str | None:
        return self._context.repo.tip(self._context.run.target)

    def _start_check(self, task: Task) -> None:
        self._overtake_check()
        for check in self._overtaken:
            check.stop()
        self._commit, self._is_due, self._has_passed = self._tip(), False, False
        self._set_result(TipResult())
        if self._commit is None:  # the task reports the missing branch
            return
        self._check = TipCheck(self._context, self._commit, task)
        # A run that has seen a red tip asks again because something may have been fixed.
        is_first = self._ledger.run(self._context.run.id).baseline is None
        self._check.start(trusts_green=not self._doubts_green, trusts_red=is_first)
        self._doubts_green, self._last_landing = False, None
        self._failed_in_a_row.clear()
        if self._check.has_ended and self._check.is_recalled:
            self._collect()

    def _overtake_check(self) -> None:
        if self._check:
            self._overtaken.append(self._check)
            self._check = None

    def _collect(self) -> None:
        check = self._check
        if check is None:
            return
        if not check.has_ended:
            self._context.check_cache.red_on_tip = check.failing
            return
        self._check, self._is_recalled = None, check.is_recalled
        result = check.result or TipResult()
        self._set_result(result)
        if result.failure and result.has_broken_setup:
            self._pause_for_setup(result.failure)
        elif check.result:
            self._record(check, result)
            if result.failure and not self._has_passed:
                self._context.warn(self._describe(result.failure))

    def _set_result(self, result: TipResult) -> None:
        self.result = result
        self._context.check_cache.red_on_tip = result.red

    def _record_overtaken(self, check: TipCheck) -> None:
        is_known = self._ledger.run(self._context.run.id).baseline is not None
        if check.result and not check.result.has_broken_setup and not is_known:
            self._record(check, check.result)

    def _record(self, check: TipCheck, result: TipResult) -> None:
        """Store the result with the run. A tree that the run itself landed changes nothing."""
        context = self._context
        context.check_cache.flaky_on_tip |= frozenset(result.flaky)
        if result.flaky and not check.is_recalled:
            flaky_checks.name_in_run(context, result.flaky)
        is_own_landing = check.commit in (entry.commit for entry in context.history.landed)
        if check.has_checks and (result.red or not is_own_landing):
            self._ledger.update_run(context.run.id, baseline="red" if result.red else "green")

    def _pause_for_setup(self, failure: Failure) -> None:
        last_words = " ".join(failure.output.split())[-_LONGEST_QUOTE:]
        message = self._describe(failure, last_words)
        if self._context.run.has_detected_setup:
            message += (
                "; agentkit detected this setup command, and you can replace it with `setup` "
                "under [worktree]"
            )
        self.pause(f"{message}; no worker starts until that is fixed")

    def _describe(self, failure: Failure, quote: str = "") -> str:
        """Return the failure as the tip's, with the fix if the sandbox caused it."""
        message = f"on {self._context.run.target} before any change, {failure.message}"
        if failure.hint and "{task}" not in failure.hint:
            return f"{message}; {failure.hint}"
        return f"{message} ({quote})" if quote else message

    def pause(self, message: str) -> None:
        """Pause the run unless it is being stopped. The tip is checked again after the pause."""
        self._is_due = True
        orders = self._ledger.run(self._context.run.id).orders
        if orders.stop is None or orders.only is not None:
            self._context.pause(f"{message}; {self._where_to_fix()}", RunOrders.pause_for_tip)

    def _where_to_fix(self) -> str:
        """Say how to see the failure. With `--onto`, a fix on the user's branch is not enough."""
        run = self._context.run
        if run.branch is None or run.branch == run.target:
            return "`agentkit doctor --checks` shows the output"
        target, branch = shlex.quote(run.target), shlex.quote(run.branch)
        return (
            f"`agentkit doctor --checks` on {run.target} shows the output; if you fix it on "
            f"{run.branch}, run `git switch {target} && git merge {branch} && git switch {branch}`"
        )

    # Learning from tasks

    def note_landing(self, job: Job, commit: str) -> None:
        """A commit that has landed is a tip that has passed the checks."""
        self._context.check_cache.flaky_on_tip |= frozenset(job.dispatch.flaky)
        self._failed_in_a_row.clear()
        if self._check and self._check.commit == commit:
            return
        self._overtake_check()
        self._commit, self._has_passed, self.held_fix = commit, True, None
        self._set_result(TipResult())
        checked = {result.command for result in job.dispatch.checks}
        if job.run.checks and checked.issuperset(map(self._context.clean, job.run.checks)):
            self._last_landing = (job.run, commit)

    def note_held_pass(self, entry: Entry) -> None:
        """Learn from a task that has passed the checks on this tip, and is held."""
        self.held_fix = self.held_fix or entry.task.id
        # A pass that rests on unaccepted edits to the tests says nothing of other tasks.
        self._has_passed |= entry.reason not in (TESTS_CHANGED, PARENT_HELD)
        self._failed_in_a_row.clear()

    def note_failure(self, entry: Entry, dispatch: Dispatch, entries: Collection[Entry]) -> None:
        """Decide whether a failed attempt is a reason to check the tip again."""
        is_final = entry.state is TaskState.FAILED
        is_red_too = self.fails_on_tip(dispatch)
        if is_red_too and dispatch.base == dispatch.tip:
            self._has_passed = False
        if self._tip() != self._commit or (is_final and is_red_too and self._is_recalled):
            self._is_due = True
        elif not self._check and not is_red_too:
            self._failed_in_a_row.add(entry.task.id)
            are_others_at_stake = is_final and any(other.state.pending for other in entries)
            if are_others_at_stake or len(self._failed_in_a_row) >= _TASKS_THAT_RAISE_DOUBT:
                self.require_new_check()

    def fails_on_tip(self, dispatch: Dispatch) -> bool:
        if self.result.has_broken_setup:
            return True
        return dispatch.failed_check is not None and dispatch.failed_check.command in self._red
