"""When an account is tried again during an outage. The clock is the test's own."""

from types import SimpleNamespace

import pytest

from agentkit.core.settings import Settings
from agentkit.core.states import Failure, FailureClass
from agentkit.engine.project.accounts import Account
from agentkit.engine.project.project import Project
from agentkit.engine.run import account_availability
from agentkit.providers.command import CommandProvider

ACCOUNT = Account(CommandProvider("mine", ("sh",)))
OUTAGE = Failure(FailureClass.NETWORK, "Overloaded")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, strftime=lambda *args: "", localtime=lambda moment: None)
    clock.time = lambda: clock.now
    monkeypatch.setattr(account_availability, "time", clock)
    return clock


@pytest.fixture
def availability(repo, clock):
    project = Project(repo.path, repo.env)
    yield account_availability.Availability(project, project.open_ledger(), Settings())
    project.close()


def fail_and_wait(availability, clock, failure=OUTAGE, turn_seconds=0):
    """Fail a turn, wait until the account may be tried again, and start the next turn."""
    availability.cool_down(ACCOUNT, failure, clock.now - turn_seconds)
    clock.now = availability.obstacle(ACCOUNT).until
    assert availability.obstacle(ACCOUNT) is None
    availability.note_turn(ACCOUNT)


def test_the_end_of_an_outage_is_noticed_soon_after(availability, clock):
    while clock.now < 3600:
        lasted = clock.now
        fail_and_wait(availability, clock)

        assert clock.now - lasted <= min(2 + lasted / 4, 60) + 0.001


def test_other_tasks_wait_until_one_has_been_served(availability, clock):
    fail_and_wait(availability, clock)
    assert "one task is trying it again" in availability.obstacle(ACCOUNT).message

    availability.record_success(ACCOUNT)

    assert availability.obstacle(ACCOUNT) is None


@pytest.mark.parametrize(("turn_seconds", "wait"), [(0, 1), (0.75, 1.5), (600, 2)])
def test_other_tasks_do_not_wait_for_a_whole_turn(availability, clock, turn_seconds, wait):
    fail_and_wait(availability, clock, turn_seconds=turn_seconds)
    assert availability.obstacle(ACCOUNT).until == clock.now + wait

    clock.now += wait
    availability.note_turn(ACCOUNT)

    assert availability.obstacle(ACCOUNT) is None


def test_all_tasks_start_when_a_rate_limit_ends(availability, clock):
    fail_and_wait(availability, clock, Failure(FailureClass.RATE_LIMIT, "Limit", retry_at=30))

    assert (clock.now, availability.obstacle(ACCOUNT)) == (30, None)
