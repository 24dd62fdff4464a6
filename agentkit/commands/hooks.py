"""`hooks`: install and remove the repository's git hooks and the providers' drain hooks."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.engine.project.accounts import Account, account_named, known_accounts, missing_program
from agentkit.engine.project.project import Project
from agentkit.engine.project.provider_hooks import install_hook, uninstall_hook
from agentkit.git.hooks import hook_install
from agentkit.git.repository import Repository
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Provider
from agentkit.settings import load


class HookState(Struct, frozen=True):
    """Whether one hook is installed."""

    owner: str
    """"git", or the label of a provider's account."""
    name: str
    file: str
    installed: bool
    trusted: bool | None = None
    note: str | None = None
    outdated: bool = False
    """Whether a drain hook is an older agentkit's. The next run or install replaces it."""


class Hooks(Struct, frozen=True):
    """The state of the git hooks and drain hooks, and what a command changed."""

    hooks: list[HookState]
    changes: list[str]
    errors: list[str]
    """An error for one owner does not stop the changes for the others."""


class HookOwners(NamedTuple):
    """The repository (for git hooks) and the accounts (for drain hooks) that a command acts on."""

    env: Mapping[str, str]
    repo: Repository | None
    accounts: list[Account]


def hook_owners(
    project: Project | None,
    env: Mapping[str, str],
    *,
    git: bool = False,
    providers: Sequence[str] = (),
    account: str | None = None,
) -> HookOwners:
    """Choose the hooks to act on: by default the git hooks and every account's drain hook."""
    is_all = not (git or providers or account)
    repo = None
    if project and (git or is_all):
        repo = project.repo
    settings = project.settings if project else load(Path(os.devnull), env).settings
    named = [account_named(settings, name, account) for name in providers]
    for each in named:
        if each.provider.hook is None:
            hint = "nothing needs installing: its workers get your messages in their next turn"
            raise UsageError("no-hook", f"{each.provider.name} has no drain hook", hint)
    known = known_accounts(settings, env)
    if is_all:
        named = known + _uninstalled_providers_with_hook(env)
    elif account and not providers:
        named = [each for each in known if each.name == account]
        if not named:
            raise UsageError("unknown-account", f"no provider has an account named {account!r}")
    by_label = {each.label: each for each in named if each.provider.hook}
    return HookOwners(env, repo, list(by_label.values()))


def _uninstalled_providers_with_hook(env: Mapping[str, str]) -> list[Account]:
    """Return the providers that are not on PATH, but whose home still has the hook."""
    missing = [each for each in BUILT_IN.values() if missing_program(each, env.get("PATH", ""))]
    return [Account(each) for each in missing if each.hook and each.hook.status(env).installed]


def hooks_status(owners: HookOwners) -> Hooks:
    """Return whether each of the owners' git hooks and drain hooks is installed."""
    return Hooks(_hook_states(owners), [], [])


def install_hooks(owners: HookOwners) -> Hooks:
    """Install the owners' git hooks and drain hooks."""
    return _change_hooks(owners, hook_install.install, install_hook)


def uninstall_hooks(owners: HookOwners) -> Hooks:
    """Remove agentkit's git hooks and drain hooks for these owners."""
    return _change_hooks(owners, hook_install.uninstall, uninstall_hook)


def _change_hooks(
    owners: HookOwners,
    for_git: Callable[[Repository], list[str]],
    for_provider: Callable[[Provider, Mapping[str, str]], list[str]],
) -> Hooks:
    steps = [partial(for_git, owners.repo)] if owners.repo else []
    steps += [partial(for_provider, a.provider, a.environment(owners.env)) for a in owners.accounts]
    changes, errors = [], []
    for step in steps:
        try:
            changes += step()
        except (AgentkitError, OSError) as error:
            errors.append(str(error))
    return Hooks(_hook_states(owners), changes, errors)


def _hook_states(owners: HookOwners) -> list[HookState]:
    states = []
    if owners.repo:
        for hook in hook_install.status(owners.repo):
            states.append(HookState("git", hook.name, hook.file, hook.installed, note=hook.note))
    for account in owners.accounts:
        if account.provider.hook:
            drain = account.provider.hook.status(account.environment(owners.env))
            states.append(
                HookState(
                    account.label,
                    "drain",
                    drain.file,
                    drain.installed,
                    drain.trusted,
                    drain.problem,
                    drain.outdated,
                )
            )
    return states
