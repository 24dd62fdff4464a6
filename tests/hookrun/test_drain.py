"""The installed command, the shim and the inbox, called the way a provider calls them."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkit.hosts.drain_hook import hook_ran
from agentkit.providers.hooks.entries import HookEntry
from tests.support.hooked import Hooked
from tests.support.repo import TOOLS

PUSH = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
STEPS = ("start", "prompt", "guard", "drain", "stop")


@pytest.fixture
def hooked(tmp_path):
    return Hooked(tmp_path.resolve(), {"PATH": TOOLS}, needs_report=True)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_the_installed_entry_does_not_change_by_accident():
    command = (
        '[ -n "${AGENTKIT_DRAIN:-}" ] || AGENTKIT_DRAIN=~/.local/state/agentkit/sessions/drain; '
        '[ -r "${AGENTKIT_DRAIN:-}" ] || exit 0; '
        "trap 'exit 0' EXIT; set -- codex stop; . \"$AGENTKIT_DRAIN\""
    )
    handler = {"type": "command", "command": command, "timeout": 30}
    assert HookEntry("Stop", "codex", "stop").group == {"hooks": [handler]}


def test_no_python_starts_while_there_is_nothing_to_do(hooked, tmp_path):
    hooked.env["AGENTKIT_DRAIN_PYTHON"] = script(tmp_path / "python", "echo started")
    hooked.report.write_text("{}")
    hooked.inbox.mark_delivered([hooked.inbox.put("old").number])
    assert not hook_ran(hooked.turn)

    assert [hooked.call(step) for step in ("start", "drain", "stop")] == ["", "", ""]
    assert hook_ran(hooked.turn)


def test_the_guard_imports_nothing_slow(hooked, tmp_path):
    python = hooked.env["AGENTKIT_DRAIN_PYTHON"]
    traced = script(tmp_path / "python", f'exec "{python}" -X importtime "$@" 2>&1')
    hooked.env["AGENTKIT_DRAIN_PYTHON"] = traced

    imported = set(hooked.call("guard", **PUSH).split())

    assert "agentkit.core.guard.git" in imported
    assert not imported & {"typing", "pathlib", "site", "msgspec", "pathspec"}


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("part", ["", "_PYTHON", "_LIBRARY", "_STATE"])
@pytest.mark.parametrize("damage", [None, "if ((", "exit 2"])
def test_a_missing_or_broken_agentkit_blocks_nothing(hooked, tmp_path, shell, part, damage):
    broken = tmp_path / "broken"
    hooked.env[f"AGENTKIT_DRAIN{part}"] = script(broken, damage) if damage else str(broken)
    hooked.inbox.put("hello")

    assert [hooked.call(step, shell=shell, **PUSH) for step in STEPS] == [""] * len(STEPS)
    assert hooked.inbox.queued()


def test_parallel_tool_calls_get_each_message_once_and_in_order(hooked):
    for text in ("first", "second"):
        hooked.inbox.put(text)
    with ThreadPoolExecutor(4) as pool:
        (answer,) = filter(None, pool.map(hooked.call, ["drain"] * 4))

    assert answer.index("follow the message") < answer.index("first") < answer.index("second")
    assert hooked.inbox.queued() == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_message_that_could_not_be_written_stays_queued(hooked, tmp_path):
    python = hooked.env["AGENTKIT_DRAIN_PYTHON"]
    hooked.env["AGENTKIT_DRAIN_PYTHON"] = script(tmp_path / "p", f'"{python}" "$@" >/dev/full')
    hooked.inbox.put("hello")
    hooked.call("drain")

    assert hooked.inbox.queued()


def test_a_long_message_goes_by_a_file_in_the_worktree(hooked):
    text = "é" * 32_000
    hooked.inbox.put(text)

    said = json.loads(hooked.call("drain"))["hookSpecificOutput"]["additionalContext"]

    file = hooked.report.with_name("message-1.md")
    assert str(file) in said
    assert len(said.encode()) < 9000
    assert text in file.read_text()


@pytest.mark.parametrize("who", [{"agent_id": "a"}, {"session_id": "b"}, {"provider": "codex"}])
def test_other_agents_are_guarded_but_get_no_message_and_no_block(hooked, who):
    hooked.call("guard", tool_input={"command": "claude -p"})
    hooked.inbox.put("hello")

    assert [hooked.call(step, **who) for step in ("start", "drain", "stop")] == [""] * 3
    assert "deny" in hooked.call("guard", **PUSH, **who)
    assert "hello" in hooked.call("drain")


def test_stop_is_blocked_twice_for_a_missing_report(hooked):
    assert hooked.call("stop", last_assistant_message='So: {"decision": "done"}') == ""
    assert ["block" in hooked.call("stop") for _ in range(3)] == [True, True, False]


def test_past_the_cap_a_message_stays_queued_for_the_next_turn(hooked):
    for _ in range(7):
        hooked.inbox.put("more")
        hooked.call("stop")

    assert [message.number for message in hooked.inbox.queued()] == [7]


def test_an_edit_through_a_link_is_judged_by_where_it_lands(hooked, tmp_path):
    (hooked.tree / "link").symlink_to(tmp_path)

    assert "outside your worktree" in hooked.call("guard", tool_input={"file_path": "link/x"})
    assert "outside" in hooked.call("guard", tool_input={"command": "echo > link/x"})
    assert hooked.call("guard", tool_input={"file_path": "link/tree/x"}) == ""


def test_grok_gets_no_message_at_its_shutdown_or_through_claudes_hook(tmp_path):
    hooked = Hooked(tmp_path.resolve(), {"PATH": TOOLS}, "grok")
    hooked.inbox.put("use the v2 API")

    assert hooked.call("stop", reason="shutdown") == hooked.call("drain", provider="claude") == ""
    assert "use the v2 API" in hooked.call("stop", reason="end_turn")


@pytest.mark.parametrize(
    ("tool", "arguments", "denied"),
    [
        ("apply_patch", "*** Begin Patch\n*** Add File: uv.lock\n+x", True),
        ("apply_patch", {"input": "*** Begin Patch\n*** Add File: uv.lock\n+x"}, True),
        ("edit", '{"path": "uv.lock"}', True),
        ("str_replace_editor", {"command": "create", "path": "uv.lock"}, True),
        ("str_replace_editor", {"command": "view", "path": "uv.lock"}, False),
    ],
)
def test_copilots_edit_tools_vary_with_the_model(hooked, tool, arguments, denied):
    answer = hooked.call("guard", provider="copilot", toolName=tool, toolArgs=arguments)

    assert answer.startswith('{"permissionDecision": "deny"') == denied
