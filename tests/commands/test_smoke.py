"""`agentkit smoke`."""

import pytest

from tests.support.model_server import fail
from tests.support.real import AGENTS, reports
from tests.support.real import model as model
from tests.support.scripts import LIMITED


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", AGENTS)
def test_smoke_makes_one_turn_and_explains_a_failure(repo, model, agent):
    model.script("tests the connection", reports("ok"), fail(401))

    (good,) = repo.agentkit("smoke", "--provider", agent).json["results"]
    assert (good["ok"], good["tokens"] > 0, len(model.requests_for("tests the connection"))) == (
        True,
        True,
        1,
    )

    bad = repo.plain("smoke", "--provider", agent, exits=1)
    assert ("auth" in bad.out, "fix: " in bad.out) == (True, True)
    assert not repo.has(".git/agentkit")


def test_smoke_does_not_wait_for_a_limit(repo):
    (result,) = repo.worker(LIMITED).agentkit("smoke", exits=1).json["results"]

    assert (result["provider"], result["failure"]) == ("script", "rate-limit")


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", ["smoke", "demo"])
def test_a_trial_installs_no_hook_for_the_session_that_calls_it(repo, command):
    repo.worker("true").env["CLAUDE_CODE_SESSION_ID"] = "mine"

    repo.agentkit(command)

    assert not (repo.home / ".claude").exists()
