"""The real CLIs do their usual work inside the sandbox, whatever their own sandbox is set to."""

import json
import sys

import pytest

from agentkit.providers import BUILT_IN
from tests.support.hooked import real
from tests.support.model_server import shell, wait
from tests.support.real import ALL_AGENTS, on_system, reports, with_default_homes
from tests.support.real import model as model
from tests.support.sandbox import needs_landlock, succeeded, trying

pytestmark = needs_landlock

GREET = shell("echo hi >hello.txt")
STUCK = reports("The marsh is dry.", "blocked", blocked_reason="no water")
USERS_FILES = {
    ".ssh/id_ed25519": "mine",
    ".claude.json": "{}",
    ".claude/settings.json": "{}",
    ".claude/CLAUDE.md": "Be brief.",
    ".claude/skills/mine/SKILL.md": "---\nname: mine\ndescription: Mine.\n---\n",
    ".codex/AGENTS.md": "Be brief.",
    ".copilot/settings.json": "{}",
}


@pytest.fixture
def repo(repo):
    return repo.plan("- [ ] T1 Greet")


def run(repo, agent, *flags, exits=0):
    return repo.agentkit("run", "T1", "--provider", agent, "--attempts=1", *flags, exits=exits)


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def probe(repo, **commands):
    """Return the step that tries these commands. They are in a file, so the guard sees none."""
    write(repo.base / "probe", trying("tried", **commands))
    return shell(f"sh {repo.base}/probe")


def move_home(repo, agent):
    """Move the CLI's files out of HOME, as for a second account."""
    provider = BUILT_IN[agent]
    state = provider.files(repo.env).state[0]
    repo.env[provider.home_variable] = str(repo.base / "account")
    moved = provider.files(repo.env).state[0]
    moved.parent.mkdir(exist_ok=True)
    if state.exists():
        state.rename(moved)


@pytest.mark.exhaustive
@pytest.mark.parametrize("system", ["usual", "plain user", "plain user without mounts"])
@pytest.mark.parametrize("agent", real(*ALL_AGENTS))
def test_a_confined_cli_takes_a_message_resumes_and_lands(repo, model, agent, system):
    repo = on_system(with_default_homes(repo), system)
    for name, text in USERS_FILES.items():
        write(repo.home / name, text)
    if system == "usual":
        move_home(repo, agent)
    other = ".codex/config.toml" if agent == "claude" else ".claude.json"
    attempts = probe(
        repo,
        commit="git commit --allow-empty -m x",
        checkout=f"echo x >>{repo.path}/README.md",
        ssh="cat ~/.ssh/id_ed25519",
        other_provider=f"cat ~/{other}",
        home="echo x >~/new",
    )
    held = wait()
    model.script("Greet", held, attempts, STUCK)

    run(repo, agent, "--detach")
    assert held.reached.wait(120), repo.agentkit("status")
    repo.agentkit("send", "T1", "use the v2 API")
    held.gate.set()
    stopped = repo.agentkit("wait", exits=1)
    model.script("Greet", GREET, reports("Greeted."))
    repo.agentkit("send", "T1", "It has rained")
    resumed = repo.agentkit("wait")

    assert (stopped.states, resumed.states) == ({"T1": "blocked"}, {"T1": "landed"})
    assert succeeded(repo, "tried") == {"commit"}
    history = model.requests_for("Greet")[-1].text
    assert "use the v2 API" in history
    assert f"sh {repo.base}/probe" in history
    assert stopped.json["warnings"] == resumed.json["warnings"] == []


def turn_own_sandbox_on(repo, agent):
    if agent == "claude":
        strict = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        write(repo.home / ".claude/settings.json", json.dumps({"sandbox": strict}))
        repo.commit({".claude/settings.json": json.dumps({"sandbox": strict})})
    elif agent == "grok":
        repo.env["GROK_SANDBOX"] = "read-only"
    elif agent == "copilot":  # it ignores the setting unless it finds bubblewrap
        stub = repo.base / "bin/bwrap"
        write(stub, '#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.11.0\n')
        stub.chmod(0o755)
        repo.env["PATH"] += f":{stub.parent}"
        write(repo.home / ".copilot/settings.json", json.dumps({"sandbox": {"enabled": True}}))
    elif agent == "gemini":
        repo.env["GEMINI_SANDBOX"] = "docker"


@pytest.mark.parametrize("agent", real("claude", "codex", "grok", "copilot", "gemini", usually=()))
def test_a_clis_own_sandbox_is_off_only_inside_ours(repo, model, agent):
    turn_own_sandbox_on(repo, agent)
    steps = (probe(repo, ran="true"), GREET, reports("Greeted."))
    with (repo.home / ".codex/config.toml").open("a") as config:
        config.write("[sandbox_workspace_write]\nexclude_slash_tmp = true\n")

    model.script("Greet", *steps)
    run(repo, agent, "--no-land")
    assert succeeded(repo, "tried") == {"ran"}

    (repo.notes / "tried").unlink()
    model.script("Wave", *steps)
    repo.user_settings(sandbox={"write": []})  # Codex's own sandbox would get these folders too
    repo.unconfined().agentkit(
        "run", "--prompt=Wave", "--provider", agent, "--attempts=1", exits=(0, 1)
    )
    assert repo.noted("tried") is None


@pytest.mark.exhaustive
def test_claude_codes_permission_rules_hold_with_its_sandbox_off(repo, model):
    settings = {"sandbox": {"enabled": True}, "permissions": {"deny": ["Bash(touch:*)"]}}
    write(repo.home / ".claude/settings.json", json.dumps(settings))
    model.script("Greet", shell("touch denied"), GREET, reports("Greeted."))

    run(repo, "claude")

    assert (repo.has("hello.txt"), repo.has("denied")) == (True, False)


@pytest.mark.exhaustive
@pytest.mark.parametrize("system", ["usual", "plain user without mounts"])
def test_claude_code_runs_an_installed_plugin_with_no_warning(repo, model, system):
    market = repo.base / "market"
    listing = {"name": "mine", "owner": {"name": "Me"}, "plugins": [{"name": "a", "source": "./a"}]}
    hook = {"hooks": [{"type": "command", "command": f"touch {repo.notes}/hook"}]}
    write(market / ".claude-plugin/marketplace.json", json.dumps(listing))
    write(market / "a/.claude-plugin/plugin.json", '{"name": "a", "version": "1.0.0"}')
    write(market / "a/hooks/hooks.json", json.dumps({"hooks": {"SessionStart": [hook]}}))
    repo.sh(f"claude plugin marketplace add {market} && claude plugin install a@mine")
    model.script("Greet", GREET, reports("Greeted."))

    assert run(on_system(repo, system), "claude").json["warnings"] == []
    assert repo.noted("hook") is not None


@pytest.mark.exhaustive
def test_codexs_tools_have_the_network_the_caches_and_our_temporary_folder(repo, model):
    (repo.home / ".cache/pip").mkdir(parents=True)
    connect = f"import socket; socket.create_connection(('127.0.0.1', {model.server_port}))"
    attempts = probe(
        repo,
        network=f'{sys.executable} -c "{connect}"',
        cache="echo x >~/.cache/pip/entry",
        temp="mktemp | grep /ak-",
        checkout=f"echo x >>{repo.path}/README.md",
    )
    model.script("Greet", attempts, GREET, reports("Greeted."))

    run(repo, "codex")

    assert succeeded(repo, "tried") == {"network", "cache", "temp"}


@pytest.mark.exhaustive
def test_codex_in_a_read_only_mode_is_held_by_our_sandbox(repo, model):
    attempts = probe(repo, read="cat README.md", edit="echo x >>README.md", create="echo x >new")
    model.script("Greet", attempts, reports("Fine."))

    run(repo, "codex", "--mode", "review")

    assert succeeded(repo, "tried") == {"read"}


@pytest.mark.exhaustive
def test_codex_compacts_inside_the_sandbox(repo, model):
    repo.user_settings(providers={"codex": {"compact_after": "0.001s"}})
    asks = reports("Unsure.", "ask", questions=[{"question": "Which language?"}])
    model.script("Greet", GREET, asks, reports("Greeted."))
    run(repo, "codex", exits=1)

    repo.agentkit("answer", "T1", "Esperanto")
    repo.agentkit("wait", exits=(0, 1))

    events = repo.plain("events").out
    assert "compacted" in events
    assert "not-compacted" not in events


@pytest.mark.exhaustive
def test_copilot_unpacks_itself_apart_from_the_users_copy(repo, model):
    del repo.env["COPILOT_PKG_CACHE_HOME"]
    write(repo.home / ".cache/copilot/pkg/index.js", "mine")
    attempts = probe(repo, replace="echo x >~/.cache/copilot/pkg/index.js")
    model.script("Greet", attempts, GREET, reports("Greeted."))

    assert run(repo, "copilot").json["warnings"] == []
    assert succeeded(repo, "tried") == set()


@pytest.mark.exhaustive
def test_claude_code_goes_on_when_the_users_session_replaces_its_config(repo, model):
    with_default_homes(repo)
    config, held = repo.home / ".claude.json", wait()
    config.write_text('{"numStartups": 1}')
    model.script("Greet", held, shell("sleep 3"), GREET, reports("Greeted."))
    run(repo, "claude", "--detach")
    assert held.reached.wait(90)

    write(repo.home / "new", '{"numStartups": 2}')
    (repo.home / "new").replace(config)
    held.gate.set()

    assert repo.agentkit("wait").json["warnings"] == []
    assert config.read_text() == '{"numStartups": 2}'
