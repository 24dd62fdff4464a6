"""An account is one home of a provider. Its credentials are probed, never read or copied."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.secrets.known import secret_values
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import AccountSettings, ProviderSettings, Settings
from agentkit.engine.project.project import Project
from agentkit.providers import BUILT_IN, provider_named
from agentkit.providers.base import Provider
from agentkit.providers.environment import scrubbed
from agentkit.providers.options import matching

Login = Literal["logged-in", "unknown", "logged-out"]


class Account(NamedTuple):
    provider: Provider
    name: str | None = None
    """None for the home that the provider finds by itself."""
    settings: AccountSettings = AccountSettings()

    @property
    def label(self) -> str:
        return f"{self.provider.name}:{self.name}" if self.name else self.provider.name

    def home(self, env: Mapping[str, str]) -> Path | None:
        written = self.settings.home
        if written is None:
            return None
        return Path(env.get("HOME", "/"), written.removeprefix("~/"))  # an absolute path wins

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """The provider's home variable is all that chooses an account."""
        home, variable = self.home(env), self.provider.home_variable
        return {**env, variable: str(home)} if home and variable else dict(env)

    def login(self, env: Mapping[str, str]) -> Login:
        """Only a home with nothing in it is surely logged out: a keychain or a key may serve."""
        own = self.environment(env)
        if (file := self.provider.login_file(own)) and file.exists():
            return "logged-in"
        home = self.home(env)
        has_key = any(own[name] for name in self.provider.credentials(own))
        is_bare = home is not None and not (home.is_dir() and any(home.iterdir()))
        return "logged-out" if is_bare and not has_key else "unknown"

    def require_usable(self, env: Mapping[str, str]) -> None:
        key = f"providers.{self.provider.name}.accounts.{self.name}"
        if not self.settings.enabled:
            hint = f"agentkit config set --user {key}.enabled true"
            raise UsageError("account-disabled", f"the account {self.label} is disabled", hint)
        if self.settings.home and not self.provider.home_variable:
            raise UsageError(
                "invalid-setting", f"{key}.home: {self.provider.name} has no home variable"
            )
        if self.login(env) == "logged-out":
            raise UsageError(
                "account-logged-out",
                f"the account {self.label} is logged out: {self.home(env)} has no login",
                f"log in: {self.provider.home_variable}={self.home(env)} {self.provider.program}",
            )


def account_named(settings: Settings, provider: str, name: str | None = None) -> Account:
    """With no name, the provider's default account."""
    found = provider_named(provider, settings)
    own = settings.providers.get(provider, ProviderSettings())
    name = name or own.account
    if name is None:
        return Account(found)
    if name not in own.accounts:
        raise UsageError(
            "unknown-account",
            f"{provider} has no account {name!r}",
            did_you_mean(name, own.accounts)
            or f"agentkit config set --user providers.{provider}.accounts.{name}.home DIR",
        )
    return Account(found, name, own.accounts[name])


def labelled(settings: Settings, label: str) -> Account:
    """From `claude` or `claude:work`."""
    provider, _, name = label.partition(":")
    return account_named(settings, provider, name or None)


def known_accounts(settings: Settings, env: Mapping[str, str]) -> list[Account]:
    """Those of every provider that is on PATH or in the settings."""
    on_path = (n for n, p in BUILT_IN.items() if not missing_program(p, env.get("PATH", "")))
    found = []
    for name in dict.fromkeys((*on_path, *settings.providers)):
        provider, own = provider_named(name, settings), settings.providers.get(name)
        found += [] if own and own.account else [Account(provider)]
        found += [Account(provider, *named) for named in (own.accounts.items() if own else ())]
    return found


def credential_names(settings: Settings, env: Mapping[str, str]) -> set[str]:
    """The variables with any account's keys. A home's settings can give those any name."""
    every = (*map(Account, BUILT_IN.values()), *known_accounts(settings, env))
    return {name for a in every for name in a.provider.credentials(a.environment(env))}


def without_credentials(
    env: Mapping[str, str], provider: Provider | None, names: set[str], passed: Sequence[str]
) -> dict[str, str]:
    """A worker keeps its provider's own. Checks, hooks and `setup` have no provider."""
    kept = scrubbed(env, provider, passed)
    for name in names - (provider.credentials(env) if provider else set()):
        if provider is None or not matching({name: ""}, passed):
            kept.pop(name, None)
    return kept


def credential_values(settings: Settings, env: Mapping[str, str]) -> set[str]:
    values = [env[name] for name in credential_names(settings, env)]
    headers = [line.partition(": ")[2] for value in values for line in value.splitlines()]
    named = {f"SECRET_{number}": value for number, value in enumerate((*values, *headers))}
    return secret_values(named)


def worker_masker(project: Project, settings: Settings) -> Masker:
    """The project's masker, which also knows every key that a worker is given."""
    return project.masker(settings, credential_values(settings, project.env))


def missing_program(provider: Provider, path: str) -> str | None:
    """A relative program is the worktree's own, and cannot be looked for yet."""
    program = provider.program
    if ("/" in program and not os.path.isabs(program)) or shutil.which(program, path=path):
        return None
    return f"{program} was not found" + ("" if "/" in program else f" on PATH ({path})")


class AccountStatus(Struct, frozen=True, kw_only=True):
    provider: str
    account: str | None
    state: Login | Literal["disabled", "cooling-down"]
    enabled: bool
    login: Login
    cooling_until: float | None
    home: str | None
    jobs: int | None


def accounts(project: Project) -> list[AccountStatus]:
    found = []
    for account in known_accounts(project.settings, project.env):
        until = project.ledger.cooldown(account.label).until
        login, home, enabled = (
            account.login(project.env),
            account.home(project.env),
            account.settings.enabled,
        )
        is_cooling = until > time.time()
        found.append(
            AccountStatus(
                provider=account.provider.name,
                account=account.name,
                state="disabled" if not enabled else "cooling-down" if is_cooling else login,
                enabled=enabled,
                login=login,
                cooling_until=until if is_cooling else None,
                home=str(home) if home else None,
                jobs=account.settings.jobs,
            )
        )
    return found
