"""Sort a worktree's ignored files into work that lands, work to keep on a ref, and the rest."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agentkit.core import ignored, layout, units
from agentkit.core.ignored import DeclaredFiles
from agentkit.core.paths import PathSet
from agentkit.git import diffs, private_index
from agentkit.git.command import Git, nul_terminated
from agentkit.git.repository import Repository

_MAX_FILES_PER_FOLDER = 500
"""The most files to read from an ignored folder that the task does not declare."""
_LARGEST_KEPT_FILE = 10 << 20


class IgnoredFiles(NamedTuple):
    """A worktree's ignored files, grouped by what happens to them."""

    declared: tuple[str, ...] = ()
    """Files that land because the task's `files` ask for them."""
    inferred: tuple[str, ...] = ()
    """Files that land because the task cites them, they are beside tracked code, or were moved."""
    source: tuple[str, ...] = ()
    """Files that may be work, although nothing asks for them. They are kept, but do not land."""
    private: tuple[str, ...] = ()
    """Files such as `.env`, which must be on no ref."""
    too_large: tuple[str, ...] = ()
    """Files and folders that may be work, and are too large to keep whole."""

    @property
    def landing(self) -> tuple[str, ...]:
        return self.declared + self.inferred

    def warnings(self) -> Iterator[str]:
        if self.inferred:
            names = units.listed(self.inferred, len(self.inferred))
            yield (
                f"included {names}: ignored by git, "
                "but apparently source code that the change needs"
            )
        if self.too_large:
            yield (
                f"left out {units.listed(self.too_large, 20)}: ignored by git, "
                "and too large to save"
            )


def list_ignored(git: Git) -> list[str]:
    """Return a worktree's ignored paths. A folder ends in a slash, and is not opened."""
    options = ("--porcelain=v2", "-z", "-uall", "--ignored=matching", "--ignore-submodules=all")
    fields = git("status", *options, "--no-renames").fields
    return [field[2:] for field in fields if field.startswith("! ")]


def classify(
    git: Git,
    entries: Sequence[str],
    declared: DeclaredFiles,
    is_supplied: Callable[[str], bool],
    *,
    copy_patterns: Sequence[str] = (),
    deleted: Sequence[str] = (),
) -> IgnoredFiles:
    """Sort the ignored `entries` that git lists.

    `is_supplied` tests whether agentkit put a file there. `copy_patterns` match the user's private
    files. `deleted` are the tracked files that are gone.
    """
    files = _Classifier(git, declared, deleted)
    copies = PathSet(copy_patterns)
    found, truncated = files.search(
        [entry for entry in entries if not layout.is_agentkit_path(entry)]
    )
    found = [path for path in found if not is_supplied(path)]
    private = {path for path in found if ignored.is_private(path) or path in copies}
    others = [path for path in found if path not in private]
    declared_paths = set(filter(files.is_declared, others))

    code = [path for path in others if path not in declared_paths and files.is_written_code(path)]
    ignored_folders = _ignored_folders(git, set(map(posixpath.dirname, code)))
    code = [path for path in code if posixpath.dirname(path) in ignored_folders]
    with_code = _folders_with_tracked_code(git, set(map(posixpath.dirname, code)))
    inferred = {p for p in code if declared.mentions_path(p) or posixpath.dirname(p) in with_code}

    rest = set(filter(files.is_worth_keeping, set(others) - declared_paths - inferred))
    large = {path for path in rest if (git.cwd / path).stat().st_size > _LARGEST_KEPT_FILE}
    large.update(folder for folder in truncated if any(path.startswith(folder) for path in rest))
    return IgnoredFiles(
        declared=tuple(sorted(declared_paths)),
        inferred=tuple(sorted(inferred)),
        source=tuple(sorted(rest - large)),
        private=tuple(sorted(private)),
        too_large=tuple(sorted(large)),
    )


def add_moved(repo: Repository, git: Git, start: str, found: IgnoredFiles) -> IgnoredFiles:
    """Stage the `source` files that are renames since `start`, and return them as `inferred`.

    Data files that were moved into an ignored folder from outside are meant to leave the
    repository, so they are not added.
    """
    changes = diffs.changes(repo, start, git("write-tree").text)
    deleted = {change.path for change in changes if change.status == "D"}
    if not deleted:
        return found
    private_index.add(git, list(found.source))
    changes = diffs.changes(repo, start, git("write-tree").text)
    origins = {c.path: c.paths[0] for c in changes if c.status == "R" and c.paths[0] in deleted}
    were_ignored = _ignored_among(git, origins.values())
    files = _Classifier(git, DeclaredFiles())
    moved = [
        path
        for path in found.source
        if path in origins and (origins[path] in were_ignored or files.is_written_code(path))
    ]
    rest = [path for path in found.source if path not in moved]
    private_index.remove(git, rest)
    return found._replace(inferred=tuple(sorted([*found.inferred, *moved])), source=tuple(rest))


def walk(root: Path, folder: str, should_enter: Callable[[str, list[str]], bool]) -> Iterator[str]:
    """Yield the files below a folder. `should_enter` gets each folder's path and its names."""
    for parent, folders, files in os.walk(root / folder):
        path = os.path.relpath(parent, root)
        if should_enter(path, [*folders, *files]):
            folders.sort()
            yield from (f"{path}/{name}" for name in sorted(files))
        else:
            folders.clear()


class _Classifier:
    """Finds a worktree's ignored files, and tells what a worker wrote from what a tool made."""

    def __init__(self, git: Git, declared: DeclaredFiles, deleted: Sequence[str] = ()) -> None:
        self._root = git.cwd
        self._declared = declared
        self._folders_with_deletions = {
            folder for path in deleted for folder in ignored.folders_of(path)
        }
        self._is_ignored = cache(lambda folder: bool(_ignored_folders(git, {folder})))
        self._names_in = cache(lambda folder: _names_in(git.cwd / folder))
        self._is_output_folder = cache(self._has_output_name)

    def search(self, entries: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the files among and below the entries, and the folders that had too many."""
        found, truncated = list(self._named_by_task(entries)), []
        for entry in entries:
            if not all(self._should_enter(f, self._names_in(f)) for f in ignored.folders_of(entry)):
                continue
            folder = entry.removesuffix("/")
            if folder == entry:
                found.append(entry)
                continue
            limit = None if self._declared.names_folder(folder) else _MAX_FILES_PER_FOLDER
            below = walk(self._root, folder, self._should_enter)
            found += islice(below, limit)
            if next(below, None):
                truncated.append(entry)
        return [path for path in dict.fromkeys(found) if self._may_be_work(path)], truncated

    def is_declared(self, path: str) -> bool:
        """Whether `files` names this file, or it is source in an ignored folder that they name."""
        if self._declared.names_file(path):
            return True
        named = self._declared.folders_named_for(path)
        output_folders = filter(self._is_output_folder, ignored.folders_of(path))
        if not named.issuperset(output_folders) or self._is_output_file(path):
            return False
        is_source = _is_text(self._root / path) or ignored.is_asset(path)
        return is_source and any(map(self._is_ignored, named))

    def is_written_code(self, path: str) -> bool:
        """Whether a file is program source, with no sign that a build made it."""
        if not ignored.is_code(path) or self._is_output(path):
            return False
        sources = (*ignored.sources_beside(path), *ignored.sources_in_src(path))
        return _is_text(self._root / path) and not self._any_exists(sources)

    def is_worth_keeping(self, path: str) -> bool:
        """Whether to keep a file. Build output is kept only if the task points to it."""
        return not self._is_output(path) or self._is_pointed_to(path)

    def _is_pointed_to(self, path: str) -> bool:
        """Whether the task cites this path, or declares or cites an ignored folder above it.

        An output folder that has lost a tracked file counts too, since the file may be renamed.
        """
        if self._declared.mentions_path(path):
            return True
        changed = self._folders_with_deletions.intersection([*ignored.folders_of(path), path])
        if any(map(self._is_output_folder, changed)):
            return True
        cited = filter(self._declared.mentions_path, ignored.folders_of(path))
        return any(map(self._is_ignored, self._declared.folders_named_for(path).union(cited)))

    def _named_by_task(self, entries: Sequence[str]) -> Iterator[str]:
        """Yield the ignored files that the task names, even in folders that are not searched."""
        folders = tuple(entry for entry in entries if entry.endswith("/"))
        for path in map(posixpath.normpath, (*self._declared.files, *self._declared.mentions)):
            file = self._root / path
            is_ignored = path in entries or path.startswith(folders)
            if is_ignored and os.path.isfile(file) and file.resolve() == file:
                yield path

    def _should_enter(self, folder: str, names: list[str]) -> bool:
        if self._declared.names_folder(folder) and ".git" not in names:
            return True
        if ignored.is_bulky_folder(folder) or ignored.has_output_marker(names):
            return False
        return not self._is_output_folder(folder) or self._is_pointed_to(folder)

    def _may_be_work(self, path: str) -> bool:
        """Whether a file is readable, and not a cache, a symlink or compiled from a sibling."""
        if self._declared.names_file(path):
            return True
        if ignored.is_cache_file(path) or self._any_exists(ignored.sources_beside(path)):
            return False
        file = self._root / path
        return not file.is_symlink() and file.is_file() and os.access(file, os.R_OK)

    def _is_output(self, path: str) -> bool:
        folders = ignored.folders_of(path)
        is_installed = any(map(ignored.is_bulky_folder, folders))
        is_in_output = any(map(self._is_output_folder, folders))
        return is_installed or is_in_output or self._is_output_file(path)

    def _is_output_file(self, path: str) -> bool:
        if ignored.is_output_file(path) or self._any_exists([f"{path}.map"]):
            return True
        file = self._root / path
        return os.access(file, os.X_OK) and not ignored.is_asset(path) and not _is_text(file)

    def _has_output_name(self, folder: str) -> bool:
        if ignored.is_output_folder(folder):
            return True
        neighbours = self._names_in(posixpath.dirname(folder))
        return ignored.is_output_folder_of_project(folder, neighbours)

    def _any_exists(self, paths: Iterable[str]) -> bool:
        return any(os.path.exists(self._root / path) for path in paths)


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_text(file: Path) -> bool:
    with file.open("rb") as content:
        return b"\0" not in content.read(8000)


def _folders_with_tracked_code(git: Git, folders: set[str]) -> set[str]:
    """Return the folders with program source that is tracked although an ignore rule covers it."""
    if not folders:
        return set()
    options = ("-z", "--cached", "--ignored", "--exclude-standard")
    tracked = git("ls-files", *options, "--", *sorted(folders)).fields
    return {posixpath.dirname(path) for path in tracked if ignored.is_code(path)}


def _ignored_folders(git: Git, folders: set[str]) -> set[str]:
    """Return the folders in which git would ignore a new file of any name."""
    probes = [f"{folder}/agentkit-probe" for folder in folders if folder]
    return set(map(posixpath.dirname, _ignored_among(git, probes)))


def _ignored_among(git: Git, paths: Iterable[str]) -> set[str]:
    """Return the paths that an ignore rule covers, whether they are tracked or not."""
    asked = [f"./{path}" for path in paths]
    if not asked:
        return set()
    git = git.with_globs()
    reply = git("check-ignore", "--no-index", "-z", "--stdin", stdin=nul_terminated(asked), ok=None)
    return {field.removeprefix("./") for field in reply.fields}
