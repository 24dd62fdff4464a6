"""What users see of an ACP agent that crashes."""

import shlex

import pytest

from tests.support.acp import acp_worker

CRASH = "echo first words; echo second words >&2; printf 'last words' >&2; exit 3"
LINES = ("first words", "second words", "last words")


def assert_all_lines_are_shown(repo, task):
    for command in ("show", "logs"):
        shown = repo.plain(command, task).out
        assert [line for line in LINES if line not in shown] == []


def crash_at_start(repo, script):
    """Run `script` in the shell that then becomes the agent."""
    agent = shlex.join(repo.config["providers"]["mine"]["acp"])
    repo.settings(providers={"mine": {"acp": ["sh", "-c", f"{script}\nexec {agent}"]}})


def test_a_crash_at_the_start_shows_the_last_lines_of_both_streams(repo):
    crash_at_start(acp_worker(repo.plan("- [ ] T1 Greet"), "", attempts=1), CRASH)

    assert repo.agentkit("run", "T1", exits=1).task("T1").failure == "crash"
    assert_all_lines_are_shown(repo, "T1")


@pytest.mark.exhaustive
def test_a_crash_in_a_turn_shows_them_while_a_tool_holds_the_pipes(repo):
    script = f"import os; os.execvp('sh', ['sh', '-c', {'sleep 600 & ' + CRASH!r}])"
    acp_worker(repo.plan("- [ ] T1 Greet"), script, attempts=1)

    assert "exited with 3" in repo.agentkit("run", "T1", exits=1).task("T1").message
    assert_all_lines_are_shown(repo, "T1")


@pytest.mark.exhaustive
def test_the_crash_of_an_agent_started_in_advance_shows_them(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two")
    acp_worker(repo, "wait('crashed'); write('one.txt'); report()", attempts=1, warm=1)
    crash_at_start(repo, f"[ $AGENTKIT_TASK = T1 ] || {{ touch $NOTES/crashed; {CRASH}; }}")

    assert repo.agentkit("run", "--all", exits=1).states == {"T1": "landed", "T2": "failed"}
    assert_all_lines_are_shown(repo, "T2")
