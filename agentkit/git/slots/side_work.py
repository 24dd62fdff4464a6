"""Find the work that is in a private git dir but not in the slot's files, and import it.

That is a stash entry, or a commit on a branch, a tag or a detached HEAD that the worker has left.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.git import diffs, history, lfs, sealing, trees
from agentkit.git.command import GitError
from agentkit.git.repository import Repository
from agentkit.git.slots.private_dir import PrivateGitDir

_NOT_WORK = ("refs/remotes/", "refs/notes/", "refs/replace/", "refs/prefetch/", "refs/original/")
_STASH = "refs/stash"
_LEAVES_DETACHED_HEAD = re.compile(r"checkout: moving from [0-9a-f]{40,64} to ")


class SideWork(NamedTuple):
    id: str
    """The id of a commit or a tag in the private git dir."""
    place: str
    """Where the worker left it, such as `in its stash`."""
    is_stash: bool = False


def candidates(private: PrivateGitDir) -> list[SideWork]:
    """Return whatever may hold side work, each id once. This starts no process."""
    found: dict[str, SideWork] = {}
    for work in _named_commits(private):
        found.setdefault(work.id, work)
    return list(found.values())


def _named_commits(private: PrivateGitDir) -> Iterator[SideWork]:
    for _, entry, _ in private.reflog(_STASH):
        yield SideWork(entry, "in its stash", is_stash=True)
    for ref, id_ in sorted(private.changed_refs().items()):
        if ref == _STASH:
            yield SideWork(id_, "in its stash", is_stash=True)
        elif not ref.startswith(_NOT_WORK):
            name = ref.replace("refs/heads/", "its branch ").replace("refs/tags/", "its tag ")
            yield SideWork(id_, f"on {name}")
    for git_dir in private.added_worktrees():
        head = private.resolve(f"worktrees/{git_dir.name}/HEAD")
        if head:
            yield SideWork(head, f"in its worktree {git_dir.name}")
    for old, _, message in private.reflog("HEAD"):
        if _LEAVES_DETACHED_HEAD.match(message):
            yield SideWork(old, "on a detached HEAD")
    head = private.resolve("HEAD")
    if head:
        yield SideWork(head, "in its own commits")


def unsaved_commit(
    private: PrivateGitDir, work: SideWork, base: str, head: str | None, tree: str
) -> str | None:
    """Return a commit with the work, or None if the user or the snapshot already has it.

    `tree` is the snapshot, which supersedes the commits up to `head`.
    """
    repo = private.reader()
    refs = private.changed_refs()
    fetched = [id_ for ref, id_ in refs.items() if ref.startswith("refs/remotes/")]
    known = {base, head or base, *private.given_ids(), *fetched}
    revisions = "".join([f"{work.id}\n", *(f"^{id_}\n" for id_ in known)]).encode()
    options = ("--ignore-missing", "--topo-order", "--first-parent", "--parents", "--stdin")
    new = repo.git("rev-list", *options, stdin=revisions).text.splitlines()
    if not new:
        return None
    commit = new[0].split()[0]
    if work.is_stash:
        commit = _stash_as_commit(repo, commit)
    _, *parents = new[-1].split()
    if parents and _has_changes(repo, tree, parents[0], commit):
        return None
    return commit


def _stash_as_commit(repo: Repository, entry: str) -> str:
    """Return an ordinary commit with the changes of a stash entry, and its untracked files."""
    stash = history.commits(repo, "-1", entry)[0]
    tree = trees.tree_of(repo, entry)
    for untracked in stash.parents[2:]:
        tree = trees.with_files(repo, tree, trees.entries(repo, untracked))
    return trees.private_commit(repo, tree, stash.parents[0], stash.subject)


def _has_changes(repo: Repository, tree: str, old: str, new: str) -> bool:
    """Whether each file that changed from `old` to `new` is the same in `tree` as in `new`."""
    changed = {change.path for change in diffs.changes(repo, old, new, renames=False)}
    differences = diffs.changes(repo, new, tree, renames=False)
    return changed.isdisjoint(change.path for change in differences)


def import_commit(repo: Repository, private: PrivateGitDir, base: str, commit: str) -> str:
    """Copy a commit and its LFS files into the user's repository, and return the copy's id.

    If its history has plaintext that git-crypt should encrypt, or is incomplete, the copy is one
    commit on `base` with the same files, encrypted.
    """
    reader = private.reader()
    lfs.import_objects(repo, private.path / "lfs")
    try:
        if not sealing.has_plaintext(reader, base, commit):
            return _copy_objects(reader, repo, base, commit)
    except GitError as error:
        if error.code != "git-failed":
            raise
    tree = sealing.seal(reader, base, trees.tree_of(reader, commit)).tree
    squashed = trees.private_commit(reader, tree, base, "The worker's commits")
    return _copy_objects(reader, repo, base, squashed)


def _copy_objects(reader: Repository, repo: Repository, base: str, commit: str) -> str:
    """Copy the objects of `commit` that only `reader` has, and return `commit`."""
    revisions = f"{commit}\n^{base}\n".encode()
    options = ("-q", "--revs", "--local", "--missing=allow-promisor", "--stdout")
    pack = reader.git("pack-objects", *options, stdin=revisions).out
    repo.git("unpack-objects", "-q", stdin=pack)
    return commit
