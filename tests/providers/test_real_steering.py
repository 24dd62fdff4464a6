"""Steering, limits and budgets, with the real agents and a scripted model."""

import json

import pytest

from tests.support.model_server import fail, say, shell, wait
from tests.support.real import AGENTS, reports
from tests.support.real import model as model

each_agent = pytest.mark.parametrize("agent", AGENTS)
GREET = shell("echo hi > hello.txt")


def run(repo, agent, *flags, exits=0):
    return repo.agentkit(
        "run", "--all", "--provider", agent, "--attempts", "1", *flags, exits=exits
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("where", ["home", "project", "codex"])
def test_when_the_hook_is_skipped_that_is_said_and_messages_and_gates_still_hold(
    repo, model, where
):
    agent, switch = "claude", json.dumps({"disableAllHooks": True})
    if where == "home":
        (repo.home / ".claude/settings.json").write_text(switch)
    elif where == "project":
        repo.commit({".claude/settings.json": switch})
    else:
        agent, config = "codex", repo.home / ".codex/config.toml"
        config.write_text(f"features.hooks = false\n{config.read_text()}")
    held = wait()
    model.script("Greet", held, shell("echo x > secret.sql"), reports("Done."))
    repo.plan("- [ ] T1 Greet").settings(gates={"forbidden": ["*.sql"]})
    run(repo, agent, "--detach")
    assert held.reached.wait(90)
    repo.agentkit("send", "T1", "use the v2 API")
    held.gate.set()

    ended = repo.agentkit("wait", exits=1)

    assert ended.task("T1").failure == "gate"
    assert "use the v2 API" in model.requests_for("Greet")[-1].text
    assert "did not run agentkit's drain hook" in repo.plain("status").err
    found = {c["check"]: c["status"] for c in repo.agentkit("doctor").json["checks"]}
    assert (found[agent], found[f"{agent} login"], found[f"{agent} hook"]) == (
        "ok",
        "ok",
        "warning",
    )


@pytest.mark.exhaustive
@each_agent
def test_hooks_can_be_installed_and_removed_by_hand(repo, model, agent):
    def is_installed(command):
        return [
            hook["installed"]
            for hook in repo.agentkit("hooks", command, "--provider", agent).json["hooks"]
        ]

    assert [is_installed(c) for c in ("status", "install", "status", "uninstall")] == [
        [False],
        [True],
        [True],
        [False],
    ]


@pytest.mark.exhaustive
def test_a_rate_limit_spends_no_attempt(repo, model):
    model.script("Greet", GREET, fail(429), reports("Greeted."))

    task = run(repo.plan("- [ ] T1 Greet"), "codex").task("T1")

    assert (task.state, task.attempts) == ("landed", 1)


def test_a_worker_past_its_reserve_is_stopped_in_mid_turn(repo, model):
    model.script("Greet", GREET, shell("true"), shell("sleep 600"))

    task = run(repo.plan("- [ ] T1 Greet"), "claude", "--reserve-tokens", "250", exits=1).task("T1")

    assert (task.failure, repo.file_at(task.branch, "hello.txt")) == ("budget", "hi")


@pytest.mark.exhaustive
@each_agent
def test_a_task_that_the_budget_cannot_cover_does_not_start(repo, model, agent):
    model.script("Greet", GREET, reports("Greeted."))
    repo.plan("- [ ] T1 [P] Greet", "- [ ] T2 [P] Wave")

    ended = run(repo, agent, "--reserve-tokens", "1000", "--budget-tokens", "1100", exits=1)

    assert ended.states == {"T1": "landed", "T2": "waiting"}
    assert ended.task("T2").reason == "budget"
    assert repo.envelope(ended.task("T1"), "handoff")["budget"]["reserveTokens"] == 1000


def test_a_report_from_before_a_message_does_not_land_the_work(repo, model):
    held = wait()
    done = shell("""echo '{"decision": "done", "summary": "Greeted."}' > $AGENTKIT_REPORT""")
    stops = reports("Stopped.", "blocked", blocked_reason="The user said so.")
    model.script("Greet", GREET, done, held, say("All done."), stops)
    run(repo.plan("- [ ] T1 Greet"), "claude", "--detach")
    assert held.reached.wait(90)

    repo.agentkit("send", "T1", "Wrong, do not land this")
    held.gate.set()

    assert repo.agentkit("wait", exits=1).states == {"T1": "blocked"}


@pytest.mark.exhaustive
def test_an_answer_is_told_again_if_its_turn_never_got_going(repo, model):
    asks = reports("Unsure.", "ask", questions=[{"question": "Which language?"}])
    model.script("Greet", asks, GREET, reports("Greeted."))
    run(repo.plan("- [ ] T1 Greet"), "claude", exits=1)
    path = repo.env["PATH"]
    slow = '#!/bin/sh\n[ "$1" != --version ] || exit\ntouch $NOTES/starting; sleep 600\n'
    repo.write("../slow/claude", slow).sh("chmod +x ../slow/claude")
    repo.env["PATH"] = f"{repo.base}/slow:{path}"
    repo.agentkit("answer", "T1", "Esperanto")
    repo.await_note("starting")
    repo.agentkit("cancel")
    repo.env["PATH"] = path

    repo.agentkit("resume")
    assert "Esperanto" in model.requests_for("Greet")[-1].text


def test_a_home_that_cannot_be_parsed_does_not_hold_up_the_other_hooks(repo, model):
    (repo.home / ".claude/settings.json").write_text("{broken")

    result = repo.agentkit("hooks", "install", exits=1)

    assert len(result.json["errors"]) == 1
    installed = {hook["owner"] for hook in result.json["hooks"] if hook["installed"]}
    assert installed & {"git", *AGENTS} == {"git", "codex"}
    assert repo.at(repo.notes).agentkit("hooks", "uninstall", "--provider", "codex").json["changes"]
