"""The pure rules for moves and orders, and the one module that writes them."""

import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.lifecycle import (
    IllegalMove,
    Move,
    Order,
    Orders,
    RunOrders,
    apply_move,
    apply_order,
    may_check_held_tests,
    may_start,
)
from agentkit.core.states import TaskState
from tests.support.repo import PROJECT

NAMES_THE_TASK = {Order.RUN, Order.CONTINUE, Order.LAND, Order.DISCARD, Order.START_OVER}


def legal_moves(orders):
    for move, source, wanted in product(Move, TaskState, TaskState):
        try:
            yield move, source, *apply_move(move, source, wanted, orders)
        except IllegalMove:
            continue


@pytest.mark.parametrize("name", ["cancelled", "paused", "no_land"])
def test_only_success_or_naming_the_task_lifts_an_order(name):
    orders = Orders(**{name: True})

    for move, _, _, after in legal_moves(orders):
        assert getattr(after, name) or move in (Move.LAND, Move.FINISH)
    for order in set(Order) - NAMES_THE_TASK:
        assert getattr(apply_order(orders, order), name)


def test_a_cancelled_task_never_starts_or_goes_back_in_line():
    for move, source, state, _ in legal_moves(Orders(cancelled=True)):
        if source is TaskState.CANCELLED:
            assert not state.pending or move in (Move.ADOPT, Move.HAND_OVER)
        if source.active:
            assert state not in (TaskState.WAITING, TaskState.ASKING) or move is Move.HAND_OVER


def test_work_from_another_turn_is_held_again():
    released = apply_order(apply_order(Orders(), Order.HOLD), Order.LAND)

    _, checked = apply_move(Move.ADMIT, TaskState.WAITING, TaskState.CHECKING, released)
    _, reworked = apply_move(Move.ADMIT, TaskState.WAITING, TaskState.RUNNING, released)

    assert checked.allow_landing
    assert not reworked.allow_landing


def test_only_checked_work_lands_and_only_a_revert_undoes_that():
    for move, source, state, _ in legal_moves(Orders()):
        if move is not Move.HAND_OVER:
            assert (state is TaskState.LANDED) == (move is Move.LAND)
            assert source is TaskState.CHECKING or move is not Move.LAND
            assert source is not TaskState.LANDED or move is Move.REVERT


STEERING = [
    RunOrders.pause,
    RunOrders.resume,
    RunOrders.continue_tasks,
    lambda orders: orders.continue_tasks(["T1"]),
    lambda orders: orders.allow(["T1"]),
    lambda orders: orders.stop_as(TaskState.CANCELLED),
    lambda orders: orders.end(is_final=False),
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(STEERING)))
def test_a_pause_holds_until_resume_for_every_task_that_is_not_named(steps):
    orders, is_paused = RunOrders(), False
    for step in steps:
        orders = step(orders)
        is_paused = step is RunOrders.pause or (is_paused and step is not RunOrders.resume)

        assert not (is_paused and may_check_held_tests(orders, Orders(), "T2"))
        assert not (step is RunOrders.pause and may_start(orders, Orders(), "T1"))
        assert not may_check_held_tests(orders, Orders(paused=True), "T1")


def test_one_module_writes_states_and_orders():
    writers = {
        file.name
        for file in (PROJECT / "agentkit").rglob("*.py")
        if re.search(r"\.(write_entry|insert_entry|write_run)\(", file.read_text())
    }

    assert writers == {"ledger.py", "transitions.py"}
