"""The extension that is Gemini CLI's drain hook, and the dialect in which it is called."""

import json

import pytest

from agentkit.core.errors import AgentkitError
from agentkit.hookrun.drain_call import parse_call
from agentkit.providers import BUILT_IN

HOOK = BUILT_IN["gemini"].hook


def test_uninstall_leaves_the_home_as_it_was(tmp_path):
    env = {"HOME": str(tmp_path)}
    settings = tmp_path / ".gemini/settings.json"
    settings.parent.mkdir()
    settings.write_text("{} // mine")

    assert (HOOK.install(env), HOOK.install(env)) == (True, False)
    assert HOOK.status(env).installed
    assert (HOOK.uninstall(env), HOOK.uninstall(env)) == (True, False)

    assert sorted(tmp_path.rglob("*")) == [settings.parent, settings]
    assert settings.read_text() == "{} // mine"


def test_the_users_extension_of_the_same_name_is_kept(tmp_path):
    env = {"HOME": str(tmp_path)}
    manifest = tmp_path / ".gemini/extensions/agentkit/gemini-extension.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text('{"name": "agentkit"}')

    with pytest.raises(AgentkitError, match="agentkit did not create it"):
        HOOK.install(env)

    assert not HOOK.uninstall(env)
    assert list(manifest.parent.iterdir()) == [manifest]


def test_a_command_is_judged_in_the_folder_that_it_names():
    payload = {"cwd": "/slot", "tool_input": {"command": "rm a", "dir_path": "src"}}

    call = parse_call("gemini", json.dumps(payload).encode())

    assert (call.command, call.cwd) == ("rm a", "/slot/src")
