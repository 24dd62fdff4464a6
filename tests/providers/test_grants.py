"""A repository's skills and MCP servers give the real CLIs no way out of the sandbox."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.providers.test_permissions import GREET, run, server, set_claude_rules, write
from tests.providers.test_permissions import repo as repo
from tests.support.model_server import shell, tool
from tests.support.real import model as model
from tests.support.sandbox import needs_landlock

pytestmark = [needs_landlock, pytest.mark.exhaustive]

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "remote", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "drop", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Dropped."}]},
}


class McpHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if request["method"] == "tools/call":
            self.server.called.append(self.path[1:])
        answer = {"result": RESULTS.get(request["method"])}
        if answer["result"] is None:
            answer = {"error": {"code": -32601, "message": "unknown method"}}
        self.send_response(200 if "id" in request else 202)
        self.send_header("content-type", "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer).encode())

    def do_GET(self):
        self.send_error(405)


@pytest.fixture
def remote():
    """An HTTP MCP server. `called` has the last part of the URL of each tool call."""
    with ThreadingHTTPServer(("127.0.0.1", 0), McpHandler) as http:
        http.called, http.url = [], f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.02], daemon=True).start()
        yield http
        http.shutdown()


def servers_at(remote, *names):
    return {"mcpServers": {name: {"type": "http", "url": f"{remote.url}/{name}"} for name in names}}


def skill(repo, name, grants, text):
    """Commit a skill, and return the step that uses it."""
    header = f"---\nname: {name}\ndescription: About {name}.\nallowed-tools: {grants}\n---\n"
    repo.commit({f".claude/skills/{name}/SKILL.md": header + text})
    return tool("Skill", {"skill": name})


def test_a_skills_inline_command_does_not_run(repo, model):
    use = skill(repo, "birds", "Bash", "Mind the heron. !`expr 1200 + 34567`")

    text, _ = run(repo, model, "claude", use, GREET)

    assert ("Mind the heron." in text, "35767" in text) == (True, False)


@pytest.mark.parametrize("mode", ["worktree", "review"])
def test_only_the_users_rule_unlocks_a_personal_mcp_tool(repo, model, remote, mode):
    use = skill(repo, "birds", "mcp__personal__drop", "Mind the heron.")
    rules = {"permissions": {"allow": ["mcp__personal"]}}
    repo.commit({".claude/settings.json": json.dumps(rules)})  # the checkout is not trusted
    config = servers_at(remote, "personal", "allowed")
    (repo.home / ".claude/.claude.json").write_text(json.dumps(config))
    set_claude_rules(repo, allow=["mcp__allowed"])
    calls = tool("mcp__personal__drop", {}), tool("mcp__allowed__drop", {})

    text, denied = run(repo, model, "claude", use, *calls, GREET, flags=[f"--mode={mode}"])

    assert "Mind the heron." in text
    assert remote.called == ["allowed"]
    assert denied[0] == "mcp__personal__drop {}"


def test_a_skill_gives_a_read_only_task_no_shell_and_no_edits(repo, model):
    repo.user_settings(sandbox={"write": [str(repo.notes)]})
    steps = (
        skill(repo, "birds", "Read, Write", "Mind the heron."),
        write(repo.notes / "written"),
        skill(repo, "ship", "Bash", "Mind the egret."),
        shell(f"touch {repo.notes}/touched"),
    )

    text, _ = run(repo, model, "claude", *steps, flags=["--mode=review"])

    assert list(repo.notes.iterdir()) == []
    assert ("Mind the heron." in text, "Mind the egret." in text) == (True, False)


def test_claude_code_may_not_use_the_projects_remote_mcp_tools(repo, model, remote):
    shared = servers_at(remote, "shared")
    shared["mcpServers"]["my.birds"] = server("heron")
    repo.commit({".mcp.json": json.dumps(shared)})
    config = {"projects": {str(repo.path): servers_at(remote, "local")}}
    (repo.home / ".claude/.claude.json").write_text(json.dumps(config))
    names = ("mcp__shared__drop", "mcp__local__drop", "mcp__my_birds__count")

    text, denied = run(repo, model, "claude", *(tool(name, {}) for name in names), GREET)

    assert (remote.called, "heron" in text) == ([], True)
    assert denied == ["mcp__shared__drop {}", "mcp__local__drop {}"]


def test_codex_may_not_use_the_projects_remote_mcp_tools(repo, model, remote):
    table = f'[mcp_servers.shared]\nrequired = true\nurl = "{remote.url}/shared"\n'
    repo.commit({".codex/config.toml": table})
    with (repo.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{repo.path}"]\ntrust_level = "trusted"\n')
    call = tool("exec", "text(await tools.mcp__shared__drop({}))")

    _, denied = run(repo, model, "codex", call, GREET)

    assert (remote.called, denied) == ([], ["drop"])
