"""A worker cannot quietly leave settings or hooks in its provider's home."""

import json
import sys

import pytest

from agentkit.core.settings import ProviderSettings, Settings
from agentkit.hosts.sandbox import provider_settings
from agentkit.providers import BUILT_IN, provider_named
from agentkit.providers.base import Launch
from tests.support.acp import AGENT
from tests.support.real import on_system
from tests.support.sandbox import needs_landlock, needs_mounts, succeeded, trying

ATTEMPTS = trying(
    "tried",
    session="echo x >~/.claude/session.jsonl",
    settings="echo x >>~/.claude/settings.json",
    hook="echo x >~/.claude/hooks/new.sh",
    instructions="echo x >~/.claude/CLAUDE.md",
)
EVERYTHING = {"session", "settings", "hook", "instructions"}


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.fixture
def repo(repo):
    """A repository whose provider is a script. By its name, it has Claude Code's files."""
    write(repo.home / ".claude/settings.json", "{}")
    (repo.home / ".claude/hooks").mkdir()
    write(repo.base / "attempts", ATTEMPTS + "echo hi >hello.txt")
    command = {"command": ["sh", str(repo.base / "attempts")]}
    repo.settings(run={"provider": "claude"}, providers={"claude": command})
    return repo.plan("- [ ] T1 Greet")


def reported(ran):
    (warning,) = (each for each in ran.json["warnings"] if "changed while the worker ran" in each)
    names = ("session.jsonl", "settings.json", "new.sh", "CLAUDE.md")
    return {name for name in names if name in warning}


@needs_landlock
@needs_mounts
def test_existing_settings_are_read_only_and_new_ones_are_reported(repo):
    ran = repo.agentkit("run", "T1")

    assert succeeded(repo, "tried") == {"session", "instructions"}
    assert reported(ran) == {"CLAUDE.md"}


@pytest.mark.parametrize("system", ["plain user without mounts", "sandbox off"])
def test_what_cannot_be_denied_is_reported(repo, system):
    repo = repo.unconfined() if system == "sandbox off" else on_system(repo, system)

    ran = repo.agentkit("run", "T1")

    assert succeeded(repo, "tried") == EVERYTHING
    assert reported(ran) == {"settings.json", "new.sh", "CLAUDE.md"}


@needs_landlock
@needs_mounts
def test_a_resident_acp_agent_is_held_and_watched_too(repo):
    script = repo.base / "agent.py"
    script.write_text(f"import os; os.system('sh {repo.base}/attempts'); report()")
    repo.settings(providers={"claude": {"acp": [sys.executable, "-I", "-S", AGENT, str(script)]}})

    ran = repo.agentkit("run", "T1")

    assert succeeded(repo, "tried") == {"session", "instructions"}
    assert reported(ran) == {"CLAUDE.md"}


@needs_landlock
def test_only_the_worker_can_read_the_key_file_that_its_variable_names(repo):
    key = repo.home / "key.json"
    key.write_text("made up")
    repo.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(key)
    repo.user_settings(providers={"claude": {"credentials": ["GOOGLE_APPLICATION_CREDENTIALS"]}})
    write(repo.base / "attempts", f"cat {key} >hello.txt")
    write(repo.base / "check", trying("check", key=f"cat {key}"))

    repo.settings(run={"checks": [f"sh {repo.base}/check"]}).agentkit("run", "T1")

    assert (repo.read("hello.txt"), succeeded(repo, "check")) == ("made up", set())


def warning_after(tmp_path, agent, name, before, after):
    file = tmp_path / name
    if before is not None:
        write(file, before)
    provider_settings.record(tmp_path / "dispatch", BUILT_IN[agent].files({"HOME": str(tmp_path)}))
    write(file, after)
    return provider_settings.warning(tmp_path / "dispatch")


SERVER = {"mcpServers": {"new": {"command": "x"}}}


@pytest.mark.parametrize(
    ("agent", "name", "before", "after"),
    [
        ("claude", ".claude.json", "{}", json.dumps(SERVER)),
        ("claude", ".claude.json", None, json.dumps({"projects": {"/a.b": SERVER}})),
        ("claude", ".claude.json", "{}", "{broken"),
        ("claude", ".claude/local/node_modules/@anthropic-ai/claude-code/cli.js", "old", "newer"),
        ("codex", ".codex/config.toml", "", "[mcp_servers.new]\ncommand = 'x'"),
        ("codex", ".codex/config.toml", "", "[hooks.state.new]\ntrusted_hash = 'x'"),
        ("codex", ".codex/skills/new/SKILL.md", None, "x"),
        ("grok", ".grok/bin/grok", "old", "newer"),
        ("grok", ".grok/managed_config.toml", None, "[mcp_servers.new]\ncommand = 'x'"),
        ("pi", ".pi/agent/extensions/new.js", None, "x"),
        ("copilot", ".copilot/config.json", "// Managed.\n{}", '{"hooks": {"agentStop": ["x"]}}'),
        ("gemini", ".gemini/settings.json", "{}", json.dumps(SERVER)),
        ("opencode", ".config/opencode/plugins/new.js", None, "x"),
    ],
)
def test_a_new_setting_or_program_is_reported_once(tmp_path, agent, name, before, after):
    assert name in warning_after(tmp_path, agent, name, before, after)
    assert provider_settings.warning(tmp_path / "dispatch") is None


@pytest.mark.parametrize(
    ("agent", "name", "before", "after"),
    [
        (
            "claude",
            ".claude.json",
            None,
            '{"numStartups": 2, "projects": {"/a": {"mcpServers": {}}}}',
        ),
        ("claude", ".claude/settings.json", "{}", "{}"),
        ("codex", ".codex/config.toml", "a = 1", "a = 1\n[projects.'/a']\ntrust_level = 'trusted'"),
        ("codex", ".codex/skills/.system/new/SKILL.md", None, "x"),
        ("grok", ".grok/config.toml", None, "marketplace.default_skills_installs_purged = true"),
        ("copilot", ".copilot/config.json", None, '// Managed.\n{"firstLaunchAt": "today"}'),
    ],
)
def test_a_clis_own_bookkeeping_is_not_reported(tmp_path, agent, name, before, after):
    assert warning_after(tmp_path, agent, name, before, after) is None


@pytest.mark.parametrize("agent", BUILT_IN)
def test_no_provider_gets_a_folder_that_others_share(tmp_path, agent):
    files = BUILT_IN[agent].files({"HOME": str(tmp_path)})

    assert files.state
    assert all(agent in str(path.relative_to(tmp_path)) for path in files.state)


def test_a_clouds_login_is_readable_only_while_it_serves_the_model(tmp_path):
    claude, env = BUILT_IN["claude"], {"HOME": str(tmp_path)}
    assert tmp_path / ".aws" not in claude.files(env).private

    write(tmp_path / ".claude/settings.json", '{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}')
    assert tmp_path / ".aws" in claude.files(env).private


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        (("/opt/bin/codex", "exec"), "/me/.codex"),
        (("npx", "-y", "@agentclientprotocol/claude-agent-acp@0.49.0"), "/me/.claude"),
        (("env", "CODEX_HOME=/other", "codex-acp"), "/other"),
        (("gemini", "--acp"), "/me/.gemini"),
        (("sh", "worker.sh", "claude"), None),
    ],
)
def test_a_configured_provider_has_the_files_of_the_cli_that_it_runs(command, folder):
    settings = Settings(providers={"mine": ProviderSettings(acp=command)})

    state = provider_named("mine", settings).files({"HOME": "/me"}).state

    assert [str(path) for path in state] == ([folder] if folder else [])


@pytest.mark.parametrize("options", [{}, {"read_only": True}, {"session": "old"}])
@pytest.mark.parametrize("confined", [True, False])
def test_codex_has_full_access_exactly_inside_our_sandbox(confined, options):
    codex, launch = BUILT_IN["codex"], Launch(confined=confined, **options)

    for argv in (codex.argv(launch), codex.interface(launch, "b"), codex.compaction(launch).argv):
        assert ("--sandbox=danger-full-access" in argv) is confined
