"""Find git-crypt's keys, and make them usable in every worktree.

git-crypt looks for a key in the git dir of the current worktree. `git-crypt unlock` puts the key in
only one git dir, so without help a new worktree cannot even be checked out.
"""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from agentkit.files import private_folder, remove_tree

FILTER = "git-crypt"
"""The filter of the default key. A named key's filter is `git-crypt-NAME`."""

Keys = Mapping[str, Path]
"""Key files by the name of their filter."""


def is_filter(name: str) -> bool:
    return name == FILTER or name.startswith(f"{FILTER}-")


def find(git_dirs: Iterable[Path]) -> Keys:
    """Return the keys in these git dirs. If several have a key of one name, the first wins."""
    keys: dict[str, Path] = {}
    for git_dir in git_dirs:
        for file in sorted((git_dir / "git-crypt" / "keys").glob("*")):
            if file.is_file():
                name = FILTER if file.name == "default" else f"{FILTER}-{file.name}"
                keys.setdefault(name, file)
    return keys


def filter_commands(keys: Keys, config: Mapping[str, str]) -> dict[str, str]:
    """Return filter settings that name each key's file, and so work in any worktree."""
    commands = {}
    for name, file in keys.items():
        # The empty quotes keep git from reading a % in the path as a placeholder.
        path = shlex.quote(str(file)).replace("%", "%''")
        for step in ("clean", "smudge"):
            setting = f"filter.{name}.{step}"
            command = config.get(setting) or f"git-crypt {step}"
            commands[setting] = f"{command} --key-file={path}"
    return commands


def link(keys: Keys, git_dir: Path) -> None:
    """Give a slot's git dir a link to each key, for the git commands of workers and checks.

    Each key has its own link: `git-crypt lock` in the slot then removes a link, not the user's key.
    """
    remove_tree(git_dir / "git-crypt")
    for file in keys.values():
        folder = private_folder(git_dir / "git-crypt" / "keys")
        (folder / file.name).symlink_to(os.path.relpath(file, folder))
