"""The real, pinned agent CLIs as the workers of `repo`, talking to a scripted model.

    def test_greeting(repo, model):
        model.script("Greet", shell("echo hi > hello.txt"), reports("Greeted."))
        repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "codex")

A test file gets the fixture with `from tests.support.real import model as model`.
"""

import json

import pytest

from agentkit.providers import BUILT_IN
from tests.support.agents import PROVIDERS_BIN, agent_env
from tests.support.model_server import ModelServer, say
from tests.support.plain_user import as_plain_user
from tests.support.sandbox import UNSHARE_CALL, without_system_call

AGENTS = ("claude", "codex")
ALL_AGENTS = (*AGENTS, "grok", "pi", "copilot", "gemini", "opencode")
_CREDENTIAL_HEADERS = ("Authorization", "X-Api-Key", "X-Goog-Api-Key")


@pytest.fixture
def model(repo):
    """The scripted model. It also puts the agents on the PATH of `repo`, with their settings."""
    if not all((PROVIDERS_BIN / agent).exists() for agent in AGENTS):
        pytest.skip("needs the pinned agents: tests/install-providers")
    with ModelServer() as server:
        _record_credentials(server)
        repo.env.update(agent_env(repo.home, server.url))
        yield server


def _record_credentials(server):
    """Make `server.credentials` the set of the keys and tokens that the model was sent."""
    server.credentials = set()

    class Handler(server.RequestHandlerClass):
        def do_POST(self):  # noqa: N802
            sent = filter(None, map(self.headers.get, _CREDENTIAL_HEADERS))
            server.credentials.update(value.removeprefix("Bearer ") for value in sent)
            super().do_POST()

    server.RequestHandlerClass = Handler


def reports(summary, decision="done", **more):
    """Return the step that ends a turn with a report as its final message."""
    return say(json.dumps({"decision": decision, "summary": summary} | more))


def with_default_homes(repo):
    """Unset the variables that name the agents' homes. The same folders are the defaults."""
    for provider in BUILT_IN.values():
        repo.env.pop(provider.home_variable, None)
    return repo


def on_system(repo, system):
    """Return `repo` on the "usual" system, as a "plain user", or as one "without mounts" too."""
    if system == "usual":
        return repo
    plain = as_plain_user(repo)
    if not system.endswith("without mounts"):
        return plain

    class Both(type(without_system_call(repo, UNSHARE_CALL)), type(plain)):
        """It gives up root's privileges first, and then the system call."""

    both = Both(repo.base, repo.path)
    both.env, both.config = repo.env, repo.config
    return both
