"""Budgets in dollars, with the real agents and a scripted model."""

import json

import pytest

from tests.support.model_server import shell
from tests.support.real import model as model
from tests.support.real import reports

CLAUDE_REPLY = 0.0006
"""What Claude Code says that one scripted reply costs."""
GREET, WAVE = shell("echo hi > hello.txt"), shell("echo bye > wave.txt")
ENDLESS = [shell("true")] * 40


def replies(model):
    return sum(request.marker is not None for request in model.requests)


@pytest.mark.exhaustive
def test_claude_is_stopped_at_the_budget_and_a_larger_one_resumes_the_run(repo, model):
    model.script("# Task T1", GREET, shell("true"), shell("true"), reports("Greeted."))
    model.script("# Task T2", WAVE, reports("Waved."))
    repo.plan("- [ ] T1 Greet", "- [ ] T2 Wave")
    repo.settings(run={"provider": "claude", "budget_usd": 2.5 * CLAUDE_REPLY})

    stopped = repo.agentkit("run", "--all", exits=1).task("T1")

    assert (stopped.failure, repo.file_at(stopped.branch, "hello.txt")) == ("budget", "hi")
    assert (replies(model), stopped.cost) == (3, pytest.approx(3 * CLAUDE_REPLY))
    assert stopped.message == "the run has spent $0.0018, and its budget is $0.0015"

    repo.settings(run={"budget_usd": 1})
    ended = repo.agentkit("resume")

    assert ended.states == {"T1": "landed", "T2": "landed"}
    session = repo.agentkit("show", "T2").json["dispatches"][-1]["session"]
    assert session
    assert repo.envelope(ended.task("T2"), "result")["workerRun"] == session


@pytest.mark.exhaustive
def test_parallel_workers_share_the_budget(repo, model):
    names = ("Alpha", "Bravo", "Charlie")
    for name in names:
        model.script(name, *ENDLESS)
    repo.plan(*(f"- [ ] T{number} [P] {name}" for number, name in enumerate(names, 1)))
    budget = str(15 * CLAUDE_REPLY)

    ended = repo.agentkit("run", "--all", "--provider", "claude", "--budget-usd", budget, exits=1)

    assert {task["failure"] for task in ended.json["tasks"]} == {"budget"}
    assert 15 <= replies(model) < 30


@pytest.mark.exhaustive
def test_a_worker_that_used_its_share_continues_while_the_run_has_money(repo, model):
    model.script("Greet", *ENDLESS[:7], GREET, GREET, reports("Greeted."), reports("Greeted."))
    model.script("Wave", WAVE, reports("Waved."))
    repo.plan("- [ ] T1 [P] Greet", "- [ ] T2 [P] Wave")
    budget = str(15 * CLAUDE_REPLY)

    ended = repo.agentkit("run", "--all", "--provider", "claude", "--budget-usd", budget)

    assert (ended.task("T1").state, ended.task("T1").attempts) == ("landed", 1)


@pytest.mark.exhaustive
def test_a_turn_that_runs_out_of_time_still_counts(repo, model):
    model.script("Greet", GREET, shell("sleep 600"))
    repo.plan("- [ ] T1 Greet").settings(run={"provider": "claude", "attempts": 1})

    task = repo.agentkit("run", "T1", "--budget-usd", "1", "--timeout", "20s", exits=1).task("T1")

    assert (task.failure, task.cost) == ("timeout", pytest.approx(2 * CLAUDE_REPLY))


@pytest.mark.exhaustive
def test_pi_is_stopped_in_mid_turn(repo, model):
    file = repo.home / ".pi/agent/models.json"
    models = json.loads(file.read_text())
    price = {"input": 10_000, "output": 0, "cacheRead": 0, "cacheWrite": 0}  # $1 for each reply
    models["providers"]["scripted"]["models"][0]["cost"] = price
    file.write_text(json.dumps(models))
    model.script("Greet", GREET, shell("sleep 600"))
    repo.plan("- [ ] T1 Greet")

    task = repo.agentkit("run", "T1", "--provider", "pi", "--budget-usd", "1.5", exits=1).task("T1")

    assert (task.failure, task.cost) == ("budget", pytest.approx(2))


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", ["pi", "grok", "opencode"])
def test_a_model_without_a_price_gets_no_second_turn(repo, model, agent):
    model.script("Greet", GREET, reports("Greeted."))
    repo.plan("- [ ] T1 Greet", "- [ ] T2 Wave")

    ended = repo.agentkit("run", "--all", "--provider", agent, "--budget-usd", "5", exits=1)

    assert ended.states == {"T1": "landed", "T2": "waiting"}
    assert f"{agent} reported no cost" in ended.task("T2").message


@pytest.mark.parametrize(
    "settings",
    [
        {"run": {"provider": "codex"}},
        {"run": {"provider": "claude", "fallback": ["codex"]}},
        {"run": {"provider": "claude"}, "review": {"provider": "codex"}},
    ],
)
def test_a_provider_that_reports_no_cost_is_refused_in_any_role(repo, model, settings):
    repo.plan("- [ ] T1 Greet").settings(**settings)

    error = repo.agentkit("run", "T1", "--budget-usd", "5", exits=2).error

    assert (error.code, model.requests) == ("no-cost", [])
    assert "codex does not report its cost" in error.message
