"""`agentkit hooks`: install, remove and list the git hooks and the providers' drain hooks."""

from __future__ import annotations

import os
import sys
from itertools import zip_longest
from typing import Annotated

import typer
from typer import Option

from agentkit import api
from agentkit.cli.arguments import AccountName, Json
from agentkit.cli.group import Group
from agentkit.cli.render.output import out

GitOnly = Annotated[bool, Option("--git", help="Select the repository's git hooks.")]
Providers = Annotated[
    list[str] | None,
    Option("--provider", metavar="NAME", help="Select this provider's drain hook. Repeatable."),
]


def status(
    git: GitOnly = False,
    providers: Providers = None,
    account: AccountName = None,
    json: Json = False,
) -> None:
    """Show which git hooks and drain hooks are installed.

    Example: agentkit hooks status
    """
    _report(api.hooks_status(_owners(git, providers, account)))


def install(
    git: GitOnly = False,
    providers: Providers = None,
    account: AccountName = None,
    json: Json = False,
) -> None:
    """Install the git hooks and the drain hooks.

    A drain hook goes into a provider's own settings, outside the repository. It passes your
    messages to a running worker and blocks forbidden commands. With no option, installs the git
    hooks and the drain hook of every provider on PATH.

    Example: agentkit hooks install --provider claude
    """
    _report(api.install_hooks(_owners(git, providers, account)))


def uninstall(
    git: GitOnly = False,
    providers: Providers = None,
    account: AccountName = None,
    json: Json = False,
) -> None:
    """Remove agentkit's git hooks and drain hooks.

    Restores the git hooks that were there before. With no option, removes the git hooks and
    every provider's drain hook.

    Example: agentkit hooks uninstall --git
    """
    _report(api.uninstall_hooks(_owners(git, providers, account)), with_table=False)


def _owners(git: bool, providers: list[str] | None, account: str | None) -> api.HookOwners:
    project = out.project() if git else out.project_if_any()
    return api.hook_owners(project, os.environ, git=git, providers=providers or (), account=account)


def _report(result: api.Hooks, *, with_table: bool = True) -> None:
    if out.json:
        out.object(result)
    else:
        for change in result.changes:
            out.line(change)
        if with_table:
            _print_table(result)
        elif not (result.changes or result.errors):
            out.line("Nothing to remove: agentkit has no git hook or drain hook here.")
        for error in result.errors:
            out.line(("error: ", "red"), error, to=sys.stderr)
    if result.errors:
        raise typer.Exit(1)


def _print_table(result: api.Hooks) -> None:
    width = max((len(hook.owner) for hook in result.hooks), default=0)
    for hook, following in zip_longest(result.hooks, result.hooks[1:]):
        if not hook.installed:
            state, colour = "not installed", "yellow"
        elif hook.trusted is False:
            state, colour = "untrusted", "yellow"
        elif hook.outdated:
            state, colour = "outdated", "yellow"
        else:
            state, colour = "installed", "green"
        out.line(
            f"{hook.owner:{width}} {hook.name:11} ", (f"{state:13} ", colour), (hook.file, "dim")
        )
        if hook.note and not (following and following.note == hook.note):
            out.line(f"{'':{width + 13}}{hook.note}")
    if any(hook.name == "drain" and not hook.installed for hook in result.hooks):
        out.line(("By default, a run installs the drain hook of each provider it uses.", "dim"))


hooks = Group(
    "Install, remove or list git hooks and drain hooks.",
    {"install": install, "uninstall": uninstall, "status": status},
)
