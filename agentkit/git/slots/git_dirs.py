"""Create and delete a slot's linked worktree, and read the files in its git dir."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from agentkit.files import locked, remove_tree, write_atomically
from agentkit.git.links import SLOT_MARK, git_dir_of, read_link_file
from agentkit.git.repository import Repository

LAID = "agentkit-laid"
"""A file with the commit that `Worktree.apply_files` was last given."""
_SETTINGS_AS_BUILT = "agentkit-settings"
"""A file with a copy of the worktree's own settings, from when it was created."""


def create(repo: Repository, path: Path, slot_name: str, commit: str) -> None:
    """Add a detached worktree without checking out its files, and mark it as a slot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(repo.state / "locks" / "worktrees"):
        repo.git("worktree", "add", "-q", "--detach", "--no-checkout", str(path), commit)
        git_dir = git_dir_of(path)
        (git_dir / _SETTINGS_AS_BUILT).write_bytes(_own_settings(git_dir))
        (git_dir / SLOT_MARK).write_text(slot_name)


def delete(repo: Repository, path: Path, slot_name: str) -> None:
    """Delete a slot's folder and git dir. `git worktree prune` could delete the user's too."""
    with locked(repo.state / "locks" / "worktrees"):
        for git_dir in (repo.common / "worktrees").glob("*"):
            if _belongs_to(git_dir, path, slot_name):
                remove_tree(git_dir)
    remove_tree(path)


def link(path: Path, git_dir: Path, *, relative: bool = False) -> None:
    """Make a worktree's `.git` file name a git dir."""
    if not os.access(path, os.W_OK):
        path.chmod(path.stat().st_mode | stat.S_IRWXU)
    target = os.path.relpath(git_dir, path) if relative else git_dir
    write_atomically(path / ".git", os.fsencode(f"gitdir: {target}\n"), 0o644)


def restore_link(path: Path, git_dir: Path) -> None:
    """Link a worktree to its real git dir, by a relative path if the link back is one."""
    link(path, git_dir, relative=not os.path.isabs(read_text(git_dir / "gitdir")))


def has_original_settings(git_dir: Path) -> bool:
    """Whether nobody has changed the worktree's own settings, as `git sparse-checkout` does."""
    return _own_settings(git_dir) == read_bytes(git_dir / _SETTINGS_AS_BUILT)


def has_reftable(git_dir: Path) -> bool:
    """Whether refs and reflogs are in a reftable, and so cannot be read as plain files."""
    return (git_dir / "reftable").is_dir()


def read_bytes(file: Path) -> bytes:
    """Return a file's content, or b"" if there is no such file."""
    return file.read_bytes() if file.is_file() else b""


def read_text(file: Path) -> str:
    return read_bytes(file).decode(errors="replace")


def _belongs_to(git_dir: Path, path: Path, slot_name: str) -> bool:
    mark = read_bytes(git_dir / SLOT_MARK)
    if mark.isdigit():
        return mark.decode() == slot_name
    with suppress(OSError, ValueError):
        return read_link_file(f"{git_dir}/gitdir") == f"{path}/.git"
    return False


def _own_settings(git_dir: Path) -> bytes:
    config = read_bytes(git_dir / "config.worktree")
    return config + read_bytes(git_dir / "info" / "sparse-checkout")
