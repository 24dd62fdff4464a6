"""Back up the user's uncommitted files and ref tips, under `refs/agentkit/backup/`.

A backup is a commit with only the uncommitted files in its tree, and every ref tip as a parent.

A secret in a file that git does not ignore is saved like any other text, even if only its owner may
read the file. Whoever can read `.git` can then read it, and a restored file gets git's usual mode.
"""

import calendar
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import Struct

from agentkit.git import diffs, stash
from agentkit.git.checkout import journal, uncommitted
from agentkit.git.checkout.uncommitted import Stamp, Uncommitted
from agentkit.git.command import GitError
from agentkit.git.repository import PRIVATE_REFS, Repository
from agentkit.git.trees import TreeEntry

REFS = f"{PRIVATE_REFS}backup/"
TASK_BRANCHES = "agentkit/"
USERS_REFS = (f"--exclude={TASK_BRANCHES}*", "--branches", "--tags")
"""Arguments that make `rev-list` select the user's own branches and tags."""
_TIME_IN_NAME = "%Y%m%d-%H%M%S"
_PARENTS_OF_A_MERGE = 2


class Tip(Struct, frozen=True, array_like=True):
    """What a ref points to."""

    id: str
    commit: str | None
    """`id` itself, or the commit of an annotated tag. None if the ref leads to no commit."""


class Backup(Struct, frozen=True):
    """The record of a backup. `Uncommitted` describes its fields for files."""

    name: str
    commit: str
    files: dict[str, TreeEntry]
    staged: dict[str, TreeEntry]
    stamps: dict[str, Stamp | None]
    skipped: list[str]
    tips: dict[str, Tip]
    """The tips of all branches and tags, by ref."""

    def ref(self, part: str) -> str:
        return f"{REFS}{self.name}/{part}"


def create(repo: Repository, *, with_files: bool) -> Backup:
    """Back up the refs and, if `with_files`, the uncommitted files.

    Refs are read first, so that a commit made meanwhile counts as made after the backup.
    """
    all_tips = tips(repo)
    parents = [repo.objects.resolve("HEAD"), *stash.entries(repo)]
    parents += [tip.commit for ref, tip in all_tips.items() if not ref.startswith(PRIVATE_REFS)]
    found = Uncommitted({}, {}, {}, [])
    half_landed: set[str] = set()
    if with_files:
        with repo.lock_checkout():
            found = uncommitted.read(repo)
            half_landed = _half_landed_paths(repo)
    if found.staged:
        parents.append(commit_files(repo, found.staged, "Your staged changes"))
    backup = Backup(
        name=f"{time.strftime(_TIME_IN_NAME, time.gmtime())}-{os.urandom(2).hex()}",
        commit=commit_files(repo, found.files, "Your uncommitted files", filter(None, parents)),
        files={path: entry for path, entry in found.files.items() if path not in half_landed},
        staged={path: entry for path, entry in found.staged.items() if path not in half_landed},
        stamps=found.stamps,
        skipped=[path for path in found.skipped if path not in half_landed],
        tips={r: tip for r, tip in all_tips.items() if r.startswith(("refs/heads/", "refs/tags/"))},
    )
    repo.set_ref(backup.ref("files"), backup.commit)
    return backup


def _half_landed_paths(repo: Repository) -> set[str]:
    """Return the paths of any interrupted landing. They are not the user's work."""
    paths: set[str] = set()
    for file in journal.files(repo):
        with suppress(OSError, ValueError, GitError):
            parent, landing = file.read_text().split()[:2]
            if not repo.contains("HEAD", landing):
                paths.update(c.path for c in diffs.changes(repo, parent, landing, renames=False))
    return paths


def tips(repo: Repository, *prefixes: str) -> dict[str, Tip]:
    """Return the tip of each ref below these prefixes, or of every ref."""
    ref_format = "--format=%(refname) %(objectname) %(objecttype) %(*objectname) %(*objecttype)"
    found = {}
    for line in filter(None, repo.git("for-each-ref", ref_format, *prefixes).text.split("\n")):
        ref, id_, kind, tagged, tagged_kind = line.split(" ")
        commits = {kind: id_, tagged_kind: tagged}
        found[ref] = Tip(id_, commits.get("commit"))
    return found


def commit_files(
    repo: Repository, files: Mapping[str, TreeEntry], message: str, parents: Iterable[str] = ()
) -> str:
    """Write a commit that has only these files.

    It is always a merge, so that `git log --all -p` does not print them: they may hold secrets.
    """
    unique = list(dict.fromkeys(parents))
    while len(unique) < _PARENTS_OF_A_MERGE:
        unique.append(_write_commit(repo, {}, f"Empty parent {len(unique) + 1}", ()))
    return _write_commit(repo, files, message, unique)


def _write_commit(
    repo: Repository, files: Mapping[str, TreeEntry], message: str, parents: Iterable[str]
) -> str:
    identity = f"agentkit <agentkit@invalid> {int(time.time())} +0000"
    lines = [f"tree {uncommitted.write_tree(repo, files)}"]
    lines += [f"parent {parent}" for parent in parents]
    lines += [f"author {identity}", f"committer {identity}", "", message, ""]
    return repo.objects.write("commit", "\n".join(lines).encode())


def remove_older(repo: Repository, before: float, spared: Iterable[str]) -> None:
    """Delete the refs of the backups made before a time, except those named in `spared`."""
    kept, old = set(spared), []
    for ref in repo.refs(REFS):
        name = ref.removeprefix(REFS).partition("/")[0]
        with suppress(ValueError):  # not a name that agentkit gave
            created = calendar.timegm(time.strptime(name.rpartition("-")[0], _TIME_IN_NAME))
            if created <= before and name not in kept:
                old.append(ref)
    if old:
        repo.delete_refs(old)
