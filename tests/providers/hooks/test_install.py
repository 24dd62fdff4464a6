"""Editing a provider's home, and leaving it as it was."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agentkit.core.errors import AgentkitError
from agentkit.providers import BUILT_IN
from agentkit.providers.hooks import json_edits
from agentkit.providers.hooks.codex_server import hook_lister
from tests.support.agents import PROVIDERS_BIN, agent_env

CLAUDE, CODEX = BUILT_IN["claude"].hook, BUILT_IN["codex"].hook
MINE = {"hooks": [{"type": "command", "command": "echo mine"}]}
real_codex = pytest.mark.skipif(not PROVIDERS_BIN.is_dir(), reason="run tests/install-providers")


@pytest.fixture
def env(tmp_path):
    return agent_env(tmp_path, "http://127.0.0.1:9")


def everything(folder):
    return {p: (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "{}",
        "{ }\n",
        "{\n}\n",
        "{ // nothing yet\n}",
        '{"z":1,"a":"é // \\u00e9"}',
        '{"hooks":{}}',
        '{"hooks": {"Stop": [ ], "Other": []}, "n": 1.50}',
        '\ufeff{\r\n\t"a": [1,], /* x */\r\n}\r\n',
        '// top\n{\n    "a": 1 // why\n}\n',
        json.dumps({"hooks": {"Stop": [MINE], "PreToolUse": [MINE]}, "b": 2}, indent=4),
    ],
)
def test_uninstall_restores_every_byte_the_mode_and_the_link(tmp_path, env, text):
    real = tmp_path / "dotfile"
    real.write_bytes(text.encode())
    real.chmod(0o640)
    (tmp_path / ".claude/settings.json").symlink_to(real)
    before = everything(tmp_path)

    assert (CLAUDE.install(env), CLAUDE.install(env)) == (True, False)
    assert CLAUDE.status(env).installed
    installed = iter(real.read_bytes().decode())
    assert all(character in installed for character in text)
    assert (CLAUDE.uninstall(env), CLAUDE.uninstall(env)) == (True, False)
    assert everything(tmp_path) == before


@pytest.mark.sampled(2)
@pytest.mark.parametrize("hook", [CLAUDE, pytest.param(CODEX, marks=real_codex)])
def test_racing_installs_add_it_once_and_a_home_made_for_it_goes_again(tmp_path, env, hook):
    before = everything(tmp_path)
    env |= dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME"), str(tmp_path / "new/home"))
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(hook.install, [env] * 3)) == 1

    assert hook.uninstall(env)
    assert everything(tmp_path) == before


def test_an_install_that_saw_half_of_a_new_home_keeps_the_others_count(tmp_path, env, monkeypatch):
    before = everything(tmp_path)
    env["CLAUDE_CONFIG_DIR"] = str(tmp_path / "new/home")
    (tmp_path / "new").mkdir()

    def overtaken(home):
        monkeypatch.undo()
        home.parent.rmdir()
        assert CLAUDE.install(env)
        return home

    monkeypatch.setattr("agentkit.providers.hooks.home.private_folder", overtaken)

    assert (CLAUDE.install(env), CLAUDE.uninstall(env)) == (False, True)
    assert everything(tmp_path) == before


@pytest.mark.parametrize(
    "text", ['{"a": 1', "[]", '{"hooks": 1}', '{"hooks": {"Stop": {}}}', "{}x"]
)
def test_a_file_that_cannot_be_parsed_is_refused(tmp_path, env, text):
    (tmp_path / ".claude/settings.json").write_text(text)
    before = everything(tmp_path)

    for action in (CLAUDE.install, CLAUDE.uninstall):
        with pytest.raises(AgentkitError, match=r"settings\.json:1"):
            action(env)
    assert "settings.json:1" in CLAUDE.status(env).problem
    assert everything(tmp_path) == before


def test_later_edits_survive_a_repair_and_an_uninstall(tmp_path, env):
    file = tmp_path / ".claude/settings.json"
    CLAUDE.install(env)
    settings = json.loads(file.read_text()) | {"disableAllHooks": True}
    settings["hooks"]["Stop"][0]["hooks"] += MINE["hooks"]
    file.write_text(json.dumps(settings))
    assert not CLAUDE.status(env).installed

    assert CLAUDE.install(env)
    assert "disableAllHooks" in CLAUDE.status(env).problem
    assert CLAUDE.uninstall(env)
    assert json.loads(file.read_text()) == {"hooks": {"Stop": [MINE]}, "disableAllHooks": True}


def test_removing_an_item_never_pulls_the_next_into_a_comment():
    text = "[1, // one\n 2, 3]"
    root = json_edits.parse(text)

    assert json_edits.parse(json_edits.without_item(text, root, root.items[1])).value == [1, 3]


def codex_sees(tmp_path, env):
    with hook_lister(tmp_path / ".codex", env) as list_hooks:
        return list_hooks().hooks


@pytest.mark.sampled(3)
@real_codex
@pytest.mark.parametrize(
    "config",
    [
        "",
        '# mine\r\nmodel = "x"',
        '[hooks.state."k"]\ntrusted_hash = "h"\n',
        "hooks = {state = {}}\n",
    ],
)
def test_codex_trusts_our_hooks_alone_and_forgets_them_again(tmp_path, env, config):
    (tmp_path / ".codex/hooks.json").write_text(json.dumps({"hooks": {"Stop": [MINE]}}))
    (tmp_path / ".codex/config.toml").write_bytes(config.encode())
    before = everything(tmp_path)

    assert CODEX.install(env)
    assert CODEX.status(env | {"PATH": ""}).trusted
    seen = codex_sees(tmp_path, env)
    assert [hook.command for hook in seen if hook.trust_status != "trusted"] == ["echo mine"]
    assert CODEX.uninstall(env | {"PATH": ""})
    assert everything(tmp_path) == before


@real_codex
def test_the_users_own_codex_hooks_stay_trusted_wherever_they_are_put(tmp_path, env):
    file, config = tmp_path / ".codex/hooks.json", tmp_path / ".codex/config.toml"
    CODEX.install(env)
    table = json.loads(file.read_text())
    table["hooks"]["Stop"].append(MINE)
    table["hooks"]["PostToolUse"].insert(0, MINE)
    file.write_text(json.dumps(table))
    assert not CODEX.status(env).trusted
    assert CODEX.install(env)
    with config.open("a") as records:
        for hook in codex_sees(tmp_path, env):
            if hook.command == "echo mine":
                records.write(f'[hooks.state."{hook.key}"]\ntrusted_hash = "{hook.current_hash}"\n')

    CODEX.uninstall(env)

    assert [hook.trust_status for hook in codex_sees(tmp_path, env)] == ["trusted"] * 2
    assert len(tomllib.loads(config.read_text())["hooks"]["state"]) == 2


def test_without_codex_nothing_is_half_installed(tmp_path, env):
    before = everything(tmp_path)

    with pytest.raises(AgentkitError, match="codex cannot be started"):
        CODEX.install(env | {"PATH": ""})
    assert everything(tmp_path) == before


@pytest.mark.parametrize("name", ["grok", "pi", "copilot"])
def test_a_hook_in_its_own_file_leaves_no_trace_and_replaces_no_other(tmp_path, env, name):
    hook, before = BUILT_IN[name].hook, everything(tmp_path)
    file = Path(hook.status(env).file)

    for home in (env, {"HOME": str(tmp_path / "new")}):
        assert (hook.install(home), hook.install(home)) == (True, False)
        assert hook.status(home).installed
        assert (hook.uninstall(home), hook.uninstall(home)) == (True, False)
        assert everything(tmp_path) == before

    file.parent.mkdir()
    file.write_text("{}")
    with pytest.raises(AgentkitError, match="agentkit did not create it"):
        hook.install(env)
    assert (hook.uninstall(env), file.read_text()) == (False, "{}")
