"""The user's own hooks: which file a landing runs, and which paths affect those hooks."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from agentkit.git.hooks.hook_folders import (
    NAMES,
    chained_script,
    is_executable,
    is_husky_folder,
    list_folder,
    read_bytes,
    read_text,
    real_path,
    shim_at,
    users_folder,
)
from agentkit.git.repository import Repository

LANDING_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_HUSKY_STUB = '/h"'
_MANAGER_PATH = re.compile(
    r"(^|/)(\.husky|\.lefthook(-local)?)(/|$)"
    r"|(^|/)(\.pre-commit-config\.ya?ml|prek\.toml|\.overcommit\.yml"
    r"|\.?lefthook(-local)?\.(ya?ml|toml|jsonc?)"
    r"|\.(husky|lintstaged|commitlint)rc(\.\w+)?"
    r"|(husky|lint-staged|commitlint)\.config\.\w+|\.?simple-git-hooks\.\w+)$"
)


def users_hook(repo: Repository, name: str) -> Path | None:
    """Return the file that git would run in the user's checkout, unless it only calls agentkit."""
    folder = _landing_folder(repo)
    path = folder / name
    if not is_executable(path):
        return None
    if folder != users_folder(repo) and repo.git.with_cwd(folder)("ls-files", name, ok=None).out:
        return None  # a tracked hook, which the checkout's branch does not have
    if (
        is_husky_folder(folder)
        and _HUSKY_STUB in read_text(path)
        and not (folder.parent / name).exists()
    ):
        return None  # husky generates every hook, also those that the user has no script for
    shim = shim_at(path)
    if shim and not shim.has_additions and not is_executable(chained_script(repo, name)):
        return None
    return path


def fingerprint(repo: Repository) -> str:
    """Return a digest of the hooks that run at a landing. It survives a move of the repository."""
    folder = _landing_folder(repo)
    files = [folder / "_" / "husky.sh"]
    for name in LANDING_HOOKS:
        files += [folder / name, folder / f"{name}.legacy", chained_script(repo, name)]
        if is_husky_folder(folder):
            files += [folder.parent / name, folder / "h", folder / "husky.sh"]
    digest = hashlib.sha256()
    for file in files:
        digest.update(b"%d%s" % (is_executable(file), hashlib.sha256(read_bytes(file)).digest()))
    return digest.hexdigest()


def hook_settings(repo: Repository) -> Callable[[str], bool]:
    """Return a test of whether a repository path is a hook script or a hook manager's settings."""
    folder = _landing_folder(repo)
    hooks = (file for file in list_folder(folder) if file.suffix != ".sample")
    places = [folder, *hooks, *(chained_script(repo, name) for name in NAMES)]
    if is_husky_folder(folder):
        places += [
            folder.parent / stub.name for stub in list_folder(folder) if "." not in stub.name
        ]
    if real_path(folder) in (repo.checkout, repo.home):  # not every file of the project is a hook
        places = [place for place in places[1:] if "." not in place.name and is_executable(place)]
    prefixes = tuple(prefix for place in places for prefix in _prefixes_of(repo, place))

    def covers(path: str) -> bool:
        path = path.casefold()
        return f"{path}/".startswith(prefixes) or bool(_MANAGER_PATH.search(path))

    return covers


def _prefixes_of(repo: Repository, place: Path) -> Iterator[str]:
    """Yield each relative path that leads to `place`, casefolded and with a final slash."""
    roots = {os.path.join(root, "") for root in (repo.checkout, repo.home)}
    for spelling in (f"{os.path.normpath(place)}/", f"{os.path.realpath(place)}/"):
        for root in roots:
            if spelling.startswith(root) and spelling != root:
                yield spelling.removeprefix(root).casefold()


def _landing_folder(repo: Repository) -> Path:
    """Return the folder whose hooks a landing runs.

    A generated folder, such as husky's, often exists only in the main worktree.
    """
    folder = users_folder(repo)
    if folder.exists() or not folder.is_relative_to(repo.checkout):
        return folder
    in_main = repo.home / folder.relative_to(repo.checkout)
    return in_main if in_main.is_dir() else folder
