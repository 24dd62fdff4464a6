"""Where a repository's hook files are, and how to read them."""

import os
import re
from itertools import count
from pathlib import Path
from typing import NamedTuple

from agentkit.git.hooks import shim_text
from agentkit.git.repository import Repository

NAMES = ("pre-commit", "commit-msg", "pre-push")
"""The hooks in which agentkit has something to do."""
RELAY = "agentkit-hooks/hooks"
"""The relay's hooks folder, relative to the git dir. See `hook_relay.py`."""
INSTALL_HINT = "run `agentkit hooks install --git`"


class GitHookStatus(NamedTuple):
    name: str
    installed: bool
    file: str
    """The file that calls agentkit, or that would have to."""
    note: str | None = None


def users_setting(repo: Repository) -> str | None:
    """The value that `core.hooksPath` would have without agentkit's relay."""
    values = [value for key, value in repo.config_entries if key == "core.hookspath"]
    return next((value for value in reversed(values) if not value.endswith(f"/{RELAY}")), None)


def users_folder(repo: Repository) -> Path:
    """The folder with the user's hooks, which may belong to a hook manager."""
    setting = users_setting(repo)
    if setting is None:
        return default_folder(repo)
    if setting.partition("/")[0] == "~":
        setting = repo.git.env.get("HOME", "") + setting[1:]
    return repo.checkout / os.path.expanduser(setting or os.devnull)


def gitdir_pattern(repo: Repository) -> str:
    """The git dir's path, escaped for an `includeIf "gitdir:..."` condition."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", str(repo.common))


def is_huskys(folder: Path) -> bool:
    """Whether husky 9 generated this folder. The user's scripts are then in its parent."""
    return folder.name == "_" and (folder.parent.name == ".husky" or (folder / "h").is_file())


def default_folder(repo: Repository) -> Path:
    return repo.common / "hooks"


def chained_folder(repo: Repository) -> Path:
    return repo.common / "hooks.chained"


def chained_script(repo: Repository, name: str) -> Path:
    """A link is read from its old place: the shim may not have linked the neighbours yet."""
    path = chained_folder(repo) / name
    return default_folder(repo) / path.readlink() if path.is_symlink() else path


def spare_path(repo: Repository, name: str) -> Path:
    spares = (default_folder(repo) / f"{name}.replaced-{number}" for number in count(1))
    return next(path for path in spares if not os.path.lexists(path))


def shim_at(path: Path) -> shim_text.Shim | None:
    return shim_text.find(read_text(path))


def entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def read_bytes(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else b""


def read_text(path: Path) -> str:
    return os.fsdecode(read_bytes(path))


def is_executable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def shown(repo: Repository, path: Path) -> str:
    return str(path.relative_to(repo.checkout) if path.is_relative_to(repo.checkout) else path)
