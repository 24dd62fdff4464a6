"""Create patches for `git apply`, and apply them to trees without a worktree."""

from agentkit.git import trees
from agentkit.git.repository import Repository


class DoesNotApply(Exception):
    """Git refused a patch. The argument is git's message."""


def apply(repo: Repository, tree: str, patch: bytes) -> str:
    """Return `tree` with the patch applied, or raise `DoesNotApply`."""
    with trees.scratch(repo) as folder:
        git = repo.git.configured("core.sparseCheckout=false", "core.splitIndex=false")
        git = git.with_index(folder / "index")
        git("read-tree", tree)
        reply = git("apply", "--cached", "--whitespace=nowarn", stdin=patch, ok=None)
        if reply.code:
            raise DoesNotApply(reply.error)
        return git("write-tree").text


def create(repo: Repository, old: str, new: str) -> bytes:
    """Return a patch with binary files, modes and renames, whatever the user's diff settings."""
    options = ("-r", "-M", "--binary", "--full-index", "--no-ext-diff", "--no-textconv")
    return repo.git("diff-tree", *options, "--ignore-submodules=none", old, new).out
