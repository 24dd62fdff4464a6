"""The files of an agent CLI, sorted by what the sandbox does with them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class MixedFile(NamedTuple):
    """A JSON or TOML file that holds settings, and that the CLI also changes by itself."""

    path: Path
    keys: tuple[str, ...] = ("*",)
    """The keys that hold settings. A dot leads into a table, and `*` is any key."""
    ignored_keys: tuple[str, ...] = ()


class ProviderFiles(NamedTuple):
    """Where one account of a provider keeps its files."""

    state: tuple[Path, ...] = ()
    """The folders that the CLI must write: for sessions, logs and refreshed logins."""
    required: tuple[Path, ...] = ()
    """Other folders that must exist. The CLI would fail to create them in the sandbox."""
    private: tuple[Path, ...] = ()
    """The files and folders with its logins and sessions. Only its own workers may read them."""
    settings: tuple[Path, ...] = ()
    """The files and folders whose hooks, settings or code the user's own sessions load."""
    mixed: tuple[MixedFile, ...] = ()
    """Only changes to their settings are reported. They are writable, unless also in `settings`."""
    generated: tuple[str, ...] = ()
    """Globs for the names that the CLI writes by itself in the folders of `settings`."""


def xdg_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Return the folder that a variable names, or else its default, which is relative to HOME."""
    return Path(env.get(variable) or user_home(env) / default)


def gcloud_folder(env: Mapping[str, str]) -> Path:
    """Return the folder with the login for Google Cloud, and so for Vertex AI."""
    return Path(env.get("CLOUDSDK_CONFIG") or user_home(env) / ".config/gcloud")


def user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or os.path.expanduser("~"))
