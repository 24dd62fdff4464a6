"""The drain hooks that an earlier agentkit installed."""

import json
import subprocess
from pathlib import Path

import pytest

from agentkit.core.errors import AgentkitError
from agentkit.providers import BUILT_IN
from agentkit.providers.hooks import entries
from tests.providers.hooks.test_install import MINE, codex_sees, everything, real_codex
from tests.support import stored
from tests.support.agents import PROVIDERS_BIN, agent_env
from tests.support.hooked import HOOKED, Hooked, real

CODEX = BUILT_IN["codex"].hook


@pytest.fixture
def old(tmp_path):
    repo = stored.unpack(stored.FOLDER / "1.tar.gz", tmp_path.resolve())
    repo.env["PATH"] += f":{PROVIDERS_BIN}"
    yield repo
    repo.kill_everything()


def test_an_old_hook_still_steers_a_worker(old):
    hooked = Hooked(old.base, old.env)
    hooked.inbox.put("use the v2 API")
    (group,) = json.loads((old.home / ".claude/settings.json").read_text())["hooks"]["PostToolUse"]
    argv = ["sh", "-c", group["hooks"][0]["command"]]

    done = subprocess.run(argv, input="{}", env=hooked.env, capture_output=True, text=True)

    assert "use the v2 API" in done.stdout


@pytest.mark.parametrize("name", real(*HOOKED, usually=HOOKED))
@pytest.mark.parametrize("upgraded", [False, True])
def test_an_old_hook_is_recognised_replaced_and_removed(old, name, upgraded):
    hook = BUILT_IN[name].hook
    status = hook.status(old.env)
    assert (status.installed, status.outdated, status.problem) == (True, True, None)

    if upgraded:
        assert (hook.install(old.env), hook.install(old.env)) == (True, False)
        status = hook.status(old.env)
        assert (status.installed, status.outdated, status.problem) == (True, False, None)

    assert hook.uninstall(old.env)
    file = Path(status.file)
    assert not file.exists() or json.loads(file.read_text()) == {}
    if name == "codex":
        assert not (old.home / ".codex/config.toml").exists()


@real_codex
@pytest.mark.exhaustive
@pytest.mark.parametrize("command", [("init",), ("run", "T2"), ("hooks", "install")])
def test_commands_replace_an_old_hook(old, command):
    old.agentkit("config", "set", "run.provider", "codex")

    old.agentkit(*command)

    assert not CODEX.status(old.env).outdated
    assert {hook.trust_status for hook in codex_sees(old.home, old.env)} == {"trusted"}


@real_codex
@pytest.mark.sampled(3)
@pytest.mark.parametrize("config", ["hooks = {state = {}}\n", '# mine\r\nmodel = "x"', ""])
def test_after_an_upgrade_uninstall_restores_every_byte(tmp_path, monkeypatch, config):
    env = agent_env(tmp_path, "http://127.0.0.1:9")
    for name in (".codex/hooks.json", ".claude/settings.json"):
        (tmp_path / name).write_text(json.dumps({"hooks": {"Stop": [MINE], "PostToolUse": []}}))
    (tmp_path / ".codex/config.toml").write_bytes(config.encode())
    before = everything(tmp_path)
    with monkeypatch.context() as older:
        older.setattr(entries, "_SESSION_STEPS", ())
        for name in ("claude", "codex"):
            BUILT_IN[name].hook.install(env)

    for name in ("claude", "codex"):
        hook = BUILT_IN[name].hook
        assert (hook.status(env).outdated, hook.install(env)) == (True, True)
        assert hook.uninstall(env)

    assert everything(tmp_path) == before


def test_an_upgrade_that_codex_cannot_confirm_keeps_the_old_hook(old):
    before = (old.home / ".codex/hooks.json").read_text()

    with pytest.raises(AgentkitError, match="codex cannot be started"):
        CODEX.install(old.env | {"PATH": ""})

    assert (old.home / ".codex/hooks.json").read_text() == before
    assert CODEX.status(old.env).trusted
