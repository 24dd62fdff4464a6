"""Let git commands see a branch as checked out, without touching the real branch.

A view is a git dir made of links to the real one, with its own copy of the refs. What a command
does to refs there is thrown away, so a hook cannot move the target. The view has the reflogs and
the other worktrees too, so that a `git gc` in it keeps the objects that only they refer to.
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
_LEFT_OUT = ("commondir", "worktrees")
_COMMIT_SETTINGS = ("user.", "author.", "committer.", "gpg.", "commit.")


@contextmanager
def as_on_branch(repo: Repository, worktree: Path, branch: str, commit: str) -> Iterator[None]:
    """Within this block, a detached worktree looks as if it had `branch` at `commit` checked out.

    If the process dies meanwhile, the worktree counts as damaged, and is built again.
    """
    link, git_dir = worktree / ".git", git_dir_of(worktree)
    real = link.read_bytes()
    # Below the worktree's own git dir, so that the same `includeIf "gitdir:…"` settings apply.
    with tempfile.TemporaryDirectory(dir=git_dir) as folder:
        common = _view(repo, Path(folder))
        own = common / "worktrees" / git_dir.name
        own.parent.mkdir()
        _link_entries(git_dir.parent, own.parent, (git_dir.name,))
        _mirror(git_dir, own)
        (own / "commondir").write_text("../..\n")
        git = repo.git.on(own, worktree)
        git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        git("update-ref", f"refs/heads/{branch}", commit)
        write_atomically(link, b"gitdir: " + bytes(own) + b"\n", 0o644)
        try:
            yield
        finally:
            write_atomically(link, real, 0o644)


def commit_settings(repo: Repository, branch: str) -> dict[str, str]:
    """Git's settings for identity and signing, with any `includeIf "onbranch:…"` applied."""
    config = repo.config
    if any(key.startswith("includeif.onbranch:") for key in config) and repo.branch() != branch:
        with trees.scratch(repo) as folder:
            common = _view(repo, folder)
            repo.git.on(common, repo.checkout)("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            config = dict(read_config(repo.plain_git.on(common, repo.checkout)))
    return {key: value for key, value in config.items() if key.startswith(_COMMIT_SETTINGS)}


def _view(repo: Repository, folder: Path) -> Path:
    """Build a view of the shared git dir in an empty folder, and return its path."""
    if repo.home != repo.common:
        _link_entries(repo.home, folder, (".git",))  # for `include.path = ../.gitconfig`
    _mirror(repo.common, folder / ".git")
    return folder / ".git"


def _mirror(git_dir: Path, view: Path) -> None:
    view.mkdir()
    _link_entries(git_dir, view, (*_COPIED, *_LEFT_OUT))
    for name in _COPIED:
        # There may be thousands of logs of remote branches, and they protect no work of the user's.
        skipped = ("*.lock", "remotes") if name == "logs" else ("*.lock",)
        with suppress(FileNotFoundError, shutil.Error):  # other tasks' refs come and go
            if (git_dir / name).is_dir():
                ignore = shutil.ignore_patterns(*skipped)
                shutil.copytree(git_dir / name, view / name, False, ignore, shutil.copyfile)
            else:
                shutil.copyfile(git_dir / name, view / name)


def _link_entries(folder: Path, view: Path, without: tuple[str, ...]) -> None:
    for entry in folder.iterdir():
        if entry.name not in without and not entry.name.endswith(".lock"):
            (view / entry.name).symlink_to(entry)
