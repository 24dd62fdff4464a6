"""Taking back what a fast-forward did to a checkout before it failed or was killed."""

import os

from agentkit.core.changes import Change
from agentkit.git import conversions, diffs
from agentkit.git.command import Git, terminated
from agentkit.git.repository import Repository


def put_back(repo: Repository, git: Git, parent: str, commit: str) -> None:
    """Only a file that is just as `commit` has it is touched, so nothing can be lost."""
    head = git("rev-parse", "HEAD").text
    since = {change.path: change for change in diffs.changes(repo, parent, head, renames=False)}
    for change in diffs.changes(repo, parent, commit, renames=False):
        if change.path in since or not _was_written(git, change):
            continue
        if change.status == "A":
            git("update-index", "--force-remove", "--", change.path)
            (git.cwd / change.path).unlink(missing_ok=True)
        else:
            git("restore", "--staged", "--worktree", f"--source={head}", "--", change.path)
    if since:
        _bring_index_to_head(git, parent, since)


def _bring_index_to_head(git: Git, parent: str, since: dict[str, Change]) -> None:
    """A merge reads the index before it locks it, and so undoes a commit or switch in between.

    The user's next commit would then revert their last one.
    """
    current = set(git("diff-index", "--cached", "--name-only", "-z", parent).fields)
    stale = [path for path in since if path not in current and _was_written(git, since[path])]
    if stale:
        paths = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git("restore", "--staged", *paths, stdin=terminated(stale))


def _was_written(git: Git, change: Change) -> bool:
    file = git.cwd / change.path
    if not os.path.lexists(file):
        return change.status != "A"
    if file.is_symlink():
        return git("hash-object", "--stdin", stdin=os.fsencode(file.readlink())).text == change.blob
    if change.status == "D" or not file.is_file():
        return False
    created_only = file.stat().st_size == 0
    if created_only or conversions.untouched(git, {change.path: change.blob}):
        return True
    return git("hash-object", "--", change.path).text == change.blob
