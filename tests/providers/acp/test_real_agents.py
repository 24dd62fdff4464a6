"""How the real Gemini CLI and OpenCode count, resume and ask for permission over ACP."""

import json

import pytest

from tests.support.model_server import TOKENS_PER_REPLY, shell, tool
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import until

pytestmark = pytest.mark.exhaustive

TASK = "# Task T1"
ASKS = reports("Unsure.", "ask", questions=[{"question": "Which colour?"}])


def price_each_reply_at_11_cents(repo):
    file = repo.home / ".config/opencode/opencode.json"
    settings = json.loads(file.read_text())
    for entry in settings["provider"]["scripted"]["models"].values():
        entry["cost"] = {"input": 1000, "output": 1000}
        entry["limit"] = {"context": 100_000, "output": 1000}
    file.write_text(json.dumps(settings))


@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_each_reply_is_counted_once_across_turns_and_processes(repo, model, agent):
    price_each_reply_at_11_cents(repo)
    model.script(TASK, ASKS, shell("echo hi >hello.txt"), shell("ls /usr /tmp"), reports("Done."))
    repo.plan("- [ ] T1 Greet").settings(run={"provider": agent, "warm_idle": "1s"})
    repo.agentkit("run", "T1", exits=1)
    until(lambda: not repo.processes())

    repo.agentkit("answer", "T1", "Teal")

    until(lambda: repo.subjects() and not repo.processes())
    task = repo.agentkit("status").task("T1")
    assert "denied" not in repo.plain("logs", "T1").out
    if agent == "gemini":
        assert task.tokens == 4 * TOKENS_PER_REPLY
    else:
        assert task.cost == pytest.approx(0.44)


def test_gemini_without_credentials_fails_as_auth_and_keeps_its_settings(repo, model):
    settings = repo.home / ".gemini/settings.json"
    before = settings.read_text()
    del repo.env["GEMINI_API_KEY"]

    result = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "gemini", exits=1)

    assert (result.task("T1").failure, settings.read_text()) == ("auth", before)


def test_opencode_may_read_outside_although_it_asks_with_the_kind_other(repo, model):
    outside = repo.write("../outside/notes.txt", "Teal").base / "outside/notes.txt"
    read = tool("read", {"filePath": str(outside)})
    model.script(TASK, read, shell(f"cp {outside} hello.txt"), reports("Done."))

    repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "opencode")

    assert "denied" not in repo.plain("logs", "T1").out
    assert repo.read("hello.txt").strip() == "Teal"
