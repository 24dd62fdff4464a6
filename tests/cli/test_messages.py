"""What the command line says is whole, and the commands that it suggests do what it says."""

import re

import pytest
import typer
from rich.console import Console
from rich.spinner import Spinner
from typer.core import TyperArgument
from typer.testing import CliRunner

from agentkit import api
from agentkit.cli import completion
from agentkit.cli.app import build_app
from agentkit.cli.render import help_layout, live
from tests.support.repo import Repo

APP = build_app(None)


def commands(command, path=()):
    yield path, command
    for name, member in getattr(command, "commands", {}).items():
        yield from commands(member, (*path, name))


COMMANDS = dict(commands(typer.main.get_command(APP)))
ARGUMENTS = [p for c in COMMANDS.values() for p in c.params if isinstance(p, TyperArgument)]


def help_of(*path):
    return CliRunner().invoke(build_app(path[0] if path else None), [*path, "--help"]).output


def suggested(result, start):
    return re.search(rf"(?:next: |`)({start}.*?)(?:`|  )", result.out)[1]


def test_help_is_not_cut_and_its_example_is_on_one_line():
    for path, command in COMMANDS.items():
        text = help_of(*path)

        assert not re.search(r"(?m)[a-z,]\.\.\.$|\[\[|<str>|<list", text), text
        assert f"  {command.help.splitlines()[-1].strip()}\n" in text


def test_usage_tells_what_is_optional():
    assert "run [OPTIONS] [TASK]...\n" in help_of("run")
    assert "send [OPTIONS] TASK TEXT\n" in help_of("send")


def test_every_argument_is_named_and_described():
    assert [p.name for p in ARGUMENTS if not (p.metavar and help_layout._argument_help(p))] == []


def test_arguments_that_name_a_task_complete_it(monkeypatch):
    monkeypatch.setattr(completion, "_offered", lambda incomplete, names: ["T1"])
    context = typer.Context(COMMANDS[()])
    naming = [param for param in ARGUMENTS if "TASK" in param.metavar]

    assert {tuple(item.value for item in p.shell_complete(context, "T")) for p in naming} == {
        ("T1",)
    }


@pytest.mark.exhaustive
def test_suggested_commands_mean_their_own_run_after_later_ones(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(
        """
        if [ $T = T2 ] && mkdir "$NOTES/asked"; then
            report '{"decision":"ask","summary":"?","questions":[{"id":"q","question":"A?"}]}'
        else : >$T.txt; fi
        """
    )
    first = repo.agentkit("run", "--all", "--parallel", exits=1).json["run"]
    repo.agentkit("run", "--prompt", "Later")

    shown = repo.sh(suggested(repo.plain("status", first), "git "))
    assert ("T1.txt" in shown, "Later" in shown) == (True, False)

    wait = suggested(repo.plain("answer", "T2", "yes"), "agentkit wait")
    assert repo.agentkit(*wait.split()[1:]).states == {"T1": "landed", "T2": "landed"}


@pytest.mark.exhaustive
def test_show_tells_a_failure_once_and_does_not_point_at_itself(repo):
    repo.plan("- [ ] T1 One").worker(": >x").settings(run={"checks": ["false"], "attempts": 1})
    repo.agentkit("run", "T1", exits=1)

    shown = repo.plain("show", "T1").out

    assert shown.count("failed with exit code 1") == 1
    assert re.match(r"T1  failed  One\nreason   .*\nnext     .*`agentkit resume T1`", shown)
    assert "agentkit show" not in shown


def test_live_table_keeps_a_task_that_ends_without_a_commit(repo):
    repo.worker(": >x").agentkit("run", "--mode", "direct", "--prompt", "Edit")
    console = Console(width=80, height=24)

    with console.capture() as frame:
        status = api.status(repo.project())
        console.print(live._frame(status, Spinner("dots"), console.size))

    assert ("1/1" in frame.get(), "Edit" in frame.get()) == (True, True)


def test_every_command_has_an_example_in_its_help(tmp_path):
    assert [path for path, command in COMMANDS.items() if "Example: " not in command.help] == []
    Repo(tmp_path).plain("--help")
