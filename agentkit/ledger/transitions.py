"""A task's state changes here, and nowhere else. So do its owner and the user's orders.

There is one function for each change. A task that succeeds takes this path:

    create -> waiting -> admit -> running -> check -> checking -> land -> landed

    succeed with nothing to land    finish
    stop before the end             fail, park, stall, stop
    continue                        requeue, ask_again, adopt
    undo, or follow the plan        discard, revert, replan

A change to an entry's state goes through `_move`. In one transaction, it rereads the entry, checks
the move against the table in `agentkit.core.lifecycle`, and writes the entry and its event. The
functions return the updated entry. `Ledger.update_entry` refuses to write these fields.
"""

import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from agentkit.core import lifecycle
from agentkit.core.lifecycle import IllegalMove, Move, Order, RunOrders
from agentkit.core.states import TaskState
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Dispatch, Entry, FailedAttempt, Run, Step

_CLEAR_OUTCOME = dict.fromkeys(("reason", "message", "failure", "ended"))


# Ownership: which run has a task's current record


def create(ledger: Ledger, entry: Entry) -> None:
    """Add a task's current record. An earlier one must have succeeded, and becomes history."""
    with ledger.transaction():
        earlier = ledger.current(entry.target, entry.scope, entry.task.key)
        if earlier and not earlier.state.succeeded:
            raise IllegalMove(f"{entry.task.id} is owned by {earlier.run}")
        if earlier:
            _make_history(ledger, earlier, moved_to=None)
        ledger.insert_entry(entry)


def list_as_done(ledger: Ledger, entry: Entry) -> None:
    """List a task in a run that found it already done. The run does not own the task."""
    ledger.insert_entry(replace(entry, state=TaskState.DONE, is_history=True))


def hand_over(ledger: Ledger, earlier: Entry, entry: Entry) -> None:
    """Move a task to another run. The earlier run keeps its record as history."""
    with ledger.transaction():
        _make_history(ledger, earlier, moved_to=entry.run)
        ledger.insert_entry(entry)
        _note_takeover(ledger, entry, earlier.run)


def hand_over_entrant(ledger: Ledger, entrant: Entry, raced: Entry) -> None:
    """Move an entrant to the run that has taken its race over. That run has spent nothing yet."""
    assert entrant.entrant is not None
    entered = replace(entrant.entrant, task=raced.task.id)
    moved = replace(entrant, run=raced.run, entrant=entered, tokens=0, cost=None)
    with ledger.transaction():
        ledger.move_entry(entrant.run, moved)
        for dispatch in filter(ledger.dispatch_if_known, entrant.dispatches):
            ledger.update_dispatch(dispatch, run=raced.run)


def swap_owner(ledger: Ledger, current: Entry, entry: Entry) -> Entry:
    """Make `entry` the task's current record in place of `current`. Both keep their work."""
    with ledger.transaction():
        _make_history(ledger, current, moved_to=None)
        entry = replace(ledger.entry(entry.run, entry.task.id), is_history=False)
        ledger.write_entry(entry)
        _note_takeover(ledger, entry, current.run)
    return entry


def rename_target(ledger: Ledger, run: Run, target: str) -> None:
    """Give a run and its tasks the new name of their target branch, after `git branch -m`.

    A record that belongs to an earlier branch with the new name becomes history.
    """
    with ledger.transaction():
        for entry in ledger.entries(run.id):
            other = ledger.current(target, entry.scope, entry.task.key)
            if other and not entry.is_history:
                _make_history(ledger, other, moved_to=None)
            if entry.target == run.target:
                ledger.write_entry(replace(entry, target=target))
        branch = target if run.branch == run.target else run.branch
        ledger.update_run(run.id, target=target, branch=branch)


# States


def admit(ledger: Ledger, entry: Entry, dispatch: Dispatch) -> Entry:
    """Mark a task running, or checking if its dispatch has only the landing left to do."""
    starts_turn = dispatch.step is not Step.LAND
    # A child or a reviewer counts as started, and is shown, only once its worker is launched.
    started = entry.started
    if not started and not entry.origin:
        started = time.time()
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
        **_CLEAR_OUTCOME,
    )


def check(ledger: Ledger, entry: Entry) -> Entry:
    """Mark a task checking: its worker has finished, and its work is being checked."""
    return _move(ledger, entry, Move.CHECK, TaskState.CHECKING)


def land(ledger: Ledger, entry: Entry, commit: str, message: str | None) -> Entry:
    """Mark a task landed: its commit is on the target branch."""
    changes = {**_outcome_fields(None, message), "commit": commit, "branch": None, "failure": None}
    return _move(ledger, entry, Move.LAND, TaskState.LANDED, **changes)


def finish(ledger: Ledger, entry: Entry, branch: str | None, message: str | None) -> Entry:
    """Mark a task done: it has succeeded and has nothing to land."""
    changes = {**_outcome_fields(None, message), "branch": branch, "failure": None}
    return _move(ledger, entry, Move.FINISH, TaskState.DONE, **changes)


def park(
    ledger: Ledger,
    entry: Entry,
    state: TaskState,
    reason: str | None,
    message: str | None,
    branch: str | None,
) -> Entry:
    """Move an active task to `state`, such as held or asking. Its dispatch can continue later."""
    with ledger.transaction():
        present = ledger.entry(entry.run, entry.task.id)
        is_cancelled = present.orders.stop_as is TaskState.CANCELLED
        if is_cancelled and state is TaskState.HELD and ledger.held_tests_dispatch(present):
            # Held tests land once they pass, despite the cancel. `_move` cancels a waiting task.
            state, reason, message = TaskState.WAITING, None, None
        return _move(
            ledger, entry, Move.PARK, state, branch=branch, **_outcome_fields(reason, message)
        )


def fail(
    ledger: Ledger,
    entry: Entry,
    attempt: FailedAttempt,
    *,
    again: bool,
    spent: int,
    conflicts: int,
    branch: str | None,
) -> Entry:
    """Record a failed attempt, and mark the task failed. With `again`, it waits for a retry."""
    if again:
        state, reason, failure = TaskState.WAITING, "retry", None
    else:
        state, reason, failure = TaskState.FAILED, None, attempt.failure
    return _move(
        ledger,
        entry,
        Move.FAIL,
        state,
        failure=failure,
        failures=(*entry.failures, attempt),
        spent=spent,
        conflicts=conflicts,
        conflict_paths=tuple(dict.fromkeys((*entry.conflict_paths, *attempt.failure.paths))),
        approved=False,
        branch=branch,
        **_outcome_fields(reason, attempt.failure.message),
    )


def stall(ledger: Ledger, entry: Entry, state: TaskState, reason: str, message: str) -> Entry:
    """Record why a task cannot start, and mark it waiting, skipped or held."""
    return _move(ledger, entry, Move.STALL, state, reason=reason, message=message)


def stop(ledger: Ledger, entry: Entry) -> Entry:
    """Cancel a task that no supervisor is working on."""
    return _move(ledger, entry, Move.STOP, TaskState.CANCELLED, reason=None, message=None)


def adopt(ledger: Ledger, entry: Entry) -> Entry:
    """Mark a resting task running, so that a supervisor follows its unfinished turn."""
    return _move(ledger, entry, Move.ADOPT, TaskState.RUNNING)


def requeue(ledger: Ledger, entry: Entry, **changes: Any) -> Entry:
    """Mark a resting task waiting, so that it can start again."""
    return _move(ledger, entry, Move.REQUEUE, TaskState.WAITING, **(_CLEAR_OUTCOME | changes))


def ask_again(ledger: Ledger, entry: Entry) -> Entry:
    """Mark a task asking again, after it was stopped with its questions unanswered."""
    changes = {**_CLEAR_OUTCOME, "reason": "question"}
    return _move(ledger, entry, Move.REQUEUE, TaskState.ASKING, **changes)


def replan(
    ledger: Ledger, entry: Entry, state: TaskState, reason: str | None, message: str | None
) -> Entry:
    """Change a task's state after an edit of the plan has removed or restored the task."""
    return _move(ledger, entry, Move.REPLAN, state, reason=reason, message=message)


def discard(ledger: Ledger, entry: Entry, message: str | None) -> Entry:
    """Cancel a task whose work the user has discarded. Its next attempt starts without it."""
    with ledger.transaction():
        return _move(
            ledger,
            order_task(ledger, entry, Order.DISCARD),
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
    """Cancel a task whose commit was undone, or mark it done if an earlier landing remains."""
    state = TaskState.DONE if is_still_done else TaskState.CANCELLED
    changes = {"reason": reason, "message": message, "commit": None, "approved": False}
    return _move(ledger, entry, Move.REVERT, state, fresh=True, **changes)


# The user's orders


def order_task(ledger: Ledger, entry: Entry, order: Order) -> Entry:
    """Record the user's order about a task. Its state does not change."""
    with ledger.transaction():
        entry = ledger.entry(entry.run, entry.task.id)
        changed = replace(entry, orders=lifecycle.apply_order(entry.orders, order))
        if changed != entry:
            ledger.write_entry(changed)
    return changed


def set_despite_tick(ledger: Ledger, entry: Entry, despite_tick: bool) -> Entry:
    """Record whether the user wants a task run although it is ticked in the plan."""
    with ledger.transaction():
        entry = ledger.entry(entry.run, entry.task.id)
        entry = replace(entry, orders=replace(entry.orders, despite_tick=despite_tick))
        ledger.write_entry(entry)
    return entry


def order_run(ledger: Ledger, run_id: str, order: Callable[[RunOrders], RunOrders]) -> Run:
    """Record the user's order about a whole run. `order` is a method of `RunOrders`."""
    with ledger.transaction():
        run = ledger.run(run_id)
        run = replace(run, orders=order(run.orders))
        ledger.write_run(run)
    return run


# Shared steps


def _outcome_fields(reason: str | None, message: str | None) -> dict[str, Any]:
    return {"reason": reason, "message": message, "action": None, "ended": time.time()}


def _note_takeover(ledger: Ledger, entry: Entry, from_run: str) -> None:
    about = {"task": entry.task.id, "dispatch": entry.dispatch, "state": "taken-over"}
    ledger.record_event(entry.run, "owner", message=f"taken over from run {from_run}", **about)


def _make_history(ledger: Ledger, entry: Entry, moved_to: str | None) -> None:
    state = TaskState.INTERRUPTED if entry.state.active else entry.state
    _move(ledger, entry, Move.HAND_OVER, state, is_history=True, moved_to=moved_to)


def _move(ledger: Ledger, entry: Entry, move: Move, wanted: TaskState, **changes: Any) -> Entry:
    """Check a move and write it, along with `changes` to other fields, or raise `IllegalMove`.

    The new state is `wanted`, unless the user has ordered the task to stop.
    """
    with ledger.transaction():
        before = ledger.entry(entry.run, entry.task.id)
        if before.is_history and not (move is Move.DISCARD and before.has_own_work):
            raise IllegalMove(f"{before.run} no longer owns {before.task.id}")
        state, orders = lifecycle.apply_move(move, before.state, wanted, before.orders)
        if state is not wanted:  # the user stopped the task, which replaces any other reason
            changes |= {"reason": None, "message": "the task was stopped, and its work is saved"}
        if move is Move.FAIL or (move, state) == (Move.ADMIT, TaskState.RUNNING):
            changes["accepted"] = False
        after = replace(before, state=state, orders=orders, **changes)
        ledger.write_entry(after)
        ledger.note_change(before, after)
    return after
