"""Leave the committed envelopes out of slots, since every task adds two more files to scan.

They stay in the index, marked as a sparse checkout marks absent files. So git shows no change, and
every tree that is made in a slot has them. But `git ls-files` still lists them, and a command may
try to open what it lists. After one such failure, the repository's slots get the envelopes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentkit.core import layout
from agentkit.files import make_folders_writable, private_folder, remove_tree
from agentkit.git.command import Git
from agentkit.git.repository import Repository

_PATTERNS = f"/*\n!/{layout.ENVELOPES}/\n"
_SPARSE = ("core.sparseCheckout=true", "core.sparseCheckoutCone=false", "index.sparse=false")


def is_needed(repo: Repository) -> bool:
    """Whether this repository's slots get the envelopes."""
    return _mark(repo).exists()


def mark_as_needed(repo: Repository) -> None:
    private_folder(_mark(repo).parent)
    _mark(repo).touch()


def contains(path: str) -> bool:
    return path.startswith(f"{layout.ENVELOPES}/")


@contextmanager
def left_out(git: Git, git_dir: Path) -> Iterator[Git]:
    """Yield a git whose checkout leaves the envelopes out.

    In a sparse checkout of the user's, their own patterns decide.
    """
    patterns = git_dir / "info" / "sparse-checkout"
    if patterns.exists():
        yield git
        return
    _delete_folder(git.cwd)
    patterns.parent.mkdir(exist_ok=True)
    try:
        patterns.write_text(_PATTERNS)
        yield git.configured(*_SPARSE)
    finally:
        patterns.unlink(missing_ok=True)


def _delete_folder(slot: Path) -> None:
    """Delete the folder. Git would leave a worker's file at a path that is marked as absent."""
    if (slot / layout.HOME).is_symlink() or not (slot / layout.HOME).is_dir():
        return
    try:
        remove_tree(slot / layout.ENVELOPES)
    except PermissionError:
        make_folders_writable(slot / layout.HOME)
        remove_tree(slot / layout.ENVELOPES)


def _mark(repo: Repository) -> Path:
    return repo.state / "slots" / "needs-envelopes"
