"""Read git's settings as they would be with another branch checked out.

That takes a view: a git dir made of symlinks to the real one, with its own copy of the refs.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from agentkit.git import trees
from agentkit.git.repository import Repository, read_config

_COPIED = ("HEAD", "refs", "packed-refs", "reftable")
_OMITTED = ("commondir", "worktrees", "logs")
_COMMIT_SETTINGS = ("user.", "author.", "committer.", "gpg.", "commit.")


def commit_settings(repo: Repository, branch: str) -> dict[str, str]:
    """Return git's identity and signing settings as they apply on `branch`.

    They can depend on the branch through `includeIf "onbranch:…"`.
    """
    config = repo.config
    if any(key.startswith("includeif.onbranch:") for key in config) and repo.branch() != branch:
        with trees.scratch(repo) as folder:
            common = _build_view(repo, folder)
            repo.git.on(common, repo.checkout)("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            config = dict(read_config(repo.plain_git.on(common, repo.checkout)))
    return {key: value for key, value in config.items() if key.startswith(_COMMIT_SETTINGS)}


def _build_view(repo: Repository, folder: Path) -> Path:
    """Build a view of the shared git dir in an empty folder, and return its path."""
    if repo.home != repo.common:
        _link_entries(repo.home, folder, (".git",))  # for `include.path = ../.gitconfig`
    _mirror(repo.common, folder / ".git")
    return folder / ".git"


def _mirror(git_dir: Path, view: Path) -> None:
    """Create `view` with copies of a git dir's refs, and symlinks to everything else."""
    view.mkdir()
    _link_entries(git_dir, view, (*_COPIED, *_OMITTED))
    for name in _COPIED:
        with suppress(FileNotFoundError, shutil.Error):  # other tasks' refs come and go
            if (git_dir / name).is_dir():
                ignore = shutil.ignore_patterns("*.lock")
                shutil.copytree(
                    git_dir / name, view / name, ignore=ignore, copy_function=shutil.copyfile
                )
            else:
                shutil.copyfile(git_dir / name, view / name)


def _link_entries(folder: Path, view: Path, without: tuple[str, ...]) -> None:
    for entry in folder.iterdir():
        if entry.name not in without and not entry.name.endswith(".lock"):
            (view / entry.name).symlink_to(entry)
