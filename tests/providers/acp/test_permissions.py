"""How an ACP agent's permission request is read."""

import pytest
from acp import schema

from agentkit.ledger.guard_rules import load_guard
from agentkit.providers.acp.permissions import ToolCall, denial_reason

OUTSIDE = "/usr/outside.txt"


@pytest.fixture(autouse=True)
def worktree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_denied(*updates, read_only=False):
    call = ToolCall()
    for update in updates:
        call = call.updated(schema.ToolCallUpdate.model_validate({"toolCallId": "1"} | update))
    return denial_reason(load_guard(None), call, read_only=read_only) is not None


def test_an_edit_that_does_not_say_its_kind_is_guarded_too():
    diff = {"type": "diff", "path": "/elsewhere", "newText": ""}
    news = schema.ToolCallUpdate.model_validate({"toolCallId": "1", "content": [diff]})

    assert ToolCall().updated(news).kind == "edit"


@pytest.mark.parametrize("kind", ["other", None, "teleport", "move"])
@pytest.mark.parametrize(
    "details",
    [
        {"locations": [{"path": OUTSIDE}]},
        {"rawInput": {"path": "../outside.txt"}},
        {"rawInput": {"outputFile": "/outside.txt"}},
        {"rawInput": {"edits": [{"file_path": "a.txt"}, {"file_path": OUTSIDE}]}},
        {"rawInput": {"paths": ["a.txt", "~/outside.txt"]}},
        {"rawInput": {"from": "a.txt", "to": OUTSIDE}},
        {"rawInput": {"uri": f"file://{OUTSIDE}"}},
        {"rawInput": {"command": "create", "path": OUTSIDE}},
        {"rawInput": {"dir_path": "/usr"}},
        {"rawInput": {"input": f"*** Begin Patch\n*** Add File: {OUTSIDE}\n+hi"}},
        {"rawInput": f'{{"filename": "{OUTSIDE}"}}'},
    ],
)
def test_a_call_that_may_write_outside_is_denied(kind, details):
    assert is_denied({"kind": kind} | details)
    assert is_denied({"kind": kind} | details, {"title": "Later"})


@pytest.mark.parametrize("kind", ["other", "edit"])
@pytest.mark.parametrize("key", ["target", "dest", "to", "output", "uri", "context_target"])
@pytest.mark.parametrize(
    "path", ["sub/../../x", "..", "/newfile", "/opt2/x/y", OUTSIDE, f"file://{OUTSIDE}", "$HOME/x"]
)
def test_a_target_outside_is_denied(kind, key, path):
    assert is_denied({"kind": kind, "rawInput": {key: path}})


@pytest.mark.parametrize("key", ["context", "where"])
@pytest.mark.parametrize("path", ["sub/../../x", "/newfile", "~"])
def test_a_path_outside_is_denied_under_an_unknown_key(key, path):
    assert is_denied({"kind": "other", "rawInput": {key: path}})


@pytest.mark.parametrize(
    "command", [{"cmd": "git push"}, {"command": "git", "args": ["push"]}, {"cmd": ["git", "push"]}]
)
def test_a_command_is_judged_in_any_usual_shape(command):
    assert is_denied({"kind": "execute", "title": "Shell", "rawInput": command})


@pytest.mark.parametrize(
    "updates",
    [
        [{"kind": "other", "rawInput": {"path": "a.txt", "content": OUTSIDE}}],
        [{"kind": "other", "rawInput": {"path": ".", "route": "/api/users"}}],
        [{"kind": "other"}],
        [{"kind": "other", "rawInput": {"target": "sub/../a.txt", "newText": "../x"}}],
        [{"kind": "edit", "rawInput": {"path": "a.txt", "replacement": "/usr/bin/env"}}],
        [{"kind": "read"}, {"kind": "other", "locations": [{"path": OUTSIDE}]}],
    ],
)
def test_reading_and_work_inside_are_allowed(updates):
    assert not is_denied(*updates)


@pytest.mark.parametrize("kind", ["other", None, "teleport", "edit", "execute", "switch_mode"])
def test_a_read_only_task_may_only_read(kind):
    assert is_denied({"kind": kind, "rawInput": {"path": "a.txt"}}, read_only=True)
