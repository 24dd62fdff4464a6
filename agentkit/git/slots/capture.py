"""Turning whatever is in a worktree into a tree, without disturbing whoever works there."""

import filecmp
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core.ignored import Declared
from agentkit.git import adding, conversions, sealing, submodules, trees
from agentkit.git.command import Git, terminated
from agentkit.git.diffs import read_changes
from agentkit.git.repository import Repository
from agentkit.git.slots import ignored_files
from agentkit.git.slots.worktree import Worktree
from agentkit.git.submodules import GITLINK, is_linked_worktree

_DEEPEST_NESTING = 8
_OTHER_COMMITS = ".agentkit-commits"
_DENIED = re.compile(r"(?m)^(?:warning: [^']*'|(?!warning: ))([^/].*?)'?: Permission denied$")
"""How `git status` tells of a path in the worktree that it leaves out. It still exits with 0."""

Omit = Callable[[str, bool], bool]
"""Given a path and whether it is tracked: is it to stay out of the tree?"""


class Capture(NamedTuple):
    tree: str
    omitted: tuple[str, ...]
    submodules: tuple[str, ...]
    """Submodules with work that exists nowhere else. The tree cannot hold it."""
    refused: tuple[str, ...] = ()
    """Files that `git add` would not take. The tree has the bare bytes of those that it can."""
    locked: tuple[str, ...] = ()
    """Files that git-crypt must encrypt, but has no key for. The tree lacks their changes."""
    ignored: ignored_files.Sorted = ignored_files.Sorted()
    changed_copies: tuple[str, ...] = ()
    """Copies of the user's ignored files that were edited or moved. The tree lacks them."""
    unreadable: tuple[str, ...] = ()
    """Folders and files that git was not allowed to look at. The tree lacks their changes."""


class _Status(NamedTuple):
    path: str
    tracked: bool = True
    deleted: bool = False
    submodule: bool = False
    worktree: bool = False
    """A further worktree, which the worker made inside its own. Its files are copies."""
    ignored: bool = False
    """Then `path` may be a whole folder, and ends in a slash."""
    unreadable: bool = False


def capture(
    worktree: Worktree,
    base: str,
    omit: Omit,
    declared: Declared | None = None,
    saved: str | None = None,
    supplied: Sequence[str] = (),
) -> Capture:
    """Read the files of a worktree that was reset to `base`, even if its `.git` is gone.

    Ignored files are looked at only if `declared` is given, and none that matches `supplied` lands.
    `saved` is the tree of the last capture.
    """
    repo, git_dir = worktree.repo, worktree.git_dir()
    with trees.scratch(repo) as folder:
        index = folder / "index"
        git = worktree.git_on(git_dir or repo.common).with_index(index)
        if worktree.index.exists():
            shutil.copy2(worktree.index, index)
        else:
            git("read-tree", base)
        staged = _staged_by_force(worktree, git_dir, base) if git_dir else []
        adding.remove(git, [s.path for s in staged if s.deleted and not omit(s.path, True)])
        listed = _status_through_nested_repositories(git, worktree.path, len(base))
        unreadable = tuple(sorted({s.path for s in listed if s.unreadable}))
        listed = [s for s in listed if not s.unreadable]
        found = [s for s in listed if not s.ignored] + [s for s in staged if not s.deleted]

        ignored = ignored_files.Sorted()
        if declared is not None:
            decided = {s.path for s in staged}
            entries = [s.path for s in listed if s.ignored]
            ignored = ignored_files.sort(
                git,
                entries,
                declared,
                lambda path: path in decided or omit(path, False),
                copy_patterns=supplied,
                deleted=[s.path for s in found if s.deleted],
            )
            found += [_Status(path, tracked=False) for path in ignored.landing]

        if git_dir and (git_dir / "info" / "sparse-checkout").exists():
            absent = _outside_sparse_checkout(worktree.git_on(git_dir))
            found = [s for s in found if not (s.deleted and s.path in absent)]

        omitted = {s.path for s in found if omit(s.path, s.tracked)}
        stranded = _stranded(worktree, git, [s for s in found if s.path not in omitted])
        taken = [s for s in found if s.path not in omitted and s.path not in stranded]
        adding.remove(git, [s.path for s in taken if s.deleted])
        refused = adding.add(git, [s.path for s in taken if not s.deleted and not s.worktree])
        if ignored.source and any(s.deleted for s in (*taken, *staged)):
            ignored = ignored_files.add_moved(repo, git, worktree.laid() or base, ignored)
        if git_dir and repo.config.get("core.filemode") == "false":
            _copy_modes(worktree.git_on(git_dir), git, base)
        tree = git("write-tree").text
        tree = adding.without_false_changes(repo, git, tree, base, (worktree.laid(), saved))
        omitted -= _untouched(repo, git, base, omitted)
        refused = sorted(set(refused) - _untouched(repo, git, base, refused))
    tree, locked = sealing.seal(repo, base, tree)
    return Capture(
        tree, tuple(sorted(omitted)), tuple(sorted(stranded)), tuple(refused), locked, ignored
    )._replace(unreadable=unreadable)


def _untouched(repo: Repository, git: Git, base: str, paths: Iterable[str]) -> set[str]:
    blobs = conversions.regular_files(repo.objects, trees.tree_of(repo, base), paths)
    return conversions.untouched(git, blobs)


def capture_folder(worktree: Worktree, path: str) -> str:
    """The files of a submodule as a plain tree, which this repository can keep on a ref.

    What was committed there on another branch, or stashed, is in `.agentkit-commits/`.
    """
    inside = submodules.inside(worktree.repo.git, worktree.path / path)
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
    """The tree of `base` with these files of the worktree added, ignored or not."""
    repo = worktree.repo
    with trees.scratch(repo) as folder:
        git = worktree.git_on(worktree.git_dir() or repo.common).with_index(folder / "index")
        adding.add(git.configured("core.sparseCheckout=false"), paths)
        files = trees.entries(repo, git("write-tree").text)
    return sealing.seal(repo, base, trees.edited(repo, base, files)).tree


def _copy_modes(workers: Git, ours: Git, base: str) -> None:
    """Where the disk has no modes, `git add --chmod` is how a file becomes executable."""
    options = ("--cached", "-z", "--raw", "--no-renames", "--diff-filter=AM")
    staged = list(read_changes(workers("diff-index", *options, base, ok=None).fields))
    entries = (f.partition("\t") for f in (ours("ls-files", "-sz").fields if staged else ()))
    blobs = {path: about.split(" ")[1] for about, _, path in entries if about.startswith("100")}
    lines = [
        f"{change.mode} {blobs[change.path]}\t{change.path}"
        for change in staged
        if change.path in blobs and change.mode.startswith("100")
    ]
    if lines:
        ours("update-index", "-z", "--index-info", stdin=terminated(lines))


def _status(git: Git) -> Iterator[_Status]:
    options = ("--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=none")
    # With "matching", git names an ignored folder without opening it.
    reply = git("status", *options, "--ignored=matching")
    for path in _DENIED.findall(reply.error):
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
    """Git would record a nested repository as a bare commit id, and its files would be lost.

    It does look inside a folder that has an entry in the index, so each gets one. No such file
    exists, so the entry is then found deleted and goes again.
    """
    modules = root / ".gitmodules"
    declared = modules.read_text(errors="replace") if modules.is_file() else ""
    for _ in range(_DEEPEST_NESTING):
        found = list(_status(git))
        folders = [s.path for s in found if s.path.endswith("/") and not s.ignored]
        undeclared = (path for path in folders if f"path = {path[:-1]}\n" not in declared)
        nested = [path for path in undeclared if not is_linked_worktree(root / path)]
        if not nested:
            break
        probes = [f"100644 {'1' * id_length}\t{path}.agentkit-probe" for path in nested]
        git("update-index", "-z", "--index-info", stdin=terminated(probes))
    return [
        _Status(s.path[:-1], False, submodule=True, worktree=is_linked_worktree(root / s.path))
        if s.path.endswith("/") and not s.ignored
        else s
        for s in found
    ]


def _staged_by_force(worktree: Worktree, git_dir: Path, base: str) -> list[_Status]:
    """What only the worker's index tells: `git add -f` and `git rm --cached` of ignored files."""
    theirs = git_dir / "index"
    if not theirs.exists() or not worktree.index.exists():
        return []
    if filecmp.cmp(theirs, worktree.index, shallow=False):
        return []
    options = ("--cached", "-z", "--raw", "--no-renames", "--diff-filter=AD")
    staged = read_changes(worktree.git_on(git_dir)("diff-index", *options, base, ok=None).fields)
    return [
        _Status(change.path, tracked=change.status == "D", deleted=change.status == "D")
        for change in staged
        if change.mode != GITLINK and _is_plain_file(worktree.path, change.path)
    ]


def _outside_sparse_checkout(git: Git) -> set[str]:
    """Files that the worker's own index leaves out. They are absent, not deleted."""
    return {field[2:] for field in git("ls-files", "-tz", ok=None).fields if field[0] == "S"}


def _is_plain_file(root: Path, path: str) -> bool:
    file = root / path
    return file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file())


def _stranded(worktree: Worktree, git: Git, found: list[_Status]) -> set[str]:
    """The repositories within this one that hold work of their own."""
    paths = {str(folder.relative_to(worktree.path)) for folder in submodules.with_work(git)}
    for status in (s for s in found if s.submodule and s.path not in paths):
        inside = submodules.inside(git, worktree.path / status.path)
        is_known = status.tracked and any(m.path == status.path for m in submodules.listed(git))
        given = worktree.head() if status.worktree else None
        if not is_known and submodules.has_work(inside, given):
            paths.add(status.path)
    return paths
