"""A job stays free for a moment, if an urgent task only waits for a landing."""

import time
from types import SimpleNamespace

import pytest

from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Scheduler
from agentkit.core.states import TaskState
from agentkit.engine.supervisor.reserved_jobs import ReservedJobs
from agentkit.plans import parse_plan

CHAIN = ("A1 a", "A2 b — depends-on: A1", "A3 c — depends-on: A2", "B1 d")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=600.0)
    monkeypatch.setattr(time, "time", lambda: clock.now)
    return clock


def scheduler_of(*items):
    text = "".join(f"- [ ] {item.replace(' ', ' [P] ', 1)}\n" for item in items)
    return Scheduler(Graph(parse_plan("PLAN.md", text.encode()).tasks), active=["A1"])


def job(state=TaskState.CHECKING, name="A1"):
    parts = {"task": {"id": name}, "entry": {"state": state}, "dispatch": {"seconds": 600}}
    return SimpleNamespace(**{key: SimpleNamespace(**part) for key, part in parts.items()})


@pytest.mark.parametrize(
    ("plan", "reserved"),
    [
        (CHAIN, 1),
        (CHAIN[:3], 0),
        ((*CHAIN, "B2 e — depends-on: B1"), 0),
        (("A1 a", "A2 b — depends-on: A1, B1", *CHAIN[2:]), 0),
    ],
    ids=["longer path", "nothing else is ready", "an equal path", "it waits for more"],
)
def test_only_a_task_on_a_longer_path_is_waited_for(clock, plan, reserved):
    assert ReservedJobs().count([job()], scheduler_of(*plan)) == reserved


def test_the_wait_is_a_tenth_of_the_turn_at_most(clock):
    reserved, scheduler = ReservedJobs(), scheduler_of(*CHAIN)
    assert reserved.count([job(TaskState.RUNNING)], scheduler) == 0
    assert (reserved.count([job()], scheduler), reserved.retry_at) == (1, 660)

    clock.now = 660

    assert (reserved.count([job()], scheduler), reserved.retry_at) == (0, None)


def test_no_job_waits_once_landings_are_known_to_be_slow(clock):
    reserved, scheduler = ReservedJobs(), scheduler_of(*CHAIN)
    reserved.count([job(name="earlier")], scheduler)
    clock.now += 100

    reserved.note_end(job(TaskState.LANDED, "earlier"))

    assert reserved.count([job()], scheduler) == 0
