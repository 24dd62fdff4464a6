"""The table of commands, and the one place where errors become output and an exit code."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from agentkit import __version__
from agentkit.cli.group import Group
from agentkit.cli.render import help_layout
from agentkit.cli.render.output import out
from agentkit.core.errors import AgentkitError, UsageError, to_user_error

COMMAND_GROUPS: dict[str, tuple[str, ...]] = {
    "Set up and run": (
        "init",
        "demo",
        "plan",
        "tasks",
        "graph",
        "issue",
        "run",
    ),
    "Follow a run": (
        "status",
        "runs",
        "wait",
        "show",
        "logs",
        "diff",
        "dash",
    ),
    "Steer a run": (
        "send",
        "answer",
        "attach",
        "pause",
        "resume",
        "cancel",
    ),
    "Review and land": (
        "review",
        "land",
        "discard",
        "revert",
        "pr",
    ),
    "Look into history": (
        "why",
        "verify",
        "stats",
    ),
    "Settings and maintenance": (
        "doctor",
        "config",
        "accounts",
        "smoke",
        "hooks",
        "gc",
    ),
    "For other tools and machines": (
        "mcp",
        "cluster",
        "events",
        "spawn",
        "mask",
        "envelope",
        "bridge",
    ),
}
"""The headings of `--help`, and their commands. Each NAME is defined in `cli/commands/NAME.py`."""


class _Root(help_layout.Group):
    headings = COMMAND_GROUPS


def run_command(args: list[str]) -> int:
    """Run a command line, and return its exit code."""
    options = args[: args.index("--")] if "--" in args else args
    out.json = "--json" in options
    try:
        code = _invoke(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    return code


def _invoke(args: list[str]) -> int:
    """Run the command, print its error if it has one, and return the exit code."""
    try:
        app = build_app(args[0] if args else None)
        code = app(args or ["--help"], prog_name="agentkit", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, typer.Abort):
        return 1
    except Exception as caught:  # noqa: BLE001 (users get a message, never a traceback)
        error = _as_user_error(caught)
        out.error(error)
        return error.exit_code


def _as_user_error(error: Exception) -> AgentkitError:
    if hasattr(error, "format_message"):  # raised by Typer's parser, whose classes are private
        context = getattr(error, "ctx", None)
        command = getattr(context, "command_path", "agentkit")
        message = error.format_message().replace(": Value error, ", ": ", 1)
        return UsageError("usage", message, f"see `{command} --help`")
    return to_user_error(error)


def build_app(wanted: str | None) -> typer.Typer:
    """Build the application. If `wanted` is a command, only that one is imported and built."""
    app = typer.Typer(
        cls=_Root,
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [name for group in COMMAND_GROUPS.values() for name in group]
    if wanted in names:
        names = [wanted]
    for name in names:
        command = getattr(import_module(f"agentkit.cli.commands.{name}"), name)
        if isinstance(command, Group):
            app.add_typer(_group_app(command), name=name)
        else:
            app.command(name, cls=help_layout.Command)(command)
    return app


def _group_app(group: Group) -> typer.Typer:
    first = next(iter(group.subcommands.values()))
    example = (first.__doc__ or "").strip().rpartition("\n")[2].strip()
    text = f"{group.help}\n\n{example}"
    app = typer.Typer(cls=help_layout.Group, help=text, rich_markup_mode=None)
    if group.callback:
        app.callback(invoke_without_command=True)(group.callback)
    for name, command in group.subcommands.items():
        app.command(name, cls=help_layout.Command)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"agentkit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Run a plan's tasks with coding agents, check their work, and land it as commits.

    Start with `agentkit init` in your repository, or try `agentkit demo`.
    `agentkit COMMAND --help` explains a command.

    Example: agentkit run --all
    """
