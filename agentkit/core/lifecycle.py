"""The rules of a task's life: the legal moves between states, and the user's standing orders.

Nothing here reads or writes. `agentkit.ledger.transitions` applies these rules to the ledger.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.states import TaskState


class Move(StrEnum):
    """A kind of change to a task's state. `_RULES` has the states that each one connects."""

    ADMIT = "admit"
    CHECK = "check"
    LAND = "land"
    FINISH = "finish"
    PARK = "park"
    FAIL = "fail"
    STALL = "stall"
    STOP = "stop"
    ADOPT = "adopt"
    REQUEUE = "requeue"
    REPLAN = "replan"
    DISCARD = "discard"
    REVERT = "revert"
    HAND_OVER = "hand-over"


class _Rule(NamedTuple):
    sources: frozenset[str]
    results: frozenset[str]


def _rule(sources: str, results: str) -> _Rule:
    """Build a rule from two space-separated lists of states."""
    return _Rule(*(frozenset(map(TaskState, names.split())) for names in (sources, results)))


_ACTIVE = "running checking"
_STOPPED = "cancelled interrupted"
_RESTING = f"waiting asking held blocked failed skipped {_STOPPED}"

_RULES = {
    Move.ADMIT: _rule(f"waiting held {_ACTIVE}", _ACTIVE),
    Move.CHECK: _rule(_ACTIVE, "checking"),
    Move.LAND: _rule("checking", "landed"),
    Move.FINISH: _rule(_ACTIVE, "done"),
    Move.PARK: _rule(_ACTIVE, f"waiting asking blocked held done {_STOPPED}"),
    Move.FAIL: _rule(_ACTIVE, f"waiting failed {_STOPPED}"),
    Move.STALL: _rule("waiting skipped held", "waiting skipped held"),
    Move.STOP: _rule("waiting asking held skipped interrupted", "cancelled"),
    Move.ADOPT: _rule(_RESTING, "running"),
    Move.REQUEUE: _rule(_RESTING, "waiting asking"),
    Move.REPLAN: _rule("waiting done", "waiting done held"),
    Move.DISCARD: _rule(f"{_RESTING} done", "cancelled"),
    Move.REVERT: _rule("landed done", "cancelled done"),
    Move.HAND_OVER: _rule(f"{_RESTING} {_ACTIVE} landed done", f"{_RESTING} landed done"),
}


class IllegalMove(Exception):
    """A bug in agentkit: the code tried a move that these rules forbid."""


class Orders(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The user's standing orders for one task. They stay with the task from run to run."""

    cancelled: bool = False
    paused: bool = False
    no_land: bool = False
    released: bool = False
    """The user has asked to land the work as it is now. A new turn clears this."""
    despite_tick: bool = False
    """The user named the task after it was ticked in the plan. Cleared when the task rests."""
    stop: TaskState | None = None
    """The state that the task must stop in, because its whole run is being stopped."""

    @property
    def stop_as(self) -> TaskState | None:
        """The state to stop the task in, if it must stop."""
        return TaskState.CANCELLED if self.cancelled else self.stop

    @property
    def is_halted(self) -> bool:
        """Whether the task was cancelled or paused by name."""
        return self.cancelled or self.paused

    @property
    def holds_work(self) -> bool:
        """Whether work that passes its checks is held instead of landed."""
        return self.no_land and not self.released

    @property
    def allow_landing(self) -> bool:
        """Whether no order keeps the task from landing."""
        return not (self.is_halted or self.stop or self.holds_work)


class Order(StrEnum):
    """An order that the user gives for a task. `_EFFECTS` says how each one changes `Orders`."""

    CANCEL = "cancel"
    PAUSE = "pause"
    HOLD = "hold"
    """`--no-land`, or `attach`."""
    RUN = "run"
    """`run`, with the task's name."""
    CONTINUE = "continue"
    """`resume`, `send`, `answer` or `review --redo`, with the task's name."""
    LAND = "land"
    DISCARD = "discard"
    START_OVER = "start-over"
    """`run`, after the user has discarded or undone the task's work."""
    CANCEL_RUN = "cancel-run"
    INTERRUPT_RUN = "interrupt-run"
    RESUME_RUN = "resume-run"
    """`resume` of its run, or a `run` that includes the task without naming it."""


_LIFT_HALTS: dict[str, object] = {"cancelled": False, "paused": False, "stop": None}
_EFFECTS: dict[Order, dict[str, object]] = {
    Order.CANCEL: {"cancelled": True},
    Order.PAUSE: {"paused": True},
    Order.HOLD: {"no_land": True, "released": False},
    Order.RUN: {**_LIFT_HALTS, "no_land": False, "released": False},
    Order.CONTINUE: _LIFT_HALTS,
    Order.LAND: {**_LIFT_HALTS, "released": True},
    Order.DISCARD: {"cancelled": False, "released": False, "stop": None},
    Order.START_OVER: {"no_land": False},
    Order.CANCEL_RUN: {"stop": TaskState.CANCELLED},
    Order.INTERRUPT_RUN: {"stop": TaskState.INTERRUPTED},
    Order.RESUME_RUN: {"stop": None},
}


def apply_order(orders: Orders, order: Order) -> Orders:
    """Return a task's orders after the user gives this one. Only another order lifts an order."""
    return replace(orders, **_EFFECTS[order])


def apply_move(
    move: Move, source: TaskState, wanted: TaskState, orders: Orders
) -> tuple[TaskState, Orders]:
    """Return the state and the orders that a move leads to, or raise `IllegalMove`."""
    _require_legal(move, source, wanted, orders)
    if move in (Move.LAND, Move.FINISH):
        return wanted, Orders(no_land=orders.no_land)  # it still applies if the work is redone
    starts_turn = move is Move.ADMIT and wanted is TaskState.RUNNING
    if starts_turn or move is Move.FAIL:
        orders = replace(orders, released=False)
    if move not in (Move.PARK, Move.FAIL):
        return wanted, orders
    state = _resting_state(wanted, orders)
    if state not in (TaskState.WAITING, TaskState.INTERRUPTED):
        orders = replace(orders, despite_tick=False)  # the tick may change unseen while it rests
    return state, replace(orders, stop=None)


def _require_legal(move: Move, source: TaskState, wanted: TaskState, orders: Orders) -> None:
    rule = _RULES[move]
    if source not in rule.sources or wanted not in rule.results:
        raise IllegalMove(f"{move} cannot take a task from {source} to {wanted}")
    if move is Move.ADMIT and not source.active and orders.is_halted:
        raise IllegalMove("a task that was cancelled or paused by name cannot start")
    if move is Move.REQUEUE and orders.cancelled:
        raise IllegalMove("a task that was cancelled by name cannot go back in line")


def _resting_state(wanted: TaskState, orders: Orders) -> TaskState:
    """Return the state that a task rests in, which is `wanted` unless the task must stop.

    A task that must stop is not queued again. A cancelled one does not wait for an answer or a
    `resume` either.
    """
    if orders.stop_as and wanted is TaskState.WAITING:
        return orders.stop_as
    would_continue = wanted in (TaskState.ASKING, TaskState.INTERRUPTED)
    if orders.stop_as is TaskState.CANCELLED and would_continue:
        return TaskState.CANCELLED
    return wanted


class RunOrders(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The user's standing orders for a whole run. Each method returns the changed orders."""

    paused: bool = False
    paused_for_tip: bool = False
    """The run paused itself because its target is broken. Continuing a task lifts this pause."""
    stop: TaskState | None = None
    """Set when the user stops the run: the state that its unfinished tasks take."""
    only: tuple[str, ...] | None = None
    """The only tasks that may start, in a run that was woken just for them."""
    closed: bool = False
    """The run has ended once, so it does not pick up tasks that are added to the plan."""

    @property
    def is_halted(self) -> bool:
        return self.paused or self.stop is not None

    def pause(self) -> "RunOrders":
        return replace(self, paused=True, paused_for_tip=False, only=None)

    def pause_for_tip(self) -> "RunOrders":
        """Pause the run because its target is broken. A pause by the user stays the user's."""
        is_users = self.paused and not self.paused_for_tip
        return replace(self, paused=True, paused_for_tip=not is_users, only=None)

    def stop_as(self, state: TaskState) -> "RunOrders":
        return replace(self, stop=state, only=None)

    def resume(self) -> "RunOrders":
        return RunOrders()

    def continue_tasks(self, tasks: Iterable[str] | None = None) -> "RunOrders":
        """Let these tasks continue, or all.

        The user's pause still applies, and so does a stop to the rest.
        """
        if self.paused_for_tip:
            return replace(self, paused=False, paused_for_tip=False).continue_tasks(tasks)
        if self.paused:
            return self
        if self.stop and tasks is not None:
            return self.allow(tasks)
        return replace(self, stop=None, only=None)

    def allow(self, tasks: Iterable[str]) -> "RunOrders":
        """Let only these tasks start, and any that were allowed before."""
        return replace(self, only=tuple(dict.fromkeys((*(self.only or ()), *tasks))))

    def end(self, *, is_final: bool) -> "RunOrders":
        """Return the orders after the run ends. `is_final` also closes the run to new tasks."""
        return replace(self, only=None, closed=self.closed or is_final)


def may_start(run: RunOrders, task: Orders, task_id: str) -> bool:
    """Whether the user's orders let a waiting task start now."""
    if task.is_halted:
        return False
    if run.only is not None:
        return task_id in run.only
    return not run.is_halted


def may_check_held_tests(run: RunOrders, task: Orders, task_id: str) -> bool:
    """Whether the user's orders let a task's held tests be checked again, and so land.

    They may even in a run that was woken only for other tasks, since those may be the tasks that
    make the tests pass.
    """
    follows_others = bool(run.only) and not run.is_halted and not task.is_halted
    return follows_others or may_start(run, task, task_id)
