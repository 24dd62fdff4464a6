"""The table of commands, and the one place where errors become output and an exit code."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated, NamedTuple

import typer

from agentkit import __version__, api
from agentkit.cli import (
    cluster,
    config,
    dashboard,
    filters,
    held,
    hooks,
    look,
    mcp,
    plan,
    pr,
    record,
    review,
    run,
    spawn,
    start,
    steer,
    talk,
    upkeep,
    windows,
)
from agentkit.cli.render import help_layout
from agentkit.cli.render.output import out
from agentkit.core.errors import AgentkitError, UsageError, explained

_COMMANDS: tuple[Callable[..., None], ...] = (
    *(start.init, start.demo),
    *(plan.tasks, plan.graph, run.run, spawn.spawn),
    *(look.status, look.wait, look.show, look.logs, look.diff, look.events),
    *(talk.send, talk.answer, windows.attach, steer.pause, steer.resume, steer.cancel),
    *(held.land, held.discard, held.revert),
    *(dashboard.dash, review.review),
    *(record.verify, record.why, filters.mask),
    *(upkeep.doctor, upkeep.smoke, upkeep.accounts, upkeep.gc),
)


class _Group(NamedTuple):
    about: str
    members: dict[str, Callable[..., None]]
    alone: Callable[..., None] | None = None
    """What it does when no member is named."""


_GROUPS = {
    "hooks": _Group(
        "Manage git hooks and providers' drain hooks.",
        {"install": hooks.install, "uninstall": hooks.uninstall, "status": hooks.status},
    ),
    "mcp": _Group(
        "Serve agentkit's tools to another agent, over stdio.",
        {"install": mcp.install, "uninstall": mcp.uninstall},
        alone=mcp.serve,
    ),
    "config": _Group("Show and change settings.", {"show": config.show, "set": config.set_}),
    "pr": _Group("Offer landed work on GitHub.", {"create": pr.create, "comment": pr.comment}),
    "bridge": _Group(
        "Let other tools read a run's counts and states.",
        {
            "enable": dashboard.enable,
            "disable": dashboard.disable,
            "status": dashboard.status,
            "health": dashboard.health,
        },
    ),
    "cluster": _Group(
        "Set up and list the machines of a Dask cluster.",
        {f.__name__: f for f in (cluster.hosts, cluster.certs, cluster.scheduler, cluster.worker)},
    ),
    "envelope": _Group("Work with envelopes.", {"write": filters.write_envelope}),
}


def _version(wanted: bool) -> None:
    if wanted:
        print(f"agentkit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Run a plan's tasks with coding agents, check their work, and land it as commits.

    Start with `agentkit init` in your repository, or with `agentkit demo`.

    Example: agentkit run --all
    """


def _app(wanted: str | None) -> typer.Typer:
    """Typer takes a while over each command, so one that is named is the only one built."""
    app = typer.Typer(
        cls=help_layout.Group,
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    is_known = wanted in _GROUPS or any(command.__name__ == wanted for command in _COMMANDS)
    for command in _COMMANDS:
        if not is_known or command.__name__ == wanted:
            app.command(cls=help_layout.Command)(command)
    for name, (about, members, alone) in _GROUPS.items():
        if not is_known or name == wanted:
            example = (next(iter(members.values())).__doc__ or "").strip().rpartition("\n")[2]
            text = f"{about}\n\n{example.strip()}"
            group = typer.Typer(cls=help_layout.Group, help=text, rich_markup_mode=None)
            if alone:
                group.callback(invoke_without_command=True)(alone)
            for member, command in members.items():
                group.command(member, cls=help_layout.Command)(command)
            app.add_typer(group, name=name)
    return app


def main() -> None:
    args = sys.argv[1:]
    gc.set_threshold(50_000)  # start-up makes many objects, and little garbage
    if args[:1] == ["run"] and not {"--dry-run", "--help", "-h"}.intersection(args):
        api.expect_run()
    out.json = "--json" in (args[: args.index("--")] if "--" in args else args)
    try:
        code = _invoke(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    gc.freeze()  # or the exit would search every module for garbage
    sys.exit(code)


def _invoke(args: list[str]) -> int:
    try:
        app = _app(args[0] if args else None)
        code = app(args or ["--help"], prog_name="agentkit", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, typer.Abort):
        return 1
    except Exception as caught:  # noqa: BLE001 (users get a message, never a traceback)
        error = _explained(caught)
        out.error(error)
        return error.exit_code


def _explained(error: Exception) -> AgentkitError:
    if describe := getattr(error, "format_message", None):  # the parser's own errors
        command = getattr(getattr(error, "ctx", None), "command_path", "agentkit")
        message = describe().replace(": Value error, ", ": ", 1)
        return UsageError("usage", message, f"see `{command} --help`")
    return explained(error)
