"""Find the branches and tags of a backup that were deleted or moved so that commits are lost."""

import re
from typing import NamedTuple

from agentkit.git import diffs, history
from agentkit.git.checkout import backup, uncommitted
from agentkit.git.checkout.backup import Backup
from agentkit.git.history import WORKER_NAME
from agentkit.git.repository import Repository

_REWRITE_ACTION = re.compile(r"commit \(amend\)|rebase|pull.*\(finish\)|rewritten during rebase")
_UNFINISHED_REBASE_ACTION = re.compile(r"\((?!amend|finish|merge)\w+\)$")


class _ReflogEntry(NamedTuple):
    """One move of a ref: the new commit, who moved it, and how."""

    commit: str
    name: str
    action: str


def find(repo: Repository, saved: Backup) -> dict[str, bool]:
    """Return each ref that lost something, and whether the ref still exists."""
    now = backup.tips(repo, "refs/heads", "refs/tags")
    new = [ref for ref in now if ref not in saved.tips]
    lost = {}
    for ref, tip in saved.tips.items():
        if now.get(ref) == tip or ref.startswith(f"refs/heads/{backup.TASK_BRANCHES}"):
            continue
        if ref.startswith("refs/tags/") and ref not in now:
            # A tag has no reflog, so its name and message are lost even if its commit is not.
            renames = (now[other].commit for other in new if other.startswith("refs/tags/"))
            if tip.commit not in renames:
                lost[ref] = False
        elif tip.commit:
            successors = [ref] if ref in now else new
            if _is_dropped(repo, tip.commit, successors):
                lost[ref] = ref in now
    return lost


def _is_dropped(repo: Repository, tip: str, successors: list[str]) -> bool:
    """Whether the user's commits at `tip` were dropped, rather than rewritten on purpose.

    `successors` is the ref itself or, if it is gone, the refs that it may have been renamed to.
    """
    dropped = _unreachable(repo, tip)
    if all(commit.committer.startswith(WORKER_NAME) for commit in dropped):
        return False
    entries = [entry for ref in successors for entry in _reflog_since(repo, ref, tip)]
    if any(entry.name.startswith(WORKER_NAME) for entry in entries):
        return True
    if any(_REWRITE_ACTION.match(entry.action) for entry in entries):
        return False
    if any(entry.action.startswith("commit") for entry in entries[:-1]):
        return False  # a squash by hand: a reset, and then a commit
    if not entries and _was_rewritten_and_kept(repo, tip):
        return False
    return not _has_same_files(repo, tip, dropped[-1].parents[:1])


def _unreachable(repo: Repository, tip: str) -> list[history.Commit]:
    """Return the commits of `tip` that no branch, tag or remote of the user's reaches."""
    reachable = ("--not", *backup.USERS_REFS, "--remotes", "HEAD", "--")
    return history.commits(repo, "--ignore-missing", tip, *reachable)


def _was_rewritten_and_kept(repo: Repository, tip: str) -> bool:
    """Whether the user amended or rebased a commit, and the result is still on a branch.

    A deleted branch has no reflog, so this reads the reflog of HEAD.
    """
    result = tip
    for entry in reversed(_reflog_since(repo, "HEAD", tip)):
        is_rewrite = entry.action.startswith(("commit", "rebase", "pull"))
        if not is_rewrite or entry.name.startswith(WORKER_NAME):
            break
        if not _UNFINISHED_REBASE_ACTION.search(entry.action.partition(":")[0]):
            result = entry.commit
    return result != tip and not _unreachable(repo, result)


def _reflog_since(repo: Repository, ref: str, tip: str) -> list[_ReflogEntry]:
    """Return a ref's moves since it was last at `tip`, newest first, or [] if it never was."""
    options = ("-g", "-s", "--no-show-signature", "--format=%H%x00%gn%x00%gs")
    entries: list[_ReflogEntry] = []
    for line in filter(None, repo.git("log", *options, ref, "--").text.split("\n")):
        commit, name, action = line.split("\0")
        if commit == tip:
            return entries
        entries.append(_ReflogEntry(commit, name, action))
    return []


def _has_same_files(repo: Repository, tip: str, fork: tuple[str, ...]) -> bool:
    """Whether the checkout has the dropped changes, as after a squash merge or a soft reset."""
    before = fork[0] if fork else uncommitted.write_tree(repo, {})
    changes = diffs.changes(repo, before, tip, renames=False)
    present = [change.path for change in changes if uncommitted.stamp(repo, change.path)]
    files = uncommitted.store_files(repo, present)
    wanted = {c.path: c.blob for c in changes if c.status != "D"}
    return bool(changes) and wanted == {path: entry.id for path, entry in files.items()}
