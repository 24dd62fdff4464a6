"""The user's keys and logins, which no confined command may read."""

from collections.abc import Mapping
from pathlib import Path

_FOR_FETCHING = (".ssh", ".netrc", ".git-credentials", ".config/gh")
_OTHERS = (".gnupg", ".aws", ".azure", ".config/gcloud", ".kube")


def for_fetching(env: Mapping[str, str]) -> list[Path]:
    """Return the logins that `setup` may read, so that it can fetch private dependencies."""
    return [Path(env.get("HOME", "/"), name) for name in _FOR_FETCHING]


def others(env: Mapping[str, str]) -> list[Path]:
    return [Path(env.get("HOME", "/"), name) for name in _OTHERS]
