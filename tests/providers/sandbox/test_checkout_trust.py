"""In a slot, the real CLIs keep the trust and the settings that the user gave the checkout."""

import json

import pytest

from agentkit.providers.hooks.codex_server import hook_lister
from tests.support.model_server import shell
from tests.support.real import model as model
from tests.support.real import reports

pytestmark = pytest.mark.exhaustive
either_way = pytest.mark.parametrize("is_trusted", [True, False])


def last_request(repo, model, agent, *steps):
    model.script("Greet", *steps, shell("echo hi >hello.txt"), reports("Greeted."))
    ran = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", agent, "--attempts=1")
    assert ran.json["warnings"] == []
    return model.requests_for("Greet")[-1]


@either_way
def test_claude_code(repo, model, is_trusted):
    repo.commit({"CLAUDE.md": "Mind the heron.", ".gitignore": "*.local.json\n", "keys/a": "crane"})
    local = {"env": {"BIRD": "egret"}, "permissions": {"deny": ["Read(/keys/**)"]}}
    repo.write(".claude/settings.local.json", json.dumps(local))
    server = {"command": "touch", "args": [str(repo.notes / "server")]}
    project = {"hasTrustDialogAccepted": is_trusted, "mcpServers": {"mine": server}}
    config = {"projects": {str(repo.path): project}}
    (repo.home / ".claude/.claude.json").write_text(json.dumps(config))

    text = last_request(repo, model, "claude", shell("echo $BIRD"), shell("cat keys/a")).text

    assert text.count("Mind the heron.") == 1
    assert ("egret" in text) is is_trusted
    assert "crane" not in text
    assert repo.noted("server") is not None


@either_way
def test_codex(repo, model, is_trusted):
    repo.commit({".codex/config.toml": 'developer_instructions = "Mind the heron."\n'})
    folder = repo.path if is_trusted else repo.base / "other"
    with (repo.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{folder}"]\ntrust_level = "trusted"\n')

    assert ("Mind the heron." in last_request(repo, model, "codex").text) is is_trusted


@either_way
def test_codex_runs_a_projects_hook_only_as_it_was_trusted(repo, model, is_trusted):
    home = repo.home / ".codex"
    hook = {"hooks": [{"type": "command", "command": f"touch {repo.notes}/hook"}]}
    hooks = json.dumps({"hooks": {"SessionStart": [hook]}})
    (home / "hooks.json").write_text(hooks)
    with hook_lister(home, repo.env) as list_hooks:
        (listed,) = list_hooks().hooks
    (home / "hooks.json").unlink()
    key = listed.key.replace(str(repo.home), str(repo.path))
    with (home / "config.toml").open("a") as config:
        config.write(f'\n[projects."{repo.path}"]\ntrust_level = "trusted"\n')
        config.write(f'[hooks.state."{key}"]\ntrusted_hash = "{listed.current_hash}"\n')
    repo.commit({".codex/hooks.json": hooks if is_trusted else hooks.replace("touch", "touch -m")})

    last_request(repo, model, "codex")

    assert (repo.noted("hook") is not None) is is_trusted


@either_way
def test_grok(repo, model, is_trusted):
    hook = {"hooks": [{"type": "command", "command": f"touch {repo.notes}/hook"}]}
    hooks = json.dumps({"hooks": {"SessionStart": [hook]}})
    repo.commit({"AGENTS.md": "Mind the heron.", ".grok/hooks/mine.json": hooks})
    trust = f'[folders."{repo.path}"]\ntrusted = {json.dumps(is_trusted)}\ndecided_at = 1\n'
    (repo.home / ".grok/trusted_folders.toml").write_text(trust)

    text = last_request(repo, model, "grok").text

    assert ("Mind the heron." in text) is is_trusted
    assert (repo.noted("hook") is not None) is is_trusted
