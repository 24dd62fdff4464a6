"""The standing rules reach the model again when a session resumes, and after a compaction."""

import json

import pytest

from agentkit.engine.run.brief import RULES
from tests.support import model_server
from tests.support.hooked import HOOKED, real
from tests.support.model_server import Request, say, shell
from tests.support.real import ALL_AGENTS, reports
from tests.support.real import model as model

GREET = shell("echo hi >hello.txt")
ASKS = reports("Unsure.", "ask", questions=[{"question": "Which language?"}])
HEADING = "The rules of your task still apply:"
SUMMARY = "Greet is half done."
_ASKS_FOR_SUMMARY = (
    "create a detailed summary",
    "CONTEXT CHECKPOINT COMPACTION",
    "produce a faithful, concise summary",
    "context summarization assistant",
)


@pytest.fixture
def repo(repo):
    return repo.plan("- [ ] T1 Greet — files: hello.txt")


@pytest.fixture
def summaries(model, repo, monkeypatch):
    """The model summarises without the rules, and counts a full context after `echo full`."""
    settings = repo.home / ".pi/agent/settings.json"
    small = {"compaction": {"keepRecentTokens": 1}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | small))
    scripted = model.answer

    def answer(path, body):
        text = Request(path, body, None).text
        if any(phrase in text for phrase in _ASKS_FOR_SUMMARY):
            step = say(f"<summary>{SUMMARY} {'The work goes on. ' * 60}</summary>")
        else:
            step = scripted(path, body)
        tokens = 990_000 if "echo full" in str(step) else 100
        monkeypatch.setattr(model_server, "INPUT_TOKENS", tokens)
        monkeypatch.setattr(model_server, "TOKENS_PER_REPLY", tokens + model_server.OUTPUT_TOKENS)
        return step

    model.answer = answer


def assert_has_rules(text):
    repeated = text.partition(HEADING)[2]
    for part in (*RULES, "Files: hello.txt.", "write your report to .agentkit/out/report.json"):
        assert part in repeated


def first_after_compaction(model):
    return next(each.text for each in model.requests_for("Greet") if SUMMARY in each.text)


def ask_and_resume(repo, model, agent):
    model.script("Greet", shell("echo one"), GREET, ASKS)
    repo.agentkit("run", "T1", "--provider", agent, exits=1)
    model.script("Greet", reports("Greeted."))
    repo.agentkit("answer", "T1", "Esperanto")
    assert repo.agentkit("wait").states == {"T1": "landed"}


@pytest.mark.parametrize("agent", real(*ALL_AGENTS, usually=("claude",)))
def test_a_resumed_turn_has_the_rules(repo, model, agent):
    ask_and_resume(repo, model, agent)

    assert_has_rules(model.requests_for("Greet")[-1].text.partition("Esperanto")[2])


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real(*HOOKED))
def test_the_rules_follow_the_compaction_of_an_idle_session(repo, model, summaries, agent):
    repo.user_settings(providers={agent: {"compact_after": "0.001s"}})

    ask_and_resume(repo, model, agent)

    resumed = next(each.text for each in model.requests_for("Greet") if "Esperanto" in each.text)
    assert SUMMARY in resumed
    assert_has_rules(resumed)


@pytest.mark.parametrize("isolate", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("agent", real(*HOOKED, usually=("claude",)))
def test_the_rules_follow_a_compaction_in_mid_turn(repo, model, summaries, agent, isolate):
    repo.user_settings(providers={agent: {"isolate": isolate}})
    steps = [shell(f"echo {word}") for word in ("one", "two", "full", "four", "five")]
    model.script("Greet", *steps, GREET, reports("Greeted."))

    repo.agentkit("run", "T1", "--provider", agent, "--attempts=1")

    assert_has_rules(first_after_compaction(model))
    assert model.requests_for("Greet")[-1].text.count(HEADING) == 1


def test_a_long_list_of_files_is_not_repeated(repo):
    files = ", ".join(f"src/module_{number}.py" for number in range(250))
    repo.plan(f"- [ ] T1 Greet — files: hello.txt, {files}")
    repo.worker('printf %s "$AGENTKIT_RULES" >hello.txt').agentkit("run", "T1")

    assert "Keep to the files that the brief allows." in repo.read("hello.txt")
    assert len(repo.read("hello.txt")) < 2000
