"""`agentkit hooks`."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer
from typer import Option

from agentkit import api
from agentkit.cli.render.output import Json, out

GitOnly = Annotated[bool, Option("--git", help="The repository's git hooks.")]
Providers = Annotated[
    list[str] | None,
    Option("--provider", metavar="NAME", help="That provider's drain hook; repeatable."),
]
AccountName = Annotated[
    str | None, Option("--account", metavar="NAME", help="One of the provider's logins.")
]


def status(
    git: GitOnly = False,
    providers: Providers = None,
    account: AccountName = None,
    json: Json = False,
) -> None:
    """Show which hooks are installed.

    Example: agentkit hooks status
    """
    _report(api.hooks_status(_owners(git, providers, account)))


def install(
    git: GitOnly = False,
    providers: Providers = None,
    account: AccountName = None,
    json: Json = False,
) -> None:
    """Install the git hooks, and the drain hook of each provider on PATH.

    Example: agentkit hooks install --provider claude
    """
    _report(api.install_hooks(_owners(git, providers, account)))


def uninstall(
    git: GitOnly = False,
    providers: Providers = None,
    account: AccountName = None,
    json: Json = False,
) -> None:
    """Remove agentkit's hooks, and put back what was there before.

    Example: agentkit hooks uninstall --git
    """
    _report(api.uninstall_hooks(_owners(git, providers, account)), listed=False)


def _owners(git: bool, providers: list[str] | None, account: str | None) -> api.HookOwners:
    project = out.project() if git else out.project_if_any()
    return api.hook_owners(project, os.environ, git=git, providers=providers or (), account=account)


def _report(hooks: api.Hooks, *, listed: bool = True) -> None:
    if out.json:
        out.object(hooks)
    else:
        _print(hooks, listed)
    if hooks.errors:
        raise typer.Exit(1)


def _print(hooks: api.Hooks, listed: bool) -> None:
    for change in hooks.changes:
        out.line(change)
    width = max((len(hook.owner) for hook in hooks.hooks), default=0)
    if not (listed or hooks.changes or hooks.errors):
        out.line("No hook of agentkit's was installed.")
    for hook in hooks.hooks if listed else ():
        state = "untrusted" if hook.trusted is False else "installed"
        state = state if hook.installed else "missing"
        colour = "green" if state == "installed" else "yellow"
        out.line(
            f"{hook.owner:{width}} {hook.name:11} ", (f"{state:10} ", colour), (hook.file, "dim")
        )
        if hook.note:
            out.line(f"{'':{width + 13}}{hook.note}")
    for error in hooks.errors:
        out.line(("error: ", "red"), error, to=sys.stderr)
