"""The real, pinned agent CLIs as the workers of `repo`, talking to a scripted model.

    def test_greeting(repo, model):
        model.script("Greet", shell("echo hi > hello.txt"), reports("Greeted."))
        repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "codex")

A test file gets the fixture with `from tests.support.real import model as model`.
"""

import json

import pytest

from tests.support.agents import PROVIDERS_BIN, agent_env
from tests.support.model_server import ModelServer, say

AGENTS = ("claude", "codex")
ALL_AGENTS = (*AGENTS, "grok", "pi", "copilot", "gemini", "opencode")


@pytest.fixture
def model(repo):
    """The scripted model. It also puts the agents on the PATH of `repo`, with their settings."""
    if not all((PROVIDERS_BIN / agent).exists() for agent in AGENTS):
        pytest.skip("needs the pinned agents: tests/install-providers")
    with ModelServer() as server:
        repo.env.update(agent_env(repo.home, server.url))
        yield server


def reports(summary, decision="done", **more):
    """Return the step that ends a turn with a report as its final message."""
    return say(json.dumps({"decision": decision, "summary": summary} | more))
