"""Take a snapshot of the user's checkout, without touching its index or its files."""

import hashlib
import shutil
from collections.abc import Sequence

from agentkit.git import private_index, sealing, trees
from agentkit.git.repository import Repository


def files_tree(repo: Repository, *, ignored: Sequence[str] = (), since: str | None = None) -> str:
    """Return a tree with everything that `git add -A` would stage, and these `ignored` files.

    A file that is untouched since HEAD, or since the commit `since`, keeps its blob from there.
    """
    users_index = repo.git("rev-parse", "--path-format=absolute", "--git-path", "index").text
    with trees.scratch(repo) as folder:
        settings = ("core.splitIndex=false", "core.fsmonitor=false", "core.safecrlf=false")
        git = repo.git.configured(*settings).with_index(folder / "index")
        try:
            shutil.copy2(users_index, folder / "index")
        except FileNotFoundError:
            git("read-tree", "HEAD")
        # Git exits with 1 for a file that it skips, such as a nested repository with no commit.
        if git("add", "-A", "--ignore-errors", ok=None).code > 1:
            changed = git("ls-files", "-z", "--modified", "--others", "--exclude-standard").fields
            private_index.add(git, changed)
        private_index.add(git, list(ignored))
        head = repo.objects.require("HEAD")
        tree = private_index.without_false_changes(repo, git, git("write-tree").text, head, [since])
    return sealing.seal(repo, head, tree).tree


def staged_digest(repo: Repository) -> str:
    """Return a digest of the staged changes. The index file itself changes with `git status`."""
    staged = repo.git("diff-index", "--cached", "-z", "--raw", "--no-abbrev", "HEAD").out
    return hashlib.sha256(staged).hexdigest()
