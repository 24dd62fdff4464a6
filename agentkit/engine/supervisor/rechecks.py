"""Decide when a task that awaits its implementation is checked again, or gets its last turn.

The scheduler counts such a task as finished, so that the tasks after it go ahead.
"""

from collections.abc import Collection, Mapping

from agentkit.core.lifecycle import may_check_held_tests
from agentkit.core.plan.graph import Graph
from agentkit.core.states import AWAITS_IMPLEMENTATION, MANUAL, TaskState
from agentkit.engine.plan.plan_reading import is_ticked
from agentkit.engine.run import brief
from agentkit.engine.run.awaiting_tests import CheckedOn
from agentkit.engine.run.context import RunContext
from agentkit.ledger import transitions
from agentkit.ledger.records import Dispatch, Entry, HeldTests, Run, Step


class Rechecks:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._most_at_once = max(1, context.run.check_jobs // 2)
        """The other check jobs stay free for the tasks that may make the tests pass."""

    def due(self, run: Run, entries: Mapping[str, Entry], busy: Collection[str]) -> list[str]:
        """Return the held tasks to check now, starting with those that have waited longest."""
        context = self._context
        room = self._most_at_once - len(context.awaiting.tasks.intersection(busy))
        if not context.awaiting.tasks or room <= 0:
            return []
        due = []
        for entry, dispatch in self._checkable_tasks(run, entries, busy):
            is_asked_for = entry.state is TaskState.WAITING
            if is_asked_for or self._changed_since_check(entry, dispatch, entries):
                due.append(entry)
        due.sort(key=lambda entry: entry.ended or 0)
        return [entry.task.id for entry in due[:room]]

    def grant_last_turn(self, run: Run, entries: Mapping[str, Entry], graph: Graph) -> bool:
        """With nothing left to run, queue one more turn for the first task that is still red.

        One task at a time, since its code may make the tests of the others pass too.
        """
        if not self._context.awaiting.tasks or run.orders.only is not None:
            return False
        if any(_waits_for_the_user(entry, graph) for entry in entries.values()):
            return False
        ledger = self._context.ledger
        with ledger.transaction():
            if ledger.has_changed_since(run):
                return False
            for entry, dispatch in self._checkable_tasks(run, entries, ()):
                if self._may_take_last_turn(entry, dispatch):
                    self._queue_last_turn(entry, dispatch)
                    return True
        return False

    def _checkable_tasks(
        self, run: Run, entries: Mapping[str, Entry], busy: Collection[str]
    ) -> list[tuple[Entry, Dispatch]]:
        """Return the held tasks that the user has not paused or stopped, in plan order."""
        found = []
        for name in self._context.awaiting.tasks.difference(busy):
            entry = entries[name]
            is_allowed = may_check_held_tests(run.orders, entry.orders, name)
            dispatch = self._context.ledger.held_tests_dispatch(entry)
            if is_allowed and dispatch and entry.state is not TaskState.INTERRUPTED:
                found.append((entry, dispatch))
        return sorted(found, key=lambda pair: pair[0].position)

    def _changed_since_check(
        self, entry: Entry, dispatch: Dispatch, entries: Mapping[str, Entry]
    ) -> bool:
        """Whether its tests, or what they would be checked on, differ from their last check."""
        context = self._context
        parents = context.passed_unlanded(entries.values()) if entry.orders.holds_work else ()
        now = CheckedOn(context.repo.tip(context.run.target), len(parents), dispatch.snapshot)
        return now.tip is not None and now != context.awaiting.last_checked.get(entry.task.id)

    def _may_take_last_turn(self, entry: Entry, dispatch: Dispatch) -> bool:
        if entry.reason != AWAITS_IMPLEMENTATION or entry.had_last_turn or entry.carried:
            return False
        if is_ticked(self._context.run, entry, self._context.plan.latest):
            return False
        if entry.orders.no_land:  # the tip lacks the run's work, so the turn would write it again
            return False
        ledger = self._context.ledger
        receivers = (ledger.current(entry.target, entry.scope, key) for key in dispatch.handed_to)
        return not any(other and ledger.held_tests_dispatch(other) for other in receivers)

    def _queue_last_turn(self, entry: Entry, dispatch: Dispatch) -> None:
        assert dispatch.base is not None
        assert dispatch.snapshot is not None
        assert dispatch.red is not None
        before = HeldTests(
            tip=dispatch.tip,
            base=dispatch.base,
            snapshot=dispatch.snapshot,
            summary=dispatch.summary,
            opinion=dispatch.opinion,
            red=dispatch.red,
        )
        says = brief.built_in_text("last-turn").format(
            failure=dispatch.red.message, output=brief.fenced(dispatch.red.output)
        )
        ledger = self._context.ledger
        ledger.update_dispatch(dispatch.id, step=Step.PREPARE, says=says, before_last_turn=before)
        transitions.requeue(
            ledger,
            entry,
            reason="retry",
            message="the task's tests still fail and no other task is left, so the worker gets one "
            "more turn",
            had_last_turn=True,
        )


def _waits_for_the_user(entry: Entry, graph: Graph) -> bool:
    """Whether this task, or those behind it, may yet bring the implementation.

    A last turn would then do their work, perhaps without an approval that they wait for.
    """
    if entry.is_history:
        return False
    if entry.state is TaskState.BLOCKED:
        return entry.reason != MANUAL and bool(graph.dependents(entry.task.id))
    if entry.state is TaskState.HELD:
        return entry.reason != AWAITS_IMPLEMENTATION
    if entry.state is TaskState.WAITING:
        return entry.orders.paused or entry.reason not in ("plan", "dependency")
    return entry.state in (TaskState.ASKING, TaskState.INTERRUPTED, TaskState.CANCELLED)
