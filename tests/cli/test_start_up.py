"""Commands start without pydantic, and read their arguments as typer's validators would."""

import sys

import typer

from agentkit.cli.app import build_app
from agentkit.cli.plain_values import skip_validators
from tests.support.repo import AGENTKIT


def parameters(command):
    yield from command.params
    for subcommand in getattr(command, "commands", {}).values():
        yield from parameters(subcommand)


def outcome(param, value):
    """Return what the command would receive, or the error."""
    context = typer.Context(typer.core.TyperCommand("any"))
    try:
        converted = param.process_value(context, value)
    except Exception as error:  # noqa: BLE001 (typer's errors are private)
        return type(error), str(error)
    return repr(list(converted) if isinstance(converted, tuple) else converted)


def test_every_parameter_is_converted_as_by_typer():
    words = ["", "a", "\udcff", "0", "4", "007", "-1", "1.5", "1.", "1e3", " 4", "4\n", "٤", "1_0"]
    words += ["100", "101", "65536", "9" * 30, "nan", "review", "Review", "dot", "result"]
    ours, theirs = (list(parameters(typer.main.get_command(build_app(None)))) for _ in range(2))

    for plain, validated in zip(skip_validators(ours), theirs, strict=True):
        if getattr(plain, "is_flag", False):
            values = [] if plain.callback else [True, False]
        elif plain.multiple or plain.nargs == -1:
            values = [(), tuple(words)]
        else:
            values = words
        for value in (plain.default, *values):
            assert outcome(plain, value) == outcome(validated, value), (plain.name, value)


def imported_by(repo, *argv):
    """Run a program, and return the modules that it imports."""
    result = repo.run("env", "PYTHONPROFILEIMPORTTIME=1", *argv)
    assert result.code == 0, result
    modules = set(result.err.split())
    assert "agentkit.core.errors" in modules
    return modules


def test_commands_do_not_import_pydantic(repo):
    repo.plan("- [ ] T1 Greet — files: hello.txt").worker("echo hi > hello.txt")
    run = "run T1 -j 2 --mode worktree --check true --timeout 5m"

    for line in (run, "status", "tasks --json", "show T1", "runs --limit 3", "config show"):
        assert "pydantic" not in imported_by(repo, AGENTKIT, *line.split()), line


def test_completion_does_not_import_pydantic(repo):
    repo.plan("- [ ] T1 Greet")
    tab = ("_AGENTKIT_COMPLETE=complete_bash", "COMP_WORDS=agentkit run T", "COMP_CWORD=2")

    assert "pydantic" not in imported_by(repo, *tab, AGENTKIT)


def test_supervisor_imports_neither_pydantic_nor_typer(repo):
    load = "from agentkit.engine.supervisor import daemon; daemon.warm_up()"

    assert not imported_by(repo, sys.executable, "-c", load) & {"pydantic", "typer"}
