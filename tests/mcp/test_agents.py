"""The real, pinned agent CLIs as the MCP server's clients."""

import json

import pytest

from tests.support.model_server import shell, tool
from tests.support.real import ALL_AGENTS, reports
from tests.support.real import model as model

GREET = {
    "mode": "custom",
    "extra_instructions": "Write the greeting",
    "validation_commands": ["grep hi hello.txt"],
}
# A scripted model would call the tool before a slow machine has started the server.
WAIT_FOR_SERVERS = {
    "MCP_CONNECTION_NONBLOCKING": "0",
    "MCP_CONNECT_TIMEOUT_MS": "90000",
    "MCP_TIMEOUT": "90000",
}


@pytest.mark.exhaustive
def test_claude_code_dispatches_to_codex(repo, model):
    model.script("Delegate this", tool("mcp__agentkit__dispatch", GREET | {"executor": "codex"}))
    model.script("Write the greeting", shell("echo hi > hello.txt"), reports("Greeted."))
    assert repo.agentkit("mcp", "install").json == {"installed": ["claude"]}
    repo.agentkit("init", "--skill")
    repo.env |= WAIT_FOR_SERVERS

    caller = repo.run("claude", "-p", "--allowedTools=mcp__agentkit", stdin="Delegate this")

    assert caller.code == 0, caller
    first, *_, last = model.requests_for("Delegate this")
    assert "Hand coding work to other agents" in first.text
    assert "patch_ready" in last.text
    assert {request.path for request in model.requests_for("Write the greeting")} == {
        "/v1/responses"
    }
    (file,) = repo.path.glob(".git/agentkit/dispatches/*/report.json")
    report = json.loads(file.read_text())
    assert (report["executor"], report["changed_files"]) == ("codex", ["hello.txt"])
    repo.sh(report["apply_command"])
    assert repo.read("hello.txt") == "hi\n"


@pytest.mark.exhaustive
def test_codex_dispatches_to_claude_code(repo, model):
    arguments = json.dumps(GREET | {"executor": "claude"})
    call = f"text(await tools.mcp__agentkit__dispatch({arguments}))"
    model.script("Delegate this", tool("exec", call))
    model.script("Write the greeting", shell("echo hi > hello.txt"), reports("Greeted."))
    repo.agentkit("mcp", "install", "--provider", "codex")
    repo.agentkit("init", "--skill")
    approval = '--config=mcp_servers.agentkit.default_tools_approval_mode="approve"'
    ready = "--config=mcp_servers.agentkit.required=true"

    caller = repo.run("codex", "exec", approval, ready, "-", stdin="Delegate this")

    assert caller.code == 0, caller
    first, *_, last = model.requests_for("Delegate this")
    assert "agentkit/SKILL.md" in first.text
    assert "patch_ready" in last.text, last.text[-1500:]


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agent_that_times_out_and_calls_again_gets_no_second_worker(repo, model, agent):
    repo.worker("await never")
    repo.agentkit("mcp", "install", "--provider", agent)
    if agent == "claude":
        call = tool("mcp__agentkit__dispatch", GREET)
        repo.env |= WAIT_FOR_SERVERS | {"MCP_TOOL_TIMEOUT": "5000"}
        arguments = ["-p", "--allowedTools=mcp__agentkit"]
    else:
        call = tool("exec", f"text(await tools.mcp__agentkit__dispatch({json.dumps(GREET)}))")
        settings = ('default_tools_approval_mode="approve"', "required=true", "tool_timeout_sec=5")
        arguments = ["exec", *(f"--config=mcp_servers.agentkit.{each}" for each in settings), "-"]
        command = ["env", f"NOTES={repo.notes}", "sh", str(repo.base / "worker.sh")]
        repo.settings(providers={"script": {"command": command}})
    model.script("Delegate this", call, call)

    repo.run(agent, *arguments, stdin="Delegate this")

    assert model.requests_for("Delegate this")[-1].text.count("timed out") >= 2
    repo.await_note("started")
    ledger = repo.project().ledger
    assert len(ledger.runs()) == len(ledger.dispatches()) == 1
    # Codex reports its timeout as a plain cancel, so the repeat may have to continue the attempt.
    assert len(repo.noted("started").split()) <= {"claude": 1, "codex": 2}[agent]


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", ALL_AGENTS)
def test_the_server_is_registered_and_taken_out_again(repo, model, agent):
    def listed():
        shown = repo.run(agent, "mcp", "list")
        return "agentkit" in (shown.out + shown.err).replace(str(repo.base), "")

    for action in ("install", "uninstall"):
        for _ in range(2):
            repo.agentkit("mcp", action, "--provider", agent)
        assert listed() == (action == "install")


def test_a_provider_that_cannot_be_registered_with_is_named(repo):
    repo.worker("true")

    assert "-m agentkit mcp" in repo.agentkit("mcp", "install", exits=2).error.hint
    assert (
        repo.agentkit("mcp", "install", "--provider", "codex", exits=2).error.code
        == "provider-missing"
    )
