"""The drain hook under the real pinned CLIs, with a scripted model."""

import json
import shlex
import subprocess
import threading

import pytest

from agentkit.hosts.drain_hook import hook_ran
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch, Usage
from tests.support.agents import PROVIDERS_BIN, agent_env
from tests.support.hooked import HOOKED, Hooked, real
from tests.support.model_server import DIALECTS, ModelServer, say, shell, tool, wait

pytestmark = pytest.mark.skipif(not PROVIDERS_BIN.is_dir(), reason="run tests/install-providers")

BRIEF, OTHER = "Write the greeting", "Count the sheep"
DONE = say('{"decision": "done", "summary": "Greeted."}')


class Agent(Hooked):
    def __init__(self, base, name, server):
        super().__init__(base, agent_env(base / "home", server.url), name, needs_report=True)
        self.server = server
        self.home = base / "home"
        subprocess.run(["git", "init", "-q"], cwd=self.tree, env=self.env, check=True)
        BUILT_IN[name].hook.install(self.env)

    def run(self, *steps, **launch):
        """Gives the text of each request that the worker made."""
        self.server.script(BRIEF, *steps)
        self.new_turn()
        provider = BUILT_IN[self.provider]
        done = subprocess.run(
            provider.argv(Launch(**launch)),
            input=BRIEF,
            cwd=self.tree,
            env=self.env,
            capture_output=True,
            text=True,
        )
        transcript = provider.transcript(Usage())
        for line in done.stdout.splitlines():
            transcript.feed(line)
        assert transcript.finish(done.returncode).failure is None, done
        self.session = transcript.session
        return self.requests(BRIEF)

    def requests(self, marker):
        return [request.text for request in self.server.requests_for(marker)]

    def sending(self, text):
        """A step during which the user sends a message."""
        step = wait()

        def send():
            step.reached.wait()
            self.inbox.put(text)
            step.gate.set()

        threading.Thread(target=send, daemon=True).start()
        return step

    def write(self, name, text="x"):
        path = str(self.tree / name)
        if self.provider != "codex":
            return {
                "claude": tool("Write", {"file_path": path, "content": text}),
                "grok": tool("write", {"file_path": name, "content": text}),
                "pi": tool("write", {"path": f"@{name}", "content": text}),
                "copilot": tool("create", {"path": path, "file_text": text}),
            }[self.provider]
        patch = f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
        return tool("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")


@pytest.fixture(params=real(*HOOKED))
def agent(request, tmp_path):
    with ModelServer() as server:
        yield Agent(tmp_path.resolve(), request.param, server)


def first_with(text, requests):
    return next((number for number, request in enumerate(requests) if text in request), None)


@pytest.mark.parametrize("agent", real(*HOOKED, usually=HOOKED), indirect=True)
@pytest.mark.sampled(4)
def test_a_message_is_in_the_request_after_the_next_tool_call(agent):
    long = "start " + "word " * (700 if agent.provider == "grok" else 1500) + "finish-line"
    BUILT_IN["claude"].hook.install(agent.env)  # Grok runs this one too
    requests = agent.run(
        *(agent.sending("use the v2 API"), shell("true")),
        *(agent.sending("after a failure"), shell("false")),
        *(agent.sending(f"after a denial {long}!"), shell("git push")),
        *(agent.sending(f"{long}?"), shell("true")),
        DONE,
    )

    texts = ("use the v2 API", "after a failure", f"after a denial {long}!", f"{long}?")
    after_denial = 4 if agent.provider == "grok" else 3
    assert [first_with(text, requests) for text in texts] == [1, 2, after_denial, 4]
    assert requests[-1].count("use the v2 API") == 1
    assert (len(requests), agent.inbox.queued(), hook_ran(agent.turn)) == (5, [], True)


@pytest.mark.exhaustive
def test_a_denied_write_does_not_happen(agent):
    steps = (
        agent.write("uv.lock", "x" * 200_000),
        shell("echo x > PLAN.md"),
        agent.write("fine.txt"),
    )
    requests = agent.run(*steps, DONE)

    assert sorted(path.name for path in agent.tree.glob("[!.]*")) == ["fine.txt"]
    assert "uv.lock is forbidden" in requests[1]
    assert "PLAN.md is managed by agentkit" in requests[2]


@pytest.mark.sampled(3)
def test_stop_is_blocked_for_a_message_and_then_twice_for_the_report(agent):
    requests = agent.run(agent.sending("one more thing"), say("Bye."))

    assert first_with("one more thing", requests) == 1
    assert first_with("you have not written your report", requests) == 2
    assert len(requests) == 4


@pytest.mark.sampled(3)
def test_an_agent_that_the_worker_starts_gets_no_message_and_no_block(agent):
    agent.server.script(OTHER, agent.sending("for the worker"), shell("true"), say("Nine."))
    nested = shlex.join(BUILT_IN[agent.provider].argv(Launch()))
    if agent.provider == "copilot":  # it keeps these from its shell
        kept = [f"{k}={v}" for k, v in agent.env.items() if k.startswith("COPILOT_")]
        nested = f"env {shlex.join(kept)} {nested}"
    step = shell(f"echo {OTHER} | {nested}")
    if agent.provider == "codex":  # its shell tool comes back early unless told to wait
        call = json.dumps({"cmd": step.command, "login": False, "yield_time_ms": 30_000})
        step = tool("exec", f"text(await tools.exec_command({call}))")

    requests = agent.run(step, DONE, bypass_sandbox=agent.provider == "codex")

    assert ["for the worker" in text for text in agent.requests(OTHER)] == [False, False]
    assert "for the worker" in requests[-1]


def with_namespace(dialect):
    """Codex finds its tools for subagents only under their namespace."""

    def events(model, step):
        for kind, fields in dialect.events(model, step):
            if fields.get("item", {}).get("name", "").endswith("_agent"):
                fields["item"]["namespace"] = "collaboration"
            yield kind, fields

    return dialect._replace(events=events)


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real("claude", "codex", "grok", "copilot"), indirect=True)
def test_a_subagent_gets_no_message(agent, monkeypatch):
    agent.server.script(OTHER, agent.sending("for the worker"), shell("true"), say("Nine."))
    if agent.provider == "claude":
        task = {"description": "Sheep", "prompt": OTHER, "run_in_background": False}
        steps = [tool("Agent", task)]
    elif agent.provider == "grok":
        steps = [
            tool("spawn_subagent", {"description": "Sheep", "prompt": OTHER, "background": False})
        ]
    elif agent.provider == "copilot":
        task = {"description": "Sheep", "prompt": OTHER, "name": "sheep", "mode": "sync"}
        steps = [tool("task", task | {"agent_type": "general-purpose"})]
    else:
        monkeypatch.setitem(DIALECTS, "/v1/responses", with_namespace(DIALECTS["/v1/responses"]))
        task = {"task_name": "sheep", "message": OTHER, "fork_turns": "none"}
        steps = [tool("spawn_agent", task), tool("wait_agent", {"timeout_ms": 30_000})]

    requests = agent.run(*steps, DONE)

    assert ["for the worker" in text for text in agent.requests(OTHER)] == [False, False]
    assert "for the worker" in requests[-1]


@pytest.mark.sampled(2)
def test_the_users_agent_works_when_agentkit_is_gone(agent):
    agent.env["AGENTKIT_DRAIN"] += ".gone"

    requests = agent.run(agent.write("uv.lock", "x" * 200_000), say("Bye."))

    assert (agent.tree / "uv.lock").exists()
    assert len(requests) == 2


USERS_OWN = {
    "claude": (".claude", "CLAUDE.md"),
    "codex": (".codex", "config.toml"),
    "grok": (".grok", "AGENTS.md", "rules/a.md", "../.claude/CLAUDE.md"),
    "pi": (".pi/agent", "AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md"),
    "copilot": (".copilot", "copilot-instructions.md"),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real(*HOOKED, usually=("claude",)), indirect=True)
def test_isolate_drops_the_users_rules_and_skills_and_keeps_the_hook_and_the_session(agent):
    folder, *rules = USERS_OWN[agent.provider]
    skill = "---\nname: haiku-maker\ndescription: Makes a haiku.\n---\nMake one."
    files = dict.fromkeys(rules, 'developer_instructions = "Always rhyme"\n')
    for name, text in (files | {"skills/haiku-maker/SKILL.md": skill}).items():
        file = agent.home / folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + (file.read_text() if file.exists() else ""))
    for name in ("AGENTS.md", "CLAUDE.md"):
        (agent.tree / name).write_text("Indent with tabs")
    (usual,) = agent.run(DONE)
    assert ("Always rhyme" in usual, "haiku-maker" in usual) == (True, True)

    agent.run(shell("git push"), DONE, isolate=True)
    steps = agent.sending("use the v2 API"), shell("true"), DONE
    last = agent.run(*steps, isolate=True, session=agent.session)[-1]

    assert ("Always rhyme" in last, "haiku-maker" in last) == (False, False)
    assert (last.count("use the v2 API"), "agentkit: " in last) == (1, True)
    assert ("Indent with tabs" in last) == (agent.provider in ("claude", "codex", "pi"))
