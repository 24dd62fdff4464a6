"""`--help` is grouped by job, and a word that is no command gets the command that was meant."""

import re
import shlex

import pytest
import typer
from typer.testing import CliRunner

from agentkit.cli import suggestions
from agentkit.cli.app import COMMAND_GROUPS, build_app
from agentkit.core.errors import UsageError
from tests.support.repo import Repo

APP = build_app(None)
ROOT = typer.main.get_command(APP)


def hint_for(line):
    with pytest.raises(UsageError) as raised:
        ROOT.main(shlex.split(line), prog_name="agentkit", standalone_mode=False)
    return raised.value.hint


@pytest.fixture(autouse=True)
def outside_any_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_lists_each_command_once_under_its_heading():
    text = CliRunner().invoke(APP, ["--help"]).output

    sections = re.findall(r"(?m)^(\w[\w ]+):\n((?:  .*\n)+)", text)
    listed = {heading: tuple(re.findall(r"(?m)^  (\w+)  ", rows)) for heading, rows in sections}
    del listed["Options"]
    assert list(listed.items()) == list(COMMAND_GROUPS.items())
    assert sorted(name for names in listed.values() for name in names) == sorted(ROOT.commands)


def test_one_command_is_built_without_the_others():
    assert list(typer.main.get_command(build_app("status")).commands) == ["status"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("stop", "cancel"),
        ("stop A.1", "cancel A.1"),
        ("stop --task=A.1", "cancel --help"),
        ("undo --dry-run A.1", "revert --help"),
        ("hooks rm claude", "hooks uninstall --help"),
        ("approve --json", "review"),
        ("stop A.1 A.2", "cancel --help"),
        ("retry", "resume TASK"),
        ("retry A.1 --detach", "resume A.1 --detach"),
        ("list --plan 'my plan.md'", "tasks --plan 'my plan.md'"),
        ("ps -a", "status --help"),
        ("undo", "revert TASK"),
        ("approve A.1", "review --accept A.1"),
        ("help run", "run --help"),
        ("version", "--version"),
        ("stauts", "status"),
        ("confg show", "config show"),
        ("config get", "config show"),
        ("mcp serve", "mcp"),
    ],
)
def test_the_command_that_was_meant_is_suggested(typed, meant):
    assert hint_for(typed) == f"did you mean `agentkit {meant}`?"


def test_a_word_like_no_command_gets_the_list():
    assert hint_for("xyzzy") == "`agentkit --help` lists the commands"
    assert hint_for("config") == "add one of: show, set"


def test_every_suggestion_names_a_command_and_hides_none():
    for name, table in suggestions._OTHER_WORDS.items():
        group = ROOT.commands[name] if name else ROOT
        for meant, words in table.items():
            assert meant.partition(" ")[0] in (*group.commands, "", "--version")
            assert set(words).isdisjoint(group.commands)


def test_an_unknown_command_exits_with_2(tmp_path):
    result = Repo(tmp_path).plain("stop", "A.1", exits=2)

    assert result.err == (
        "error: agentkit has no command 'stop'\nhint: did you mean `agentkit cancel A.1`?\n"
    )
