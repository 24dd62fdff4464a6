"""Let git commands see a branch as checked out, without touching the real branch.

A view is a git dir made of symlinks to the real one, with its own copy of the refs. Changes to refs
there are discarded, so a hook cannot move the target. The view includes the reflogs and the other
worktrees, so that a `git gc` in it keeps the objects that only they refer to.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentkit.files import write_atomically
from agentkit.git import trees
from agentkit.git.links import git_dir_of
from agentkit.git.repository import Repository, read_config

_COPIED = ("HEAD", "refs", "packed-refs", "reftable", "logs")
_OMITTED = ("commondir", "worktrees")
_COMMIT_SETTINGS = ("user.", "author.", "committer.", "gpg.", "commit.")


@contextmanager
def as_on_branch(repo: Repository, worktree: Path, branch: str, commit: str) -> Iterator[None]:
    """Make a detached worktree look as if it had `branch` checked out at `commit`.

    If the process dies inside the block, the worktree counts as damaged and is rebuilt.
    """
    link, git_dir = worktree / ".git", git_dir_of(worktree)
    original_link = link.read_bytes()
    # Below the worktree's own git dir, so that the same `includeIf "gitdir:…"` settings apply.
    with tempfile.TemporaryDirectory(dir=git_dir) as folder:
        common = _build_view(repo, Path(folder))
        view_git_dir = common / "worktrees" / git_dir.name
        view_git_dir.parent.mkdir()
        _link_entries(git_dir.parent, view_git_dir.parent, (git_dir.name,))
        _mirror(git_dir, view_git_dir)
        (view_git_dir / "commondir").write_text("../..\n")
        git = repo.git.on(view_git_dir, worktree)
        git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        git("update-ref", f"refs/heads/{branch}", commit)
        write_atomically(link, b"gitdir: " + bytes(view_git_dir) + b"\n", 0o644)
        try:
            yield
        finally:
            write_atomically(link, original_link, 0o644)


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
        # There may be thousands of logs of remote branches, and they protect no work of the user's.
        skipped = ("*.lock", "remotes") if name == "logs" else ("*.lock",)
        with suppress(FileNotFoundError, shutil.Error):  # other tasks' refs come and go
            if (git_dir / name).is_dir():
                ignore = shutil.ignore_patterns(*skipped)
                shutil.copytree(
                    git_dir / name, view / name, ignore=ignore, copy_function=shutil.copyfile
                )
            else:
                shutil.copyfile(git_dir / name, view / name)


def _link_entries(folder: Path, view: Path, without: tuple[str, ...]) -> None:
    for entry in folder.iterdir():
        if entry.name not in without and not entry.name.endswith(".lock"):
            (view / entry.name).symlink_to(entry)
