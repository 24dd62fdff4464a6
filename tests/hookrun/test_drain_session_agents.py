"""The real, pinned agent CLIs start a run, and are told of it through the drain hook."""

import json
import shlex
import subprocess
import threading

import pytest

from agentkit.providers import BUILT_IN
from tests.hookrun.test_drain_agents import with_namespace
from tests.hookrun.test_drain_session import asks
from tests.mcp.test_agents import WAIT_FOR_SERVERS
from tests.support.hooked import HOOKED, real
from tests.support.model_server import DIALECTS, say, shell, tool, wait
from tests.support.real import model as model

CALLERS = {
    "claude": ("claude", "-p", "--allowedTools=Bash,mcp__agentkit"),
    "codex": ("codex", "exec", "--sandbox=danger-full-access", "-"),
    "grok": ("grok", "--prompt-file=/dev/stdin", "--always-approve"),
    "copilot": ("copilot", "--allow-all"),
    "pi": ("pi", "--print"),
}
CODEX_MCP = ('default_tools_approval_mode="approve"', "required=true")
QUESTION, NEEDS_INPUT, FINISHED = 'asks: "Which database?"', "(needs-input)", "(finished)"


@pytest.fixture
def caller(repo, model):
    """`repo` with a task that asks. Its notify command notes the end, after the flag is set."""
    repo.plan("- [ ] T1 One").worker(asks("Which database?"))
    repo.user_settings(run={"notify": f"touch {repo.notes}/$AGENTKIT_STATE"})
    repo.env |= WAIT_FOR_SERVERS
    return repo


def install(repo, agent):
    BUILT_IN[agent].hook.install(repo.env)


def await_state(repo, state):
    return f"until [ -e {repo.notes}/{state} ]; do sleep 0.02; done"


def long_shell(agent, command):
    if agent != "codex":
        return shell(command)
    call = json.dumps({"cmd": command, "login": False, "yield_time_ms": 30_000})
    return tool("exec", f"text(await tools.exec_command({call}))")


def mcp_run(agent):
    arguments = {"tasks": ["T1"]}
    return {
        "claude": tool("mcp__agentkit__run", arguments),
        "codex": tool("exec", f"text(await tools.mcp__agentkit__run({json.dumps(arguments)}))"),
        "grok": tool("use_tool", {"tool_name": "agentkit__run", "tool_input": arguments}),
        "copilot": tool("agentkit-run", arguments),
    }[agent]


def run_script(repo, model, agent, *steps, options=(), prompt="Delegate this"):
    """Run the agent through these steps, and return the text of its last request."""
    model.script(prompt, *steps, say("Bye."), say("Bye."))
    done = repo.run(*CALLERS[agent], *options, stdin=prompt)
    assert done.code == 0, done
    return model.requests_for(prompt)[-1].text


def times_told(text):
    return [text.count(news) for news in (QUESTION, f"ended {NEEDS_INPUT}", f"ended {FINISHED}")]


@pytest.mark.parametrize("agent", real(*HOOKED, usually=("claude",)))
def test_a_run_from_the_shell(caller, model, agent):
    install(caller, agent)
    install(caller, "claude")  # Grok runs this one too
    start = f"agentkit run T1 --detach; {await_state(caller, 'needs-input')}"
    answer = f"agentkit answer T1 Postgres; {await_state(caller, 'finished')}"

    last = run_script(caller, model, agent, long_shell(agent, start), long_shell(agent, answer))

    assert times_told(last) == [1, 1, 1]


@pytest.mark.parametrize("agent", real("codex", "claude", "grok", "copilot", usually=("codex",)))
def test_a_run_through_mcp(caller, model, agent):
    install(caller, agent)
    caller.agentkit("mcp", "install", "--provider", agent)
    options = [f"--config=mcp_servers.agentkit.{each}" for each in CODEX_MCP if agent == "codex"]
    pause = long_shell(agent, await_state(caller, "needs-input"))

    last = run_script(caller, model, agent, mcp_run(agent), pause, options=options)

    assert times_told(last) == [1, 1, 0]


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real(*HOOKED))
def test_news_after_the_last_tool_call_arrives_at_stop(caller, model, agent):
    install(caller, agent)
    caller.worker(f"await go; {asks('Which database?')}")
    held = wait()

    def end_the_run():
        held.reached.wait()
        caller.note("go")
        caller.await_note("needs-input")
        held.gate.set()

    threading.Thread(target=end_the_run, daemon=True).start()
    last = run_script(caller, model, agent, long_shell(agent, "agentkit run T1 --detach"), held)

    assert times_told(last) == [1, 1, 0]
    assert len(model.requests_for("Delegate this")) == 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real("claude", "codex"))
def test_a_resumed_session_is_told_with_its_prompt_and_a_new_one_is_not(caller, model, agent):
    install(caller, agent)
    caller.worker(f"await go; {asks('Which database?')}")
    variable = BUILT_IN[agent].session_id_variables[0]
    start = f"agentkit run T1 --detach; printf %s ${variable} >{caller.notes}/session"
    run_script(caller, model, agent, long_shell(agent, start))
    caller.note("go")
    caller.await_note("needs-input")

    assert QUESTION not in run_script(caller, model, agent, shell("true"), prompt="Unrelated")

    session = caller.noted("session")
    resume = {
        "claude": ("claude", "-p", "--resume", session),
        "codex": ("codex", "exec", "resume", session, "-"),
    }
    model.script("Delegate this", say("Bye."))
    before = len(model.requests_for("Delegate this"))
    caller.run(*resume[agent], stdin="Good morning")
    (request,) = model.requests_for("Delegate this")[before:]
    assert times_told(request.text) == [1, 1, 0]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("outer", "inner"), [("claude", "codex"), ("codex", "claude")])
def test_an_agent_inside_another_is_the_caller(caller, model, outer, inner):
    install(caller, outer)
    install(caller, inner)
    start = f"agentkit run T1 --detach; {await_state(caller, 'needs-input')}"
    model.script("Count sheep", long_shell(inner, start), say("Nine."))
    (caller.base / "prompt").write_text("Count sheep")
    nested = f"{shlex.join(CALLERS[inner])} <{caller.base}/prompt >/dev/null 2>&1"
    (caller.base / "nested.sh").write_text(nested)

    last = run_script(caller, model, outer, long_shell(outer, f"sh {caller.base}/nested.sh"))

    assert times_told(last) == [0, 0, 0]
    assert times_told(model.requests_for("Count sheep")[-1].text) == [1, 1, 0]


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real("claude", "codex"))
def test_a_run_that_a_subagent_starts_is_told_to_its_parent(caller, model, agent, monkeypatch):
    install(caller, agent)
    start = f"agentkit run T1 --detach; {await_state(caller, 'needs-input')}"
    model.script("Count sheep", long_shell(agent, start), say("Nine."))
    if agent == "claude":
        task = {"description": "Sheep", "prompt": "Count sheep", "run_in_background": False}
        steps = [tool("Agent", task)]
    else:
        monkeypatch.setitem(DIALECTS, "/v1/responses", with_namespace(DIALECTS["/v1/responses"]))
        task = {"task_name": "sheep", "message": "Count sheep", "fork_turns": "none"}
        steps = [tool("spawn_agent", task), tool("wait_agent", {"timeout_ms": 60_000})]

    assert times_told(run_script(caller, model, agent, *steps)) == [1, 1, 0]
    assert times_told(model.requests_for("Count sheep")[-1].text) == [0, 0, 0]


@pytest.mark.exhaustive
def test_after_a_clear_the_same_mcp_server_serves_the_new_session(caller, model):
    install(caller, "claude")
    caller.agentkit("mcp", "install", "--provider", "claude")
    pause = shell(await_state(caller, "needs-input"))
    model.script("Say hello", say("Hello."))
    model.script("Delegate this", mcp_run("claude"), pause, say("Bye."))
    argv = [*CALLERS["claude"], "--input-format=stream-json", "--output-format=stream-json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen([*argv, "--verbose"], cwd=caller.path, env=caller.env, **pipes) as claude:
        for prompt in ("Say hello", "/clear", "Delegate this"):
            message = {"type": "user", "message": {"role": "user", "content": prompt}}
            print(json.dumps(message), file=claude.stdin, flush=True)
            next(line for line in claude.stdout if json.loads(line)["type"] == "result")
        claude.communicate()

    assert times_told(model.requests_for("Delegate this")[-1].text) == [1, 1, 0]
