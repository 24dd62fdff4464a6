"""Choose between a login and an API key. A provider only reports what it finds."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from agentkit.core.errors import UsageError
from agentkit.core.units import listed
from agentkit.providers.payment.clouds import Cloud

Auth = Literal["login", "key"]

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Purchase(NamedTuple):
    """What is to be paid for."""

    model: str | None = None
    folders: tuple[Path, ...] = ()
    """The checkout and the worktree, whose settings may send requests to a gateway."""


class Means(NamedTuple):
    """The ways in which a CLI could pay. This has names and paths, and never a secret."""

    login: str | None = None
    """Such as "the login in /home/me/.codex/auth.json"."""
    keys: tuple[str, ...] = ()
    """The API key variables that are set, the CLI's favourite first."""
    ignored_keys: tuple[str, ...] = ()
    """More such variables. They pay only with `for_key`."""
    other_keys: tuple[str, ...] = ()
    """The variables that pay for the models of vendors for which there is no login."""
    saved_key: str | None = None
    """A key that the CLI has saved, in the form of `login`."""
    configured: str | None = None
    """What the CLI's own settings choose, such as a cloud. agentkit does not overrule it."""
    for_login: Mapping[str, str] = {}
    """The variables that make the CLI use its login."""
    for_key: Mapping[str, str] = {}
    """The variables that make the CLI use the first key. `$NAME` is another variable's value."""
    rival_keys: tuple[str, ...] = ()
    """The variables that the CLI would prefer to `configured`."""
    cloud: Cloud | None = None
    """The cloud that `configured` names, where a repository may have chosen it."""


class Payer(NamedTuple):
    """What pays, and the changes to the environment that make it so."""

    kind: Auth
    description: str
    """Such as "ANTHROPIC_API_KEY pays"."""
    withheld: tuple[str, ...] = ()
    variables: Mapping[str, str] = {}
    cloud: Cloud | None = None

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the changes."""
        changed = {name: value for name, value in env.items() if name not in self.withheld}
        for name, value in self.variables.items():
            changed[name] = env[value[1:]] if value.startswith("$") else value
        return changed


def choose(means: Means, auth: Auth) -> Payer | None:
    """Return what pays. None if nothing was found, or if `auth` asks for a key that is missing."""
    keys = (*means.keys, *means.ignored_keys)
    if means.configured:
        # A worker can write such settings. That must not let a key pay instead of the login.
        stray_keys = keys if auth == "login" and means.login else means.rival_keys
        return Payer("key", f"{means.configured} pays", stray_keys, cloud=means.cloud)
    if auth == "key" and keys:
        return Payer("key", f"{keys[0]} pays", variables=means.for_key)
    if auth == "login" and means.login:
        description = f"{means.login} pays"
        if keys:
            description += f", not {listed(keys)}"
        if means.other_keys:
            description += f"; {listed(means.other_keys)} would pay for another vendor's model"
        return Payer("login", description, keys, means.for_login)
    if means.keys:
        return Payer("key", f"{means.keys[0]} pays")
    if means.saved_key:
        return Payer("key", f"{means.saved_key} pays")
    return None


def missing_key(provider: str, variable: str | None) -> UsageError:
    """Return the error for `auth = "key"` without a key."""
    setting = f"providers.{provider}.auth"
    return UsageError(
        "missing-key",
        f'{setting} is "key", but {variable or "an API key for its model"} is not set',
        f"export the key, or run `agentkit config set --user {setting} login`",
    )


def set_in(env: Mapping[str, str], names: Iterable[str]) -> tuple[str, ...]:
    """Return the names of the variables that have a value."""
    return tuple(name for name in names if env.get(name))


def is_third_party(url: str | None, *vendor_domains: str) -> bool:
    """Whether a base URL leads to neither the vendor nor this machine. It must not get a login."""
    if not url:
        return False
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return True
    is_vendor = any(f".{host}".endswith(f".{domain}") for domain in vendor_domains)
    return not is_vendor and host not in _LOOPBACK
