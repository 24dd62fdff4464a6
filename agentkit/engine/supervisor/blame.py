"""Decide whether a task has failed by its own fault, or because the target's tip is broken.

A task that has spent its attempts on a red check pauses the run, and gets new attempts when the run
is resumed. So does a task whose worker gives up, as its brief tells it to if it cannot fix that
check.
"""

import re
from collections.abc import Collection

from agentkit.core.states import (
    MANUAL,
    FailureClass,
    TaskState,
)
from agentkit.engine.job import Job
from agentkit.engine.run.context import RunContext
from agentkit.engine.supervisor.baseline import Baseline
from agentkit.ledger import transitions
from agentkit.ledger.records import Dispatch, Entry, Step

_OF_A_CHECK = (FailureClass.CHECK, FailureClass.PERMISSION)


class Blame:
    """Only the loop's thread calls this."""

    def __init__(self, context: RunContext, baseline: Baseline) -> None:
        self._context = context
        self._ledger = context.ledger
        self._baseline = baseline
        self._has_had_blocked = False
        """Whether a worker has reported `blocked` on a red tip."""
        self._undecided: dict[str, Entry] = {}
        """The failed tasks whose failure may turn out to be the tip's."""

    @property
    def awaits_check(self) -> bool:
        """Whether the run must not end yet, because a failed task waits for the tip's result."""
        return bool(self._undecided) and self._baseline.is_checking and self._baseline.is_run_open

    def load(self, entries: list[Entry], busy: Collection[str]) -> list[Entry]:
        """Find the undecided failures. Returns the entries, after any that it requeues.

        `busy` names the tasks whose jobs have yet to be given to `note_end`.
        """
        resting = (entry for entry in entries if entry.task.id not in busy)
        undecided = {entry.task.id: entry for entry in resting if self._may_be_tips_fault(entry)}
        if undecided.keys() - self._undecided.keys():  # an earlier supervisor left them
            self._baseline.require_new_check()
        self._undecided = undecided
        return [self._requeue_if_resumed(entry) for entry in entries]

    def note_end(self, job: Job, entry: Entry, entries: Collection[Entry]) -> None:
        """Learn from a job that has ended. `entry` is its task's record now."""
        dispatch = job.dispatch
        if entry.state is TaskState.LANDED and entry.commit:
            self._baseline.note_landing(job, entry.commit)
        elif entry.state is TaskState.HELD and _has_passed_checks(dispatch):
            self._baseline.note_held_pass(entry)
        elif entry.state is TaskState.BLOCKED:
            self._note_blocked(job, entry)
        elif entry.retry and self._could_be_caused_by_tip(entry, dispatch):
            if entry.state is TaskState.FAILED:
                self._undecided[entry.task.id] = entry
            self._baseline.note_failure(entry, dispatch, entries)

    def update(self) -> bool:
        """Update the baseline, and then assign blame. Returns whether any failure was decided."""
        first = next(iter(self._undecided.values()), None)
        self._baseline.update(first.task if first else None)
        if not self._undecided or not self._baseline.is_known:
            return False
        for entry in self._undecided.values():
            self._assign_blame(entry)
        self._undecided = {}
        return True

    def spares_dependents_of(self, entry: Entry) -> bool:
        """Whether a failed task's dependents wait instead of being skipped."""
        return entry.task.id in self._undecided or self._is_blamed_on_tip(entry)

    def _note_blocked(self, job: Job, entry: Entry) -> None:
        """Pause the run if a worker gave up because of a red check. The next one would too.

        That is taken to be so if its reason speaks of the check, or if it is not the first.
        """
        if entry.reason == MANUAL or not self._baseline.result.red or job.records.held_dependencies:
            return
        command = self._baseline.result.red[0]
        is_first = not self._has_had_blocked
        self._has_had_blocked = True
        if is_first and not _speaks_of_check(entry.message or "", command):
            return
        with self._ledger.transaction():
            self._ledger.update_dispatch(job.dispatch.id, blame="tip")
            self._baseline.pause(self._blame_message(entry, command))

    def _could_be_caused_by_tip(self, entry: Entry, dispatch: Dispatch) -> bool:
        """Whether the dispatch failed in `setup`, or in a check that is not only the task's own."""
        failure, run = dispatch.failure, self._context.run
        if failure is None or not self._baseline.applies:
            return False
        if failure.kind is FailureClass.SETUP:
            return bool(run.settings.worktree.setup)
        if failure.kind not in _OF_A_CHECK or dispatch.failed_check is None:
            return False
        own = set(entry.task.checks).difference(run.checks)
        return dispatch.failed_check.command not in map(self._context.clean, own)

    def _may_be_tips_fault(self, entry: Entry) -> bool:
        if entry.state is not TaskState.FAILED or entry.is_history or not entry.retry:
            return False
        dispatch = self._ledger.last_dispatch(entry)
        if dispatch is None or dispatch.blame:
            return False
        return self._could_be_caused_by_tip(entry, dispatch)

    def _is_blamed_on_tip(self, entry: Entry) -> bool:
        if entry.state not in (TaskState.FAILED, TaskState.BLOCKED) or entry.is_history:
            return False
        dispatch = self._ledger.last_dispatch(entry)
        return dispatch is not None and dispatch.blame == "tip"

    def _assign_blame(self, entry: Entry) -> None:
        """Record whose fault a task's failure is, and pause the run if it is the tip's."""
        dispatch = self._ledger.dispatch(entry.dispatches[-1])
        builds_on_a_fix = self._baseline.held_fix and dispatch.base != dispatch.tip
        if builds_on_a_fix or not self._baseline.fails_on_tip(dispatch):
            self._ledger.update_dispatch(dispatch.id, blame="task")
            return
        with self._ledger.transaction():
            text_hash = entry.task.text_hash
            self._ledger.update_dispatch(dispatch.id, blame="tip", blamed_text_hash=text_hash)
            if dispatch.failed_check and self._baseline.result.red:
                self._baseline.pause(self._blame_message(entry, dispatch.failed_check.command))

    def _blame_message(self, entry: Entry, command: str) -> str:
        message = (
            f"{entry.task.id} could not pass the check `{command}`, which also fails on "
            f"{self._context.run.target} before any change"
        )
        denial = self._baseline.result.failure
        if (
            denial
            and denial.kind is FailureClass.PERMISSION
            and command == self._baseline.result.red[0]
        ):
            return f"{message}: {denial.message}; {denial.hint}"
        held_fix = self._baseline.held_fix
        if held_fix:
            return f"{message}; {held_fix} passes the check and is held, so land that task first"
        return (
            f"{message}; fix the check or the branch, or run a task that fixes it with `agentkit "
            "run TASK`"
        )

    def _requeue_if_resumed(self, entry: Entry) -> Entry:
        """Give a task that failed by the tip's fault new attempts, once the run is resumed."""
        if not self._is_blamed_on_tip(entry):
            return entry
        with self._ledger.transaction():
            orders = self._ledger.run(entry.run).orders
            entry = self._ledger.entry(entry.run, entry.task.id)
            is_halted = orders.is_halted or orders.only is not None or entry.orders.is_halted
            if is_halted or not self._is_blamed_on_tip(entry):
                return entry
            # A blocked attempt ends too, so that the next one starts from the present tip.
            self._ledger.update_dispatch(entry.dispatches[-1], step=Step.ENDED)
            return transitions.requeue(self._ledger, entry, spent=0, conflicts=0, retry=True)


def _speaks_of_check(reason: str, command: str) -> bool:
    words = {"check", "checks", "test", "tests", *re.findall(r"\w{3,}", command.lower())}
    return not words.isdisjoint(re.findall(r"\w+", reason.lower()))


def _has_passed_checks(dispatch: Dispatch) -> bool:
    return bool(dispatch.checks) and not dispatch.failed_check and not dispatch.red
