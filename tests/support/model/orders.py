"""What the user has ordered, and so what must not start or land.

Where the manual leaves a case open, the order is taken to be lifted: the model forbids only
what is certainly forbidden.
"""

import copy
from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.model.workers import Entrant, Key
from tests.support.model.world import FINISHED, is_carried


@dataclass
class TaskOrders:
    cancelled: bool = False
    paused: bool = False
    given_up: bool = False
    """Discarded or reverted."""
    no_land: str | None = None
    """The run that was given --no-land for it."""
    may_be_stopped: bool = False
    """It was cancelled or paused by name, though perhaps to no effect."""
    approved: int = 0
    """`land` has released the turns up to this number."""
    is_queued_by_land: bool = False
    has_landed: bool = False
    may_land_again: bool = False
    stopped_with: str | None = None
    """The run that was cancelled or interrupted while it had this task."""
    paused_with: str | None = None
    """The run that was paused before this task started, or while `land` had it in line."""
    entrants_paused_with: str | None = None
    """The run that was paused while it had this task. No further entrant may start."""
    cancelled_entrants: frozenset = frozenset()
    chosen_entrant: Entrant | None = None
    messages: int = 0
    lands_if_first: bool = False
    is_named_since_tick: bool = False
    kept: list = field(default_factory=list)
    """The turns whose work is neither landed nor given up."""

    def lift_orders_of_run(self):
        self.stopped_with = self.paused_with = self.entrants_paused_with = None


class Orders:
    def __init__(self, world):
        self._world = world
        self.tasks = defaultdict(TaskOrders)
        self.ticks = set()
        """The branches and tasks that the user has ticked in the plan."""
        self.ever_held = set()
        """The tasks that a run with --no-land has had."""

    def copy(self):
        other = Orders(self._world)
        other.tasks.update({key: copy.copy(orders) for key, orders in self.tasks.items()})
        other.ticks = set(self.ticks)
        return other

    def against_starting(self, gate, run):
        """The order that forbids a turn, if there is one."""
        key = gate.key
        orders = self.tasks[key]
        if gate.entrant in orders.cancelled_entrants:
            return "cancelled as an entrant"
        is_new_entrant = gate.entrant and self._world.workers.turns_of(gate.entrant)[0] is gate
        if is_new_entrant and orders.entrants_paused_with:
            return "an entrant in a paused run"
        if orders.paused_with:
            return "paused with its run"
        if orders.given_up:
            return "discarded or reverted"
        return self._against_both(key, run)

    def against_landing(self, key, run, newest_turn):
        orders = self.tasks[key]
        if orders.paused_with and orders.is_queued_by_land and not orders.lands_if_first:
            return "paused with its run"
        if orders.no_land and newest_turn > orders.approved:
            return "--no-land"
        return self._against_both(key, run)

    def _against_both(self, key, run):
        orders = self.tasks[key]
        if orders.cancelled:
            return "cancelled"
        if orders.paused:
            return "paused"
        if orders.stopped_with:
            return "stopped with its run"
        if self.is_ticked(key, run):
            return "ticked"
        return None

    def is_ticked(self, key, run):
        orders = self.tasks[key]
        is_overruled = run.again or orders.may_land_again or orders.is_named_since_tick
        return (run.origin, key.task) in self.ticks and not is_overruled

    def tick(self, branch, task):
        self.ticks.add((branch, task))
        self.tasks[Key(branch, task)].is_named_since_tick = False

    def forget_lost_ticks(self, view):
        for branch, task in list(self.ticks):
            line = view.plans[branch].get(task)
            if not (line and line.ticked):
                self.ticks.remove((branch, task))

    def note_turn(self, gate):
        orders = self.tasks[gate.key]
        orders.is_queued_by_land = False
        if not any(turn.outcome == "red" for turn in orders.kept):  # a last turn may be set aside
            orders.kept = [*orders.kept, gate]

    def note_landing(self, key, files):
        orders = self.tasks[key]
        if orders.paused_with and orders.is_queued_by_land:
            for other in self.tasks.values():
                if other.paused_with == orders.paused_with:
                    other.lands_if_first = False
        orders.has_landed = True
        orders.may_land_again = orders.is_queued_by_land = orders.is_named_since_tick = False
        orders.paused_with = orders.entrants_paused_with = None
        for other in self.tasks.values():
            other.kept = [turn for turn in other.kept if turn.file not in files]

    def note_added(self, run, key):
        """A run has taken on a task that was added to its plan."""
        orders = self.tasks[key]
        orders.given_up = False
        if run.no_land:
            self.ever_held.add(key)
        if run.no_land and not orders.no_land and key not in self._world.owners:
            orders.no_land = run.id
        if run.again:
            orders.may_land_again = True
            orders.kept = []

    def run(self, run, named, tasks):
        for task in tasks:
            key = Key(run.target, task.id)
            orders = self.tasks[key]
            if task.id in named:
                orders.cancelled = orders.paused = False
                orders.may_be_stopped &= task.state == "done"
                orders.no_land = None
            if orders.has_landed:
                orders.no_land, orders.has_landed = None, False
            orders.given_up = False
            orders.lift_orders_of_run()
            if run.no_land:
                self.ever_held.add(key)
            if run.again and not is_carried(task):
                orders.may_land_again = True
                orders.kept = []
            if run.no_land and task.state not in FINISHED and not is_carried(task):
                orders.no_land = orders.no_land or run.id
                if task.id in named:
                    orders.approved = 0

    def pause(self, key, is_open):
        self.tasks[key].paused |= is_open
        self.tasks[key].may_be_stopped = True

    def cancel(self, key, is_open):
        self.tasks[key].cancelled |= is_open
        self.tasks[key].may_be_stopped = True

    def cancel_entrant(self, key, entrant):
        self.tasks[key].cancelled_entrants |= {entrant}

    def choose_entrant(self, key, entrant):
        self.tasks[key].cancelled_entrants -= {entrant}
        self.tasks[key].chosen_entrant = entrant

    def name_again(self, key):
        """What `resume`, `send`, `answer`, `review --redo` and `land` have in common."""
        orders = self.tasks[key]
        orders.cancelled = orders.paused = orders.may_be_stopped = orders.given_up = False
        orders.is_named_since_tick = True
        self._release(key)

    def _release(self, key):
        """Lift what was ordered for a whole run from a task and those that it is linked to."""
        above = self._world.relatives(key, upwards=True)
        for each in {key} | above | self._world.relatives(key, upwards=False):
            self.tasks[each].lift_orders_of_run()

    def redo(self, key):
        self.name_again(key)
        self.tasks[key].may_land_again = True

    def land_task(self, key, held):
        self.name_again(key)
        self.land({key} | (held & self._world.relatives(key, upwards=True)))

    def land(self, keys):
        for key in keys:
            orders = self.tasks[key]
            if not (orders.cancelled or orders.paused):
                orders.approved = self._world.workers.started
                orders.is_queued_by_land = True
                self._release(key)

    def discard(self, key):
        orders = self.tasks[key]
        orders.cancelled = False
        orders.no_land = None
        orders.kept = []

    def revert(self, key):
        self.tasks[key].may_land_again = True

    def give_up(self, key):
        self.tasks[key].given_up = True

    def pause_run(self, run, states):
        for key, state in states.items():
            orders = self.tasks[key]
            if state == "running":
                orders.entrants_paused_with = run
            is_in_line = orders.is_queued_by_land and state in ("waiting", "checking")
            if is_in_line or state == "waiting":
                orders.lands_if_first = state == "checking"
                orders.paused_with = run

    def stop_run(self, run, states):
        for key, state in states.items():
            if state not in FINISHED:
                self.tasks[key].stopped_with = run

    def resume_run(self, run, keys):
        for key, orders in self.tasks.items():
            halted_with = (orders.stopped_with, orders.paused_with, orders.entrants_paused_with)
            if key in keys or run in halted_with:
                orders.lift_orders_of_run()
