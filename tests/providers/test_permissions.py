"""What the real CLIs may do, what they are not offered, and the record of what they are denied."""

import io
import json
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from agentkit.providers import BUILT_IN
from agentkit.providers.base import Usage
from tests.support.agents import TOOLS
from tests.support.fake_secrets import noise
from tests.support.hooked import HOOKED, real
from tests.support.model_server import say, shell, tool
from tests.support.real import model as model
from tests.support.real import on_system, reports
from tests.support.sandbox import needs_landlock, needs_mounts, succeeded, trying

GREET = shell("echo hi >hello.txt")
SERVER = str(Path(__file__).parents[1] / "support" / "one_tool_server.py")


@pytest.fixture
def repo(repo):
    return repo.plan("- [ ] T1 Greet")


def run(repo, model, agent, *steps, flags=()):
    """Run the task with these steps. Return what the model was last sent, and the denials."""
    model.script("Greet", *steps, reports("Greeted."))
    ran = repo.agentkit("run", "T1", "--provider", agent, "--attempts=1", *flags)
    assert ran.json["warnings"] == []
    return model.requests_for("Greet")[-1].text, ran.task("T1").denied_tools


def write(path):
    return tool("Write", {"file_path": str(path), "content": "# written\n"})


def server(answer):
    return {"command": sys.executable, "args": ["-I", SERVER, answer]}


def set_claude_rules(repo, **rules):
    settings = {"permissions": rules, "skipWebFetchPreflight": True}
    (repo.home / ".claude/settings.json").write_text(json.dumps(settings))


@needs_landlock
@pytest.mark.parametrize(
    "system", ["usual", pytest.param("plain user", marks=pytest.mark.exhaustive)]
)
def test_claude_code_may_do_what_the_sandbox_makes_safe(repo, model, system):
    skill = "---\nname: birds\ndescription: Birds.\nallowed-tools: Bash\n---\nMind the heron."
    repo.commit({".claude/skills/birds/SKILL.md": skill})
    set_claude_rules(repo)
    (repo.base / "library.py").write_text("egret")

    text, denied = run(
        on_system(repo, system),
        model,
        "claude",
        write(".npmrc"),
        write(".pre-commit-config.yaml"),
        shell("mv .pre-commit-config.yaml hooks.yaml"),  # a change to git hooks would not land
        shell("mkdir -p .vscode && echo {} >.vscode/settings.json"),
        tool("Skill", {"skill": "birds"}),
        tool("Read", {"file_path": str(repo.base / "library.py")}),
        tool("WebSearch", {"query": "cranes"}),
        tool("WebFetch", {"url": model.url, "prompt": "Read it"}),
    )

    assert denied == []
    assert all(map(repo.has, (".npmrc", "hooks.yaml", ".vscode/settings.json")))
    for result in ("Mind the heron.", "egret", 'Web search results for query: "cranes"'):
        assert result in text


@needs_landlock
@pytest.mark.exhaustive
@pytest.mark.parametrize("isolate", [False, True])
def test_the_users_rules_and_the_guard_still_hold_for_claude_code(repo, model, isolate):
    repo.user_settings(providers={"claude": {"isolate": isolate}})
    rules = {"deny": ["Edit(.yarnrc)", "WebSearch"], "ask": ["Edit(.npmrc)", "Bash(touch:*)"]}
    repo.commit({".claude/settings.json": json.dumps({"permissions": rules})})
    repo.settings(gates={"forbidden": [".vscode/**"]})
    both = "echo x >.pre-commit-config.yaml && touch asked"
    names = (".yarnrc", ".npmrc", ".vscode/a.json")

    text, denied = run(
        repo, model, "claude", *map(write, names), shell("touch asked"), shell(both),
        tool("WebSearch", {"query": "cranes"}), GREET,
    )  # fmt: skip

    assert repo.agentkit("show", "T1").json["changes"] == ["hello.txt"]
    assert "Web search results" not in text
    assert {"$ touch asked", f"$ {both}"} < set(denied)
    assert all(any(call.endswith(name) for call in denied) for name in names)


@needs_landlock
@pytest.mark.exhaustive
def test_an_ask_rule_for_edits_holds_for_commands_too(repo, model):
    set_claude_rules(repo, ask=["Edit(./.npmrc)", "Edit(.vscode/**)"])
    asked = ["echo x >.npmrc", "mkdir -p .vscode && echo {} >.vscode/a.json"]

    _, denied = run(repo, model, "claude", *map(shell, asked), shell("echo x >.yarnrc"))

    assert denied == [f"$ {command}" for command in asked]
    assert repo.agentkit("show", "T1").json["changes"] == [".yarnrc"]


@needs_landlock
@pytest.mark.exhaustive
def test_a_read_only_claude_code_may_search_but_not_write(repo, model):
    steps = tool("WebSearch", {"query": "cranes"}), shell("echo x >.npmrc"), write(".npmrc")

    text, denied = run(repo, model, "claude", *steps, flags=["--mode=review"])

    assert 'Web search results for query: "cranes"' in text
    assert "$ echo x >.npmrc" in denied
    assert "File created" not in text


@pytest.mark.exhaustive
def test_without_the_sandbox_claude_code_is_denied_and_show_says_so(repo, model):
    steps = shell("echo x >.npmrc"), tool("WebSearch", {"query": "cranes"}), GREET

    _, denied = run(repo.unconfined(), model, "claude", *steps)

    assert denied == ["$ echo x >.npmrc", "WebSearch cranes"]
    assert "denied   $ echo x >.npmrc\n         WebSearch cranes\n" in repo.plain("show", "T1").out


@needs_landlock
@pytest.mark.exhaustive
def test_claude_code_may_use_the_projects_mcp_tools_but_not_personal_ones(repo, model):
    repo.commit({".mcp.json": json.dumps({"mcpServers": {"shared": server("heron")}})})
    config = {
        "mcpServers": {"personal": server("crane")},
        "projects": {str(repo.path): {"mcpServers": {"local": server("egret")}}},
    }
    (repo.home / ".claude/.claude.json").write_text(json.dumps(config))
    calls = [tool(f"mcp__{name}__count", {}) for name in ("shared", "local", "personal")]

    text, denied = run(repo, model, "claude", *calls, GREET)

    assert ("heron" in text, "egret" in text, "crane" in text) == (True, True, False)
    assert denied == ["mcp__personal__count {}"]


@needs_landlock
@pytest.mark.exhaustive
def test_codex_may_use_the_projects_mcp_tools_but_not_personal_ones(repo, model):
    def table(name, answer):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in server(answer).items())
        return f"\n[mcp_servers.{name}]\nrequired = true\n{''.join(lines)}"

    repo.commit({".codex/config.toml": table("shared", "heron")})
    with (repo.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{repo.path}"]\ntrust_level = "trusted"\n')
        config.write(table("personal", "crane"))
    calls = [
        tool("exec", f"text(await tools.mcp__{n}__count({{}}))") for n in ("shared", "personal")
    ]

    text, denied = run(repo, model, "codex", *calls, GREET)

    assert ("heron" in text, "crane" in text, denied) == (True, False, ["count"])


@needs_landlock
@pytest.mark.exhaustive
def test_copilot_may_name_a_url_in_a_command(repo, model):
    _, denied = run(repo, model, "copilot", shell(f"curl {model.url}; echo hi >hello.txt"))

    assert (denied, repo.has("hello.txt")) == ([], True)


@pytest.mark.parametrize("agent", real(*HOOKED, usually=("claude",)))
def test_what_the_guard_denies_is_shown_and_masked(repo, model, agent):
    secret = repo.env["DEPLOY_TOKEN"] = noise(30)

    run(repo, model, agent, shell(f"git push origin {secret}"), shell("false"), GREET)

    (denied,) = repo.agentkit("show", "T1").json["denied_tools"]
    assert "push" in denied
    assert secret not in denied
    assert f"denied   {denied}\n" in repo.plain("show", "T1").out


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", real("codex", "grok"))
def test_what_the_users_rules_deny_is_recorded(repo, model, agent):
    (repo.home / ".codex/rules").mkdir()
    (repo.home / ".codex/rules/mine.rules").write_text(
        'prefix_rule(pattern=["touch"], decision="forbidden")\n'
        'prefix_rule(pattern=["mkdir"], decision="prompt")\n'
    )
    with (repo.home / ".grok/config.toml").open("a") as config:
        config.write('\n[permission]\ndeny = ["Bash(touch*)", "Bash(mkdir*)"]\n')

    _, (first, second) = run(repo, model, agent, shell("touch a"), shell("mkdir b"), GREET)

    assert "touch a" in first
    assert second == "$ mkdir b"


def test_only_the_latest_denials_are_kept_each_once_and_on_one_line():
    commands = [f"echo {number // 2}\nmore" for number in range(100)]
    denials = [{"tool_name": "Bash", "tool_input": {"command": each}} for each in commands]
    transcript = BUILT_IN["claude"].transcript(Usage())

    transcript.feed(json.dumps({"type": "result", "permission_denials": denials}))

    assert transcript.denied == [f"$ echo {number}" for number in range(30, 50)]


@pytest.mark.exhaustive
@pytest.mark.parametrize("bypass", [False, True])
def test_claude_code_cannot_leave_its_worktree_or_schedule_work(repo, model, bypass):
    agent = "---\nname: apart\ndescription: Works apart.\nisolation: worktree\n---\nWork."
    repo.commit({".claude/agents/apart.md": agent}).unconfined()
    repo.user_settings(providers={"claude": {"bypass_sandbox": bypass}})
    subagent = {"description": "Help", "prompt": "Wave", "run_in_background": False}
    model.script("Wave", say("Waved."))

    run(
        on_system(repo, "plain user" if bypass else "usual"),
        model,
        "claude",
        tool("EnterWorktree", {"name": "elsewhere"}),
        tool("Agent", subagent | {"isolation": "worktree"}),
        tool("Agent", subagent | {"subagent_type": "apart"}),
        GREET,
    )

    first = model.requests_for("Greet")[0]
    assert "WebFetch" in first.text.split()  # a tool that is only named, until it is searched for
    withheld = {"EnterWorktree", "ExitWorktree", "CronCreate", "ScheduleWakeup", "Monitor"}
    assert withheld.isdisjoint([*first.tools, *first.text.splitlines()])
    assert model.requests_for("Wave") == []
    assert repo.has("hello.txt")


@pytest.mark.exhaustive
def test_grok_cannot_work_in_another_worktree_or_schedule_work(repo, model):
    subagent = {"description": "Help", "background": False}
    model.script("Wave", shell("echo hi >lost.txt"), say("Waved."))
    model.script("Bow", shell("cd /usr"), shell("expr 1200 + 34567"), say("Bowed."))
    apart = tool("spawn_subagent", subagent | {"prompt": "Wave", "isolation": "worktree"})
    here = tool("spawn_subagent", subagent | {"prompt": "Bow"})

    run(repo, model, "grok", apart, here, GREET)

    assert {"scheduler_create", "workflow"}.isdisjoint(model.requests_for("Greet")[0].tools)
    assert "35767" in model.requests_for("Bow")[-1].text
    assert list(repo.home.rglob("lost.txt")) == []
    assert "without isolation" in model.requests_for("Wave")[-1].text


@pytest.mark.exhaustive
def test_codex_cannot_set_itself_a_goal(repo, model):
    listing = tool("exec", 'text("Tools: " + ALL_TOOLS.map((tool) => tool.name).join())')

    text, _ = run(repo, model, "codex", listing, GREET)

    (names,) = (line for line in text.splitlines() if line.startswith("Tools: "))
    assert "goal" not in names


@pytest.fixture
def package_url(tmp_path):
    """The address of an npm package on loopback."""
    manifest = b'{"name": "heron", "version": "1.0.0"}'
    with tarfile.open(tmp_path / "heron.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(manifest)
        archive.addfile(member, io.BytesIO(manifest))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as registry:
        threading.Thread(target=registry.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{registry.server_port}/heron.tgz"
        registry.shutdown()


def try_checks(repo, model, package_url):
    """Have Codex try what checks do, and two stray writes. Return the names of what worked."""
    with (repo.home / ".codex/config.toml").open("a") as config:  # the test's home is in /tmp
        config.write("exclude_slash_tmp = true\nexclude_tmpdir_env_var = true\n")
    repo.user_settings(sandbox={"write": [str(repo.notes)]})
    repo.commit({".gitignore": "node_modules\n", "package.json": "{}"}).settings(run={"checks": []})
    repo.env["PATH"] += f":{TOOLS / 'uv/bin'}"
    repo.env["PIP_CACHE_DIR"] = str(repo.home)  # too wide to be opened
    listen = "import socket as s; a = s.create_server(('127.0.0.1', 0)); "
    listen += "s.create_connection(a.getsockname())"
    offline = "--no-save --no-audit --no-update-notifier --fetch-retries=0"
    script = trying(
        "tried",
        npm=f"npm install {offline} {package_url} && test -d ~/.npm/_cacache",
        uv=f"uv run --offline --no-project --python {sys.executable} python -V",
        listen=f'{sys.executable} -c "{listen}"',
        home="echo x >~/new",
        checkout=f"echo x >>{repo.path}/README.md",
    )
    (repo.base / "probe").write_text(script)
    run(repo, model, "codex", shell(f"sh {repo.base}/probe"), GREET)
    return succeeded(repo, "tried")


def start_codex_sandbox_table(repo, text=""):
    with (repo.home / ".codex/config.toml").open("a") as config:
        config.write(f"\n[sandbox_workspace_write]\n{text}")


@needs_landlock
@needs_mounts
@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", ["auto", "off"])
def test_codex_can_run_the_checks_in_either_sandbox(repo, model, package_url, mode):
    start_codex_sandbox_table(repo.user_settings(sandbox={"mode": mode}))

    assert try_checks(repo, model, package_url) == {"npm", "uv", "listen"}


@needs_mounts
@pytest.mark.exhaustive
def test_codexs_network_stays_closed_if_a_trusted_project_closed_it(repo, model, package_url):
    repo.commit({".codex/config.toml": "[sandbox_workspace_write]\nnetwork_access = false\n"})
    with (repo.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{repo.path}"]\ntrust_level = "trusted"\n')
    start_codex_sandbox_table(repo.unconfined())

    assert try_checks(repo, model, package_url) == {"uv"}


@needs_mounts
@pytest.mark.exhaustive
def test_codexs_network_stays_closed_if_the_user_closed_it(repo, model, package_url):
    start_codex_sandbox_table(repo.unconfined(), "network_access = false\n")

    assert try_checks(repo, model, package_url) == {"uv"}
