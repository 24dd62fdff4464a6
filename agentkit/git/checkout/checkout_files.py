"""Reading the user's checkout. Neither its index nor its files are touched."""

import hashlib
import shutil
from collections.abc import Sequence

from agentkit.git import adding, sealing, trees
from agentkit.git.repository import Repository


def files_tree(repo: Repository, *, ignored: Sequence[str] = (), since: str | None = None) -> str:
    """All that `git add -A` would stage, and these `ignored` files.

    A file that is untouched since HEAD, or since the commit `since`, keeps its blob from there.
    """
    own = repo.git("rev-parse", "--path-format=absolute", "--git-path", "index").text
    with trees.scratch(repo) as folder:
        settings = ("core.splitIndex=false", "core.fsmonitor=false", "core.safecrlf=false")
        git = repo.git.configured(*settings).with_index(folder / "index")
        try:
            shutil.copy2(own, folder / "index")
        except FileNotFoundError:
            git("read-tree", "HEAD")
        # It exits with 1 for a file that it skips, such as a nested repository with no commit.
        if git("add", "-A", "--ignore-errors", ok=None).code > 1:
            changed = git("ls-files", "-z", "--modified", "--others", "--exclude-standard").fields
            adding.add(git, changed)
        adding.add(git, list(ignored))
        head = repo.objects.require("HEAD")
        tree = adding.without_false_changes(repo, git, git("write-tree").text, head, [since])
    return sealing.seal(repo, head, tree).tree


def staged_digest(repo: Repository) -> str:
    """Of what is staged. The index's own bytes change with every `git status`."""
    staged = repo.git("diff-index", "--cached", "-z", "--raw", "--no-abbrev", "HEAD").out
    return hashlib.sha256(staged).hexdigest()
