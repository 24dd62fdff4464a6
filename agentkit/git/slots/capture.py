"""Turn the files of a worktree into a tree, without disturbing the worker."""

import filecmp
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core.ignored import DeclaredFiles
from agentkit.core.layout import is_in_envelope_folder
from agentkit.git import conversions, private_index, sealing, submodules, trees
from agentkit.git.command import Git, nul_terminated
from agentkit.git.diffs import read_changes
from agentkit.git.links import git_dir_of
from agentkit.git.repository import Repository
from agentkit.git.slots import git_dirs, ignored_files
from agentkit.git.slots.worktree import Worktree
from agentkit.git.submodules import GITLINK, is_linked_worktree

_MAX_NESTING = 8
_OTHER_COMMITS = ".agentkit-commits"
_PERMISSION_DENIED = re.compile(
    r"(?m)^(?:warning: [^']*'|(?!warning: ))([^/].*?)'?: Permission denied$"
)
"""How `git status` reports a path that it cannot read. It still exits with 0."""

Omit = Callable[[str, bool], bool]
"""Given a path and whether it is tracked, return whether to leave it out of the tree."""


class Capture(NamedTuple):
    """A worktree's files as a tree, and everything that the tree does not hold."""

    tree: str
    omitted: tuple[str, ...]
    """Changed files that the caller's `omit` left out."""
    submodules: tuple[str, ...]
    """Submodules with work that exists nowhere else. The tree cannot hold it."""
    refused: tuple[str, ...] = ()
    """Files that `git add` refused. Where possible, the tree has their raw bytes."""
    locked: tuple[str, ...] = ()
    """Files that git-crypt must encrypt, but has no key for. The tree lacks their changes."""
    ignored: ignored_files.IgnoredFiles = ignored_files.IgnoredFiles()
    changed_copies: tuple[str, ...] = ()
    """Copies of the user's ignored files that were edited or moved. The tree lacks them."""
    unreadable: tuple[str, ...] = ()
    """Folders and files that git was not allowed to look at. The tree lacks their changes."""


class _Status(NamedTuple):
    """What git reports about one path that differs from the index."""

    path: str
    tracked: bool = True
    deleted: bool = False
    submodule: bool = False
    worktree: bool = False
    """Whether the path is a worktree that the worker created inside its own, with copied files."""
    ignored: bool = False
    """Whether git ignores the path. It may then be a whole folder, and end in a slash."""
    unreadable: bool = False


def capture(
    worktree: Worktree,
    base: str,
    omit: Omit,
    declared: DeclaredFiles | None = None,
    saved: str | None = None,
    supplied: Sequence[str] = (),
) -> Capture:
    """Return the files of a worktree that was reset to `base`, even if its `.git` is gone.

    Ignored files are examined only if `declared` is given, and none that matches `supplied` lands.
    `saved` is the tree of the previous capture.
    """
    repo, git_dir = worktree.repo, worktree.git_dir()
    with trees.scratch(repo) as folder:
        index = folder / "index"
        git = worktree.git_on(git_dir or repo.common).with_index(index)
        git = _with_workers_excludes(worktree, git, folder / "excludes")
        if worktree.index.exists():
            # Keep the mtime: git uses it to find edits that changed neither size nor timestamp.
            shutil.copy2(worktree.index, index)
        else:
            git("read-tree", base)
        staged = _staged_by_force(worktree, base) if git_dir else []
        private_index.remove(git, [s.path for s in staged if s.deleted and not omit(s.path, True)])
        listed = _status_through_nested_repositories(git, worktree.path, len(base))
        unreadable = tuple(sorted({s.path for s in listed if s.unreadable}))
        listed = [s for s in listed if not s.unreadable]
        found = [s for s in listed if not s.ignored] + [s for s in staged if not s.deleted]

        ignored = ignored_files.IgnoredFiles()
        if declared is not None:
            decided = {s.path for s in staged}
            entries = [s.path for s in listed if s.ignored]
            ignored = ignored_files.classify(
                git,
                entries,
                declared,
                lambda path: path in decided or omit(path, False),
                copy_patterns=supplied,
                deleted=[s.path for s in found if s.deleted],
            )
            found += [_Status(path, tracked=False) for path in ignored.landing]

        found = [s for s in found if not (s.deleted and is_in_envelope_folder(s.path))]
        if git_dir and os.path.exists(git_dir_of(worktree.path) / "info" / "sparse-checkout"):
            absent = _outside_sparse_checkout(worktree.git_on_own_index())
            found = [s for s in found if not (s.deleted and s.path in absent)]

        omitted = {s.path for s in found if omit(s.path, s.tracked)}
        unsaved_repositories = _repositories_with_work(
            worktree, git, [s for s in found if s.path not in omitted]
        )
        taken = [s for s in found if s.path not in omitted and s.path not in unsaved_repositories]
        private_index.remove(git, [s.path for s in taken if s.deleted])
        refused = private_index.add(
            git, [s.path for s in taken if not s.deleted and not s.worktree]
        )
        if ignored.source and any(s.deleted for s in (*taken, *staged)):
            ignored = ignored_files.add_moved(repo, git, worktree.applied_commit() or base, ignored)
        if git_dir and repo.config.get("core.filemode") == "false":
            _copy_modes(worktree.git_on_own_index(), git, base)
        tree = git("write-tree").text
        tree = private_index.without_false_changes(
            repo, git, tree, base, (worktree.applied_commit(), saved)
        )
        omitted -= _untouched(repo, git, base, omitted)
        refused = sorted(set(refused) - _untouched(repo, git, base, refused))
    tree, locked = sealing.seal(repo, base, tree)
    return Capture(
        tree=tree,
        omitted=tuple(sorted(omitted)),
        submodules=tuple(sorted(unsaved_repositories)),
        refused=tuple(refused),
        locked=locked,
        ignored=ignored,
        unreadable=unreadable,
    )


def _with_workers_excludes(worktree: Worktree, git: Git, file: Path) -> Git:
    """Return a git that also ignores what the worker has added to its own `info/exclude`."""
    private = worktree.private()
    added = private.added_excludes() if private else []
    if not added:
        return git
    # Git takes one such file, so the user's patterns are copied into it.
    config_home = git.env.get("XDG_CONFIG_HOME") or f"{git.env.get('HOME', '')}/.config"
    default = f"--default={config_home}/git/ignore"
    users = worktree.path / git("config", "--type=path", default, "core.excludesFile").text
    file.write_bytes(git_dirs.read_bytes(users) + os.fsencode("\n".join(["", *added, ""])))
    return git.configured(f"core.excludesFile={file}")


def _untouched(repo: Repository, git: Git, base: str, paths: Iterable[str]) -> set[str]:
    """Return those of the paths whose files are still as `base` has them."""
    blobs = conversions.regular_files(repo.objects, trees.tree_of(repo, base), paths)
    return conversions.untouched_paths(git, blobs)


def capture_folder(worktree: Worktree, path: str) -> str:
    """Return a submodule's files as a plain tree, which this repository can keep on a ref.

    Its commits on other branches and in its stash go into the tree's `.agentkit-commits/`.
    """
    inside = submodules.git_inside(worktree.repo.git, worktree.path / path)
    head = inside("rev-parse", "HEAD", ok=None).text
    with trees.scratch(worktree.repo) as folder:
        git = worktree.repo.git.on(worktree.repo.common, worktree.path / path)
        git = git.configured("core.sparseCheckout=false", "core.safecrlf=false")
        git = git.with_index(folder / "index")
        git("add", "-A", "--ignore-errors", ok=(0, 1))
        for commit in set(submodules.own_commits(inside, None)) - {head}:
            tree = inside("rev-parse", f"{commit}^{{tree}}")
            pack = inside("pack-objects", "-q", "--revs", "--stdout", stdin=tree.out)
            git("unpack-objects", "-q", stdin=pack.out)
            git("read-tree", f"--prefix={_OTHER_COMMITS}/{commit[:12]}/", tree.text)
        return git("write-tree").text


def files_added_to(worktree: Worktree, base: str, paths: list[str]) -> str:
    """Return the tree of `base` with these files of the worktree added, even ignored ones."""
    repo = worktree.repo
    with trees.scratch(repo) as folder:
        git = worktree.git_on(worktree.git_dir() or repo.common).with_index(folder / "index")
        private_index.add(git.configured("core.sparseCheckout=false"), paths)
        files = trees.entries(repo, git("write-tree").text)
    return sealing.seal(repo, base, trees.with_files(repo, base, files)).tree


def _copy_modes(workers_git: Git, git: Git, base: str) -> None:
    """Copy file modes from the worker's index to the index of `git`.

    On a file system without modes, `git add --chmod` is the only way to make a file executable.
    """
    options = ("--cached", "-z", "--raw", "--no-renames", "--diff-filter=AM")
    staged = list(read_changes(workers_git("diff-index", *options, base, ok=None).fields))
    if not staged:
        return
    entries = (field.partition("\t") for field in git("ls-files", "-sz").fields)
    blobs = {path: entry.split(" ")[1] for entry, _, path in entries if entry.startswith("100")}
    lines = [
        f"{change.mode} {blobs[change.path]}\t{change.path}"
        for change in staged
        if change.path in blobs and change.mode.startswith("100")
    ]
    if lines:
        git("update-index", "-z", "--index-info", stdin=nul_terminated(lines))


def _read_status(git: Git) -> Iterator[_Status]:
    options = ("--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=none")
    # With "matching", git names an ignored folder without opening it.
    reply = git("status", *options, "--ignored=matching")
    for path in _PERMISSION_DENIED.findall(reply.error):
        yield _Status(path.rstrip("/"), unreadable=True)
    for field in reply.fields:
        if field.startswith("! "):
            yield _Status(field[2:], tracked=False, ignored=True)
        elif field.startswith("? "):
            yield _Status(field[2:], tracked=False)
        elif field.startswith("1 ") and field[3] != ".":
            _, state, kind, *_, path = field.split(" ", 8)
            deleted = state[1] == "D"
            yield _Status(path, deleted=deleted, submodule=kind[0] == "S" and not deleted)


def _status_through_nested_repositories(git: Git, root: Path, id_length: int) -> list[_Status]:
    """Return the worktree's status, with the files inside nested repositories as ordinary files.

    Git would record a nested repository as a bare commit id, and its files would be lost. But git
    does look inside a folder that has an entry in the index, so each one gets a probe entry. The
    probe has no file, so it is then reported as deleted, and removed again.
    """
    modules = root / ".gitmodules"
    declared = modules.read_text(errors="replace") if modules.is_file() else ""
    for _ in range(_MAX_NESTING):
        found = list(_read_status(git))
        folders = [s.path for s in found if s.path.endswith("/") and not s.ignored]
        undeclared = (path for path in folders if f"path = {path[:-1]}\n" not in declared)
        nested = [path for path in undeclared if not is_linked_worktree(root / path)]
        if not nested:
            break
        probes = [f"100644 {'1' * id_length}\t{path}.agentkit-probe" for path in nested]
        git("update-index", "-z", "--index-info", stdin=nul_terminated(probes))
    return [_mark_if_repository(root, status) for status in found]


def _mark_if_repository(root: Path, status: _Status) -> _Status:
    """Mark an untracked folder as a submodule. Git lists only repositories as whole folders."""
    if status.ignored or not status.path.endswith("/"):
        return status
    is_worktree = is_linked_worktree(root / status.path)
    return _Status(status.path[:-1], tracked=False, submodule=True, worktree=is_worktree)


def _staged_by_force(worktree: Worktree, base: str) -> list[_Status]:
    """Return what only the worker's index shows: `git add -f` and `git rm --cached`."""
    workers_index = worktree.own_index()
    if not os.access(workers_index, os.R_OK) or not worktree.index.exists():
        return []
    if filecmp.cmp(workers_index, worktree.index, shallow=False):
        return []
    options = ("--cached", "-z", "--raw", "--no-renames", "--diff-filter=AD")
    staged = read_changes(worktree.git_on_own_index()("diff-index", *options, base, ok=None).fields)
    return [
        _Status(change.path, tracked=change.status == "D", deleted=change.status == "D")
        for change in staged
        if change.mode != GITLINK and _is_plain_file(worktree.path, change.path)
    ]


def _outside_sparse_checkout(git: Git) -> set[str]:
    """Return the files that a sparse checkout leaves out. They are absent, not deleted."""
    return {field[2:] for field in git("ls-files", "-tz", ok=None).fields if field[0] == "S"}


def _is_plain_file(root: Path, path: str) -> bool:
    """Whether a path is a file or a symlink, and none of its folders is a symlink."""
    file = root / path
    return file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file())


def _repositories_with_work(worktree: Worktree, git: Git, found: list[_Status]) -> set[str]:
    """Return the paths of the nested repositories with work that exists nowhere else."""
    paths = {str(folder.relative_to(worktree.path)) for folder in submodules.folders_with_work(git)}
    for status in found:
        if not status.submodule or status.path in paths:
            continue
        inside = submodules.git_inside(git, worktree.path / status.path)
        is_known = status.tracked and any(
            m.path == status.path for m in submodules.list_submodules(git)
        )
        given = worktree.head() if status.worktree else None
        if not is_known and submodules.has_work(inside, given):
            paths.add(status.path)
    return paths
