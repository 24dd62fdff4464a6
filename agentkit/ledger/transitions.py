"""The only code that changes a task's state, its owner, or the user's orders.

Each function rereads the record, has `agentkit.core.lifecycle` check the move, and writes the
record and its event, in one transaction. It returns the record as it is then.
"""

import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from agentkit.core import lifecycle
from agentkit.core.lifecycle import IllegalMove, Move, Order, RunOrders
from agentkit.core.states import Failure, TaskState
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Attempt, Dispatch, Entry, Run, Step

_NO_OUTCOME = dict.fromkeys(("reason", "message", "failure", "ended"))


def create(ledger: Ledger, entry: Entry) -> None:
    """Give a task its record. An earlier one, which must have succeeded, becomes history."""
    with ledger.transaction():
        earlier = ledger.current(entry.target, entry.scope, entry.task.key)
        if earlier and not earlier.state.succeeded:
            raise IllegalMove(f"{entry.task.id} is owned by {earlier.run}")
        if earlier:
            _retire(ledger, earlier, moved_to=None)
        ledger.insert_entry(entry)


def report_done(ledger: Ledger, entry: Entry) -> None:
    """List a task in a run that found it done. The run does not own it."""
    ledger.insert_entry(replace(entry, state=TaskState.DONE, is_history=True))


def hand_over(ledger: Ledger, earlier: Entry, entry: Entry) -> None:
    """Move a task to another run. The earlier run keeps its record as history."""
    with ledger.transaction():
        _retire(ledger, earlier, moved_to=entry.run)
        ledger.insert_entry(entry)
        about = {"task": entry.task.id, "dispatch": entry.dispatch, "state": "taken-over"}
        ledger.note(entry.run, "owner", message=f"it was taken over from {earlier.run}", **about)


def swap_owner(ledger: Ledger, current: Entry, entry: Entry) -> Entry:
    """Make a record with work of its own the current one. The other keeps its work too."""
    with ledger.transaction():
        _retire(ledger, current, moved_to=None)
        entry = replace(ledger.entry(entry.run, entry.task.id), is_history=False)
        ledger.write_entry(entry)
        about = {"task": entry.task.id, "dispatch": entry.dispatch, "state": "taken-over"}
        ledger.note(entry.run, "owner", message=f"it was taken over from {current.run}", **about)
    return entry


def rename_target(ledger: Ledger, run: Run, target: str) -> None:
    """Follow `git branch -m`. A record from an earlier branch of that name becomes history."""
    with ledger.transaction():
        for entry in ledger.entries(run.id):
            other = ledger.current(target, entry.scope, entry.task.key)
            if other and not entry.is_history:
                _retire(ledger, other, moved_to=None)
            if entry.target == run.target:
                ledger.write_entry(replace(entry, target=target))
        branch = target if run.branch == run.target else run.branch
        ledger.update_run(run.id, target=target, branch=branch)


def admit(ledger: Ledger, entry: Entry, dispatch: Dispatch) -> Entry:
    """Start a dispatch, or continue it from its step."""
    starts_turn = dispatch.step is not Step.LAND
    # A child or a reviewer counts as started, and is shown, only once its worker is launched.
    started = entry.started if entry.origin else entry.started or time.time()
    return _move(
        ledger,
        entry,
        Move.ADMIT,
        TaskState.RUNNING if starts_turn else TaskState.CHECKING,
        approved=entry.approved and not starts_turn,
        dispatches=tuple(dict.fromkeys((*entry.dispatches, dispatch.id))),
        attempts=dispatch.attempt,
        started=started,
        fresh=False,
        **_NO_OUTCOME,
    )


def check(ledger: Ledger, entry: Entry) -> Entry:
    return _move(ledger, entry, Move.CHECK, TaskState.CHECKING)


def land(ledger: Ledger, entry: Entry, commit: str, message: str | None) -> Entry:
    changes = {**_ended(None, message), "commit": commit, "branch": None, "failure": None}
    return _move(ledger, entry, Move.LAND, TaskState.LANDED, **changes)


def finish(ledger: Ledger, entry: Entry, branch: str | None, message: str | None) -> Entry:
    """End a task that has succeeded and has nothing to land."""
    changes = {**_ended(None, message), "branch": branch, "failure": None}
    return _move(ledger, entry, Move.FINISH, TaskState.DONE, **changes)


def park(
    ledger: Ledger,
    entry: Entry,
    state: TaskState,
    reason: str | None,
    message: str | None,
    branch: str | None,
) -> Entry:
    """Bring an active task to rest. Its dispatch can continue later."""
    with ledger.transaction():
        present = ledger.entry(entry.run, entry.task.id)
        is_cancelled = present.orders.stop_as is TaskState.CANCELLED
        if is_cancelled and state is TaskState.HELD and ledger.red_tests(present):
            state, reason, message = TaskState.WAITING, None, None  # or they would land unasked
        return _move(ledger, entry, Move.PARK, state, branch=branch, **_ended(reason, message))


def fail(
    ledger: Ledger,
    entry: Entry,
    attempt: Attempt,
    *,
    again: bool,
    spent: int,
    conflicts: int,
    branch: str | None,
) -> Entry:
    """Record a failed attempt. With `again`, the task goes back in line for another."""
    failure: Failure | None = None if again else attempt.failure
    return _move(
        ledger,
        entry,
        Move.FAIL,
        TaskState.WAITING if again else TaskState.FAILED,
        failure=failure,
        failures=(*entry.failures, attempt),
        spent=spent,
        conflicts=conflicts,
        approved=False,
        branch=branch,
        **_ended("retry" if again else None, attempt.failure.message),
    )


def stall(ledger: Ledger, entry: Entry, state: TaskState, reason: str, message: str) -> Entry:
    """Record why a task that is in line does not start."""
    return _move(ledger, entry, Move.STALL, state, reason=reason, message=message)


def stop(ledger: Ledger, entry: Entry) -> Entry:
    """Cancel a task that no supervisor is working on."""
    return _move(ledger, entry, Move.STOP, TaskState.CANCELLED, reason=None, message=None)


def adopt(ledger: Ledger, entry: Entry) -> Entry:
    """Have a supervisor take a resting task whose turn was never seen to its end."""
    return _move(ledger, entry, Move.ADOPT, TaskState.RUNNING)


def requeue(ledger: Ledger, entry: Entry, **changes: Any) -> Entry:
    """Put a resting task back in line."""
    return _move(ledger, entry, Move.REQUEUE, TaskState.WAITING, **(_NO_OUTCOME | changes))


def ask_again(ledger: Ledger, entry: Entry) -> Entry:
    """Reopen the questions of a task that was stopped before it had its answers."""
    changes = {**_NO_OUTCOME, "reason": "question"}
    return _move(ledger, entry, Move.REQUEUE, TaskState.ASKING, **changes)


def replan(
    ledger: Ledger, entry: Entry, state: TaskState, reason: str | None, message: str | None
) -> Entry:
    """Follow an edit of the plan that takes a task out, or puts it back."""
    return _move(ledger, entry, Move.REPLAN, state, reason=reason, message=message)


def discard(ledger: Ledger, entry: Entry, message: str | None) -> Entry:
    with ledger.transaction():
        return _move(
            ledger,
            give(ledger, entry, Order.DISCARD),
            Move.DISCARD,
            TaskState.CANCELLED,
            reason="discarded",
            message=message,
            branch=None,
            failure=None,
            questions=(),
            approved=False,
            fresh=True,
        )


def revert(
    ledger: Ledger, entry: Entry, reason: str, message: str, *, is_still_done: bool = False
) -> Entry:
    """Record that a task's commit is undone. An earlier landing may keep the task done."""
    state = TaskState.DONE if is_still_done else TaskState.CANCELLED
    changes = {"reason": reason, "message": message, "commit": None, "approved": False}
    return _move(ledger, entry, Move.REVERT, state, fresh=True, **changes)


def give(ledger: Ledger, entry: Entry, order: Order) -> Entry:
    """Record an order of the user's about a task."""
    with ledger.transaction():
        entry = ledger.entry(entry.run, entry.task.id)
        changed = replace(entry, orders=lifecycle.after_order(entry.orders, order))
        if changed != entry:
            ledger.write_entry(changed)
    return changed


def set_despite_tick(ledger: Ledger, entry: Entry, despite_tick: bool) -> Entry:
    """Record whether the user wants a task though the plan has it ticked."""
    with ledger.transaction():
        entry = ledger.entry(entry.run, entry.task.id)
        entry = replace(entry, orders=replace(entry.orders, despite_tick=despite_tick))
        ledger.write_entry(entry)
    return entry


def give_run(ledger: Ledger, run_id: str, order: Callable[[RunOrders], RunOrders]) -> Run:
    """Record an order about a whole run. `order` is one of the methods of `RunOrders`."""
    with ledger.transaction():
        run = ledger.run(run_id)
        run = replace(run, orders=order(run.orders))
        ledger.write_run(run)
    return run


def _ended(reason: str | None, message: str | None) -> dict[str, Any]:
    return {"reason": reason, "message": message, "action": None, "ended": time.time()}


def _retire(ledger: Ledger, entry: Entry, moved_to: str | None) -> None:
    state = TaskState.INTERRUPTED if entry.state.active else entry.state
    _move(ledger, entry, Move.HAND_OVER, state, is_history=True, moved_to=moved_to)


def _move(ledger: Ledger, entry: Entry, move: Move, wanted: TaskState, **changes: Any) -> Entry:
    with ledger.transaction():
        before = ledger.entry(entry.run, entry.task.id)
        if before.is_history and not (move is Move.DISCARD and before.has_own_work):
            raise IllegalMove(f"{before.run} no longer owns {before.task.id}")
        state, orders = lifecycle.after_move(move, before.state, wanted, before.orders)
        if state is not wanted:  # the user stopped it, which is then the only reason
            changes |= {"reason": None, "message": "it was stopped, and its work is kept"}
        after = replace(before, state=state, orders=orders, **changes)
        ledger.write_entry(after)
        ledger.note_change(before, after)
    return after
