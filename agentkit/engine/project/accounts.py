"""Find the accounts that workers can use, and the variables that hold their credentials.

An account is one home folder of a provider. agentkit looks at what kind of login is there, but
never keeps, prints or copies it.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.secrets.known import secret_values_in_env
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import AccountSettings, ProviderSettings, Settings
from agentkit.core.units import listed
from agentkit.engine.project.project import Project
from agentkit.providers import BUILT_IN, provider_named
from agentkit.providers.base import Provider
from agentkit.providers.environment import scrub_environment
from agentkit.providers.options import names_matching
from agentkit.providers.payment.payer import Payer, Purchase

Login = Literal["logged-in", "unknown", "logged-out"]


class Account(NamedTuple):
    """A provider, with the home folder that it is to use."""

    provider: Provider
    name: str | None = None
    """None for the provider's default home."""
    settings: AccountSettings = AccountSettings()

    @property
    def label(self) -> str:
        """The account's name for users, such as `claude` or `claude:work`."""
        return f"{self.provider.name}:{self.name}" if self.name else self.provider.name

    def home(self, env: Mapping[str, str]) -> Path | None:
        """Return the home folder that the settings give this account, if they give one."""
        configured = self.settings.home
        if configured is None:
            return None
        if configured == "~":
            return Path(env.get("HOME", "/"))
        return Path(env.get("HOME", "/"), configured.removeprefix("~/"))  # an absolute path wins

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the provider's home variable selecting this account.

        The variable stays unset for the default home: with it, Claude Code would look elsewhere
        for `.claude.json` and for its login in the Keychain.
        """
        provider, home = self.provider, self.home(env)
        selected = dict(env)
        if home is None or provider.home_variable is None:
            return selected
        if not _is_same_folder(provider.home(selected), home):
            selected.pop(provider.home_variable, None)
        if not _is_same_folder(provider.home(selected), home):
            selected[provider.home_variable] = str(home)
        if provider.saved_login(selected) == "login":  # a login in a variable would replace it
            for name in provider.login_variables:
                selected.pop(name, None)
        return selected

    def environment_in(self, project: Project) -> dict[str, str]:
        """Return the account's environment, with the cloud that the user chose for the checkout.

        A cloud gets the user's credentials, so a file that the repository supplies does not count.
        """
        env, name = self.environment(project.env), self.provider.local_settings_name
        if name is None:
            return env
        variables = self.provider.cloud_variables(project.repo.home / name)
        if variables and _is_untracked(project, project.repo.home / name):
            return env | variables
        return env

    def payer(self, project: Project, settings: Settings, purchase: Purchase) -> Payer | None:
        """Return what pays for this account's workers, and say if they lack its credentials."""
        env = self.environment_in(project)
        given = scrub_environment(env, self.provider, settings.env.passed)
        payer = self.provider.payer(given, purchase)
        if payer is None or payer.cloud is None:
            return payer
        missing = sorted(names_matching(env, payer.cloud.credential_patterns) - given.keys())
        if not missing:
            return payer
        return payer._replace(
            description=f"{payer.description}, but the repository chose it, so agentkit withholds "
            f"{listed(missing)}; run `agentkit config set --user env.pass NAME --add` to pass one"
        )

    def usual_payer(self, project: Project, settings: Settings) -> Payer | None:
        """Return what pays for a task that names no model."""
        configured = settings.providers.get(self.provider.name, ProviderSettings())
        model = self.settings.model or configured.model
        if model is None and settings.run.provider in (None, self.provider.name):
            model = settings.run.model
        purchase = Purchase(
            configured.models.get(model or "implementer", model), (project.repo.home,)
        )
        return self.payer(project, settings, purchase)

    def login(self, env: Mapping[str, str]) -> Login:
        """Return whether the account is logged in, as far as its files and variables show.

        A missing login file proves nothing, because the login may be in a keychain. The account
        counts as logged out only if its home is empty and no variable holds a key.
        """
        account_env = self.environment(env)
        if self.provider.saved_login(account_env):
            return "logged-in"
        home = self.home(env)
        has_key = any(account_env[name] for name in self.provider.credentials(account_env))
        if has_key or home is None or (home.is_dir() and any(home.iterdir())):
            return "unknown"
        return "logged-out"

    def require_usable(self, env: Mapping[str, str]) -> None:
        """Raise `UsageError` if the account is disabled, misconfigured or logged out."""
        key = f"providers.{self.provider.name}.accounts.{self.name}"
        if not self.settings.enabled:
            hint = f"agentkit config set --user {key}.enabled true"
            raise UsageError("account-disabled", f"the account {self.label} is disabled", hint)
        if self.settings.home and not self.provider.home_variable:
            raise UsageError(
                "invalid-setting",
                f"{key}.home: {self.provider.name} has no environment variable that sets its "
                "home folder",
            )
        if self.login(env) == "logged-out":
            variable = self.provider.home_variable or ""
            home = self.environment(env).get(variable)
            selection = f"{variable}={home} " if home else ""
            raise UsageError(
                "account-logged-out",
                f"the account {self.label} is logged out: {self.home(env)} has no login",
                f"log in: {selection}{self.provider.program}",
            )


def _is_untracked(project: Project, file: Path) -> bool:
    """Whether the repository does not supply a file, by a link or a submodule either."""
    real, home = file.resolve(), project.repo.home.resolve()
    if not real.is_relative_to(home):
        return True
    git = project.repo.git.with_cwd(home)
    return not git("ls-files", "--recurse-submodules", "--", str(real)).text


def _is_same_folder(first: Path | None, second: Path) -> bool:
    return first is not None and os.path.realpath(first) == os.path.realpath(second)


def account_named(settings: Settings, provider: str, name: str | None = None) -> Account:
    """Return a provider's account by name. With no name, return its default account."""
    found = provider_named(provider, settings)
    configured = settings.providers.get(provider, ProviderSettings())
    name = name or configured.account
    if name is None:
        return Account(found)
    if name not in configured.accounts:
        raise UsageError(
            "unknown-account",
            f"{provider} has no account {name!r}",
            did_you_mean(name, configured.accounts)
            or f"agentkit config set --user providers.{provider}.accounts.{name}.home DIR",
        )
    return Account(found, name, configured.accounts[name])


def account_for_label(settings: Settings, label: str) -> Account:
    """Return the account for a label such as `claude` or `claude:work`."""
    provider, _, name = label.partition(":")
    return account_named(settings, provider, name or None)


def known_accounts(settings: Settings, env: Mapping[str, str]) -> list[Account]:
    """Return the accounts of every provider that is on PATH or in the settings."""
    path = env.get("PATH", "")
    on_path = [name for name, provider in BUILT_IN.items() if not missing_program(provider, path)]
    found = []
    for name in dict.fromkeys((*on_path, *settings.providers)):
        provider = provider_named(name, settings)
        configured = settings.providers.get(name, ProviderSettings())
        if not configured.account:
            found.append(Account(provider))
        for account_name, account_settings in configured.accounts.items():
            found.append(Account(provider, account_name, account_settings))
    return found


def credential_names(settings: Settings, env: Mapping[str, str]) -> set[str]:
    """Return the names of the variables that hold any account's keys.

    Every account is asked, because the settings in a provider's home can name any variable.
    """
    names: set[str] = set()
    for account in (*map(Account, BUILT_IN.values()), *known_accounts(settings, env)):
        names.update(account.provider.credentials(account.environment(env)))
    return names


def without_credentials(
    env: Mapping[str, str], provider: Provider | None, names: set[str], passed: Sequence[str]
) -> dict[str, str]:
    """Return `env` without secrets, and without the credential variables in `names`.

    A worker keeps its own provider's credentials and those that match `passed`. For checks, hooks
    and `setup`, `provider` is None, and they keep no credential.
    """
    kept = scrub_environment(env, provider, passed)
    if provider:
        names = names - provider.credentials(env)
    for name in names:
        if provider is None or not names_matching({name: ""}, passed):
            kept.pop(name, None)
    return kept


def credential_values(settings: Settings, env: Mapping[str, str]) -> set[str]:
    """Return the secrets in the credential variables, including the values of HTTP headers."""
    values = [env[name] for name in credential_names(settings, env)]
    headers = [line.partition(": ")[2] for value in values for line in value.splitlines()]
    named = {f"SECRET_{number}": value for number, value in enumerate((*values, *headers))}
    return secret_values_in_env(named)


def worker_masker(project: Project, settings: Settings) -> Masker:
    """Return the project's masker, extended with every key that a worker is given."""
    return project.masker(settings, credential_values(settings, project.env))


def missing_program(provider: Provider, path: str) -> str | None:
    """Return a message if the provider's program cannot be found, and None otherwise.

    A relative path names a program in the worktree, which does not exist yet, so it counts as
    found.
    """
    program = provider.program
    is_path = "/" in program
    if (is_path and not os.path.isabs(program)) or shutil.which(program, path=path):
        return None
    if is_path:
        return f"{program} was not found"
    return f"{program} was not found on PATH ({path})"
