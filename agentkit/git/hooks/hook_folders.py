"""Locate and read a repository's hook files."""

import os
import re
from itertools import count
from pathlib import Path
from typing import NamedTuple

from agentkit.git.hooks import shim_text
from agentkit.git.repository import Repository

NAMES = ("pre-commit", "commit-msg", "pre-push")
"""The git hooks that agentkit installs."""
RELAY = "agentkit-hooks/hooks"
"""The relay's hooks folder, relative to the git dir. See `hook_relay.py`."""
INSTALL_HINT = "run `agentkit hooks install --git`"


class GitHookStatus(NamedTuple):
    """Whether one git hook calls agentkit."""

    name: str
    installed: bool
    file: str
    """The file that calls agentkit, or that would have to call it."""
    note: str | None = None


def users_hooks_path(repo: Repository) -> str | None:
    """Return the value that `core.hooksPath` would have without agentkit's relay."""
    for key, value in reversed(repo.config_entries):
        if key == "core.hookspath" and not value.endswith(f"/{RELAY}"):
            return value
    return None


def is_relay_active(repo: Repository) -> bool:
    return repo.config.get("core.hookspath", "").endswith(f"/{RELAY}")


def users_folder(repo: Repository) -> Path:
    """Return the folder with the user's hooks, which may belong to a hook manager."""
    setting = users_hooks_path(repo)
    if setting is None:
        return default_folder(repo)
    if setting.partition("/")[0] == "~":
        setting = repo.git.env.get("HOME", "") + setting[1:]
    return repo.checkout / os.path.expanduser(setting or os.devnull)


def gitdir_pattern(repo: Repository) -> str:
    """Return the git dir's path, escaped for an `includeIf "gitdir:..."` condition."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", str(repo.common))


def is_husky_folder(folder: Path) -> bool:
    """Whether husky 9 generated this folder. The user's scripts are then in its parent."""
    return folder.name == "_" and (folder.parent.name == ".husky" or (folder / "h").is_file())


def default_folder(repo: Repository) -> Path:
    return repo.common / "hooks"


def chained_folder(repo: Repository) -> Path:
    """Return the folder for the hooks that shims have replaced. A shim runs that hook first."""
    return repo.common / "hooks.chained"


def chained_script(repo: Repository, name: str) -> Path:
    """Return the script that a shim runs first.

    A symlink is resolved from `.git/hooks`, where it came from, because the shim may not yet have
    linked its target into the chained folder.
    """
    path = chained_folder(repo) / name
    if path.is_symlink():
        return default_folder(repo) / path.readlink()
    return path


def spare_path(repo: Repository, name: str) -> Path:
    """Return an unused path at which to keep a hook that is being replaced."""
    spares = (default_folder(repo) / f"{name}.replaced-{number}" for number in count(1))
    return next(path for path in spares if not os.path.lexists(path))


def shim_at(path: Path) -> shim_text.Shim | None:
    """Return the shim in a file, or None if the file has none or does not exist."""
    return shim_text.find(read_text(path))


def list_folder(folder: Path) -> list[Path]:
    """Return a folder's entries in order, or none if it is not a folder."""
    return sorted(folder.iterdir()) if folder.is_dir() else []


def read_bytes(path: Path) -> bytes:
    """Return a file's content, or b"" if it is missing or unreadable."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        return path.read_bytes()
    return b""


def read_text(path: Path) -> str:
    return os.fsdecode(read_bytes(path))


def is_executable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def display_path(repo: Repository, path: Path) -> str:
    """Return a path for a message: relative to the checkout, if it is inside it."""
    if path.is_relative_to(repo.checkout):
        return str(path.relative_to(repo.checkout))
    return str(path)
