"""Find the files of a backup that have gone from the checkout, leaving no trace in git.

A file with new content counts as edited further. One that is deleted, emptied or back at its
committed version is lost, unless the user has committed, stashed or renamed it.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from agentkit.git import diffs, listings, stash, trees
from agentkit.git.checkout import uncommitted
from agentkit.git.checkout.backup import USERS_REFS, Backup
from agentkit.git.history import DISPATCH_TRAILER, WORKER_NAME
from agentkit.git.links import git_dir_of
from agentkit.git.repository import Repository
from agentkit.git.trees import TreeEntry

_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
_COMMIT_LIMIT = "--max-count=5000"
_RENAME_SIMILARITY = "-M30%"
_TEMPORARY_NAME = re.compile(
    r"\.(.+\.)?sw[a-px]|4913|.+~"  # Vim; the last is also Emacs's and others' backup
    r"|#.+#|\.#.+"  # Emacs
    r"|.+___jb_(tmp|old)___|\..+\.kate-swp|\.goutputstream-\w+"  # JetBrains, Kate, GNOME
    r"|\.~lock\..+#|~\$.+"  # LibreOffice, Microsoft Office
    r"|\.DS_Store|\.nfs[0-9a-f]+|\.fuse_hidden[0-9a-f]+|.+\.pyc"
)
"""Files that programs create and remove by themselves. They are saved, but not watched."""


class _Authorship(NamedTuple):
    """Who made a commit."""

    author_email: str
    is_agentkit: bool
    """Whether it is a landing or a worker's commit."""


class _Recorded(NamedTuple):
    """What the commits and stash entries since a backup contain."""

    paths: set[str]
    """The paths that the user's own commits changed."""
    added: dict[str, TreeEntry]
    """The files that the user's own commits added."""
    versions: set[tuple[str, str]]
    """Each path and blob, whoever committed it."""


def find(repo: Repository, backup: Backup, work: str | None = None) -> list[str]:
    """Return the lost paths. The checkout is scanned only if a file seems to be lost.

    `work` is a worker's snapshot. A file that was replaced by the worker's version is lost too.
    """
    watched = {*backup.files, *backup.staged, *backup.skipped}
    watched = {path for path in watched if not _TEMPORARY_NAME.fullmatch(posixpath.basename(path))}
    stamps = {path: uncommitted.stamp(repo, path) for path in watched}
    only_staged = backup.staged.keys() - backup.files.keys()  # can go while the file stays as it is
    changed = {
        path: stamp
        for path, stamp in stamps.items()
        if stamp != backup.stamps[path] or path in only_staged
    }
    suspects = _wiped_paths(repo, backup, changed, work)
    suspects -= {
        path for path in suspects & only_staged if _was_being_committed(repo, backup, path)
    }
    if not suspects:
        return []
    recorded = _recorded_since(repo, backup)
    suspects = {path for path in suspects if not _is_recorded(backup, recorded, path)}
    if suspects:
        suspects -= _kept_elsewhere(repo, backup, suspects, recorded.added)
    # A file that changed during this search is being saved by an editor, or by git.
    return sorted(path for path in suspects if uncommitted.stamp(repo, path) == stamps[path])


def _wiped_paths(
    repo: Repository,
    backup: Backup,
    stamps: Mapping[str, uncommitted.Stamp | None],
    work: str | None,
) -> set[str]:
    """Return the paths that are deleted, emptied, or replaced by the version in HEAD or `work`."""
    sizes = {path: stamp[0] for path, stamp in stamps.items() if stamp}
    wiped = stamps.keys() - sizes.keys()
    readable = [path for path, size in sizes.items() if size <= uncommitted.LARGEST_FILE]
    head = repo.objects.resolve("HEAD")
    for path, entry in uncommitted.store_files(repo, set(readable) - set(backup.skipped)).items():
        saved = backup.files.get(path) or backup.staged[path]
        is_replaced = entry.id in (_blob_at(repo, head, path), _blob_at(repo, work, path))
        if entry.id != saved.id and (is_replaced or not sizes[path]):
            wiped.add(path)
    return wiped


def _was_being_committed(repo: Repository, backup: Backup, path: str) -> bool:
    """Whether the staged version is that of the commit before HEAD, so that git still has it.

    A backup sees that if it reads the index after `git commit` has moved HEAD.
    """
    previous = repo.objects.resolve(f"{backup.commit}^^")
    return backup.staged[path].id == _blob_at(repo, previous, path)


def _blob_at(repo: Repository, commit: str | None, path: str) -> str | None:
    if commit is None:
        return None
    item = listings.file_at(repo.objects, trees.tree_of(repo, commit), os.fsencode(path))
    return item[1].hex() if item else None


def _is_recorded(backup: Backup, recorded: _Recorded, path: str) -> bool:
    saved = backup.files.get(path) or backup.staged.get(path)
    return path in recorded.paths or (saved is not None and (path, saved.id) in recorded.versions)


def _recorded_since(repo: Repository, backup: Backup) -> _Recorded:
    """Collect what was committed or stashed after the backup."""
    tips = ["HEAD", *stash.entries(repo)]
    for name in _AUTOSTASHES:
        with suppress(OSError):
            tips += (git_dir_of(repo.checkout) / name).read_text().split()
    # Remote branches hold other people's commits, and the user's whose local branch is deleted.
    remote = _commits_since(repo, backup, "--remotes")
    user = repo.git("var", "GIT_AUTHOR_IDENT", ok=None).text.casefold() if remote else ""
    others = {c for c, authorship in remote.items() if f"<{authorship.author_email}>" not in user}
    commits = {c: authorship for c, authorship in remote.items() if c not in others}
    commits |= _commits_since(repo, backup, *USERS_REFS, *tips)

    recorded = _Recorded(set(), {}, set())
    for commit, authorship in commits.items():
        parent = repo.objects.resolve(f"{commit}^") or uncommitted.write_tree(repo, {})
        is_users = commit not in others and not authorship.is_agentkit
        for change in diffs.changes(repo, parent, commit, renames=False):
            recorded.versions.add((change.path, change.blob))
            if is_users:
                recorded.paths.add(change.path)
            if is_users and change.status == "A":
                recorded.added.setdefault(change.path, TreeEntry(change.mode, change.blob))
    return recorded


def _commits_since(repo: Repository, backup: Backup, *tips: str) -> dict[str, _Authorship]:
    """Return the commits that these tips reach and the backup does not."""
    trailer = f"%(trailers:key={DISPATCH_TRAILER},keyonly,separator=%x20)"
    options = ("--no-commit-header", f"--format=%H%x00%ae%x00{trailer}%cn", "--ignore-missing")
    listing = repo.git("rev-list", *options, _COMMIT_LIMIT, *tips, f"^{backup.commit}", "--")
    found = {}
    for line in filter(None, listing.text.split("\n")):
        commit, email, markers = line.split("\0")
        found[commit] = _Authorship(
            email.casefold(), markers.startswith((DISPATCH_TRAILER, WORKER_NAME))
        )
    return found


def _kept_elsewhere(
    repo: Repository, backup: Backup, paths: set[str], committed: Mapping[str, TreeEntry]
) -> set[str]:
    """Return the paths whose content now has another name, or is still staged."""
    now = uncommitted.read(repo)
    new = {p: entry for p, entry in {**committed, **now.files}.items() if p not in backup.stamps}
    new_blobs = {entry.id for entry in new.values()}
    new_sizes = _sizes(now.stamps, (path for path in now.skipped if path not in backup.stamps))

    kept, missing = set(), {}
    for path in paths:
        saved = backup.files.get(path) or backup.staged.get(path)
        if saved is None:
            if new_sizes & _sizes(backup.stamps, [path]):
                kept.add(path)
        elif saved.id in new_blobs or saved == now.staged.get(path):
            kept.add(path)
        elif uncommitted.stamp(repo, path) is None:
            missing[path] = saved
    if missing and new:
        sides = (uncommitted.write_tree(repo, missing), uncommitted.write_tree(repo, new))
        fields = repo.git("diff-tree", "-r", "-z", "--raw", _RENAME_SIMILARITY, *sides).fields
        kept.update(change.source for change in diffs.read_changes(fields) if change.source)
    return kept


def _sizes(stamps: Mapping[str, uncommitted.Stamp | None], paths: Iterable[str]) -> set[int]:
    return {stamp[0] for stamp in map(stamps.get, paths) if stamp}
