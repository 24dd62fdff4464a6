"""Entrants count against the budgets. These tests use Claude Code with a scripted model."""

import pytest

from tests.providers.test_budgets import CLAUDE_REPLY, ENDLESS, GREET, replies
from tests.support.model_server import TOKENS_PER_REPLY
from tests.support.races import states
from tests.support.real import model as model
from tests.support.real import reports

pytestmark = pytest.mark.exhaustive


def test_entrants_share_a_budget_in_dollars(repo, model):
    model.script("# Task T1", *ENDLESS, *ENDLESS)
    repo.plan("- [ ] T1 Greet — race: claude, claude, claude")

    task = repo.agentkit("run", "T1", "--budget-usd", str(15 * CLAUDE_REPLY), exits=1).task("T1")

    assert [entrant["failure"] for entrant in task.entrants] == ["budget"] * 3
    assert task.cost == pytest.approx(sum(entrant["cost"] for entrant in task.entrants))
    assert 15 <= replies(model) < 30


def test_work_that_passed_lands_although_later_entrants_spend_the_budget(repo, model):
    model.script("# Task T1", GREET, reports("Greeted."), *ENDLESS)
    repo.plan("- [ ] T1 Greet — race: claude, claude, claude")

    budget = ("--budget-tokens", str(4 * TOKENS_PER_REPLY))
    task = repo.agentkit("run", "T1", "-j", "1", *budget).task("T1")

    assert states(task) == ["landed", "failed", "cancelled"]
    assert (task.entrants[1]["failure"], task.entrants[2]["reason"]) == ("budget", "budget")
