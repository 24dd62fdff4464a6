"""Installing and removing agentkit's hooks: git's in the repository, providers' in their homes."""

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
    owner: str
    """git, or a provider's name."""
    name: str
    file: str
    installed: bool
    trusted: bool | None = None
    note: str | None = None


class Hooks(Struct, frozen=True):
    hooks: list[HookState]
    changes: list[str]
    errors: list[str]
    """One owner's trouble does not keep the others' hooks from being dealt with."""


class HookOwners(NamedTuple):
    """Whose hooks are meant. Providers' homes need no repository."""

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
    """With nothing named: git, and every account of each provider that is in use."""
    is_all = not (git or providers or account)
    repo = project.repo if project and (git or is_all) else None
    settings = project.settings if project else load(Path(os.devnull), env).settings
    named = [account_named(settings, name, account) for name in providers]
    if bare := next((each.provider.name for each in named if each.provider.hook is None), None):
        hint = "it gets its messages in a further turn"
        raise UsageError("no-hook", f"{bare} takes no hook", hint)
    known = known_accounts(settings, env)
    if is_all:
        gone = [Account(p) for p in BUILT_IN.values() if missing_program(p, env.get("PATH", ""))]
        named = known + [
            a for a in gone if a.provider.hook and a.provider.hook.status(env).installed
        ]
    elif account and not providers and not (named := [a for a in known if a.name == account]):
        raise UsageError("unknown-account", f"no provider has an account {account!r}")
    return HookOwners(env, repo, list({a.label: a for a in named if a.provider.hook}.values()))


def hooks_status(owners: HookOwners) -> Hooks:
    return Hooks(_states(owners), [], [])


def install_hooks(owners: HookOwners) -> Hooks:
    return _apply(owners, hook_install.install, install_hook)


def uninstall_hooks(owners: HookOwners) -> Hooks:
    return _apply(owners, hook_install.uninstall, uninstall_hook)


def _apply(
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
    return Hooks(_states(owners), changes, errors)


def _states(owners: HookOwners) -> list[HookState]:
    own = hook_install.status(owners.repo) if owners.repo else []
    states = [HookState("git", h.name, h.file, h.installed, note=h.note) for h in own]
    for account in owners.accounts:
        if hook := account.provider.hook:
            h = hook.status(account.environment(owners.env))
            states.append(
                HookState(account.label, "drain", h.file, h.installed, h.trusted, h.problem)
            )
    return states
