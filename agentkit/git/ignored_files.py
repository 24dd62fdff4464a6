"""Sorting the git-ignored files of a worktree into work that lands, other source, and the rest."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agentkit.core import ignored, layout
from agentkit.core.ignored import Declared
from agentkit.git.command import Git, terminated

_MOST_FILES_IN_A_FOLDER = 500
"""An ignored folder with more files than this was generated, unless the task names it."""
_LARGEST_SOURCE_FILE = 1 << 20


class Sorted(NamedTuple):
    declared: tuple[str, ...] = ()
    """The task asks for them, so they land."""
    source: tuple[str, ...] = ()
    """They look like source, but the task does not ask for them."""
    private: tuple[str, ...] = ()
    """The task names them, but they are files such as `.env`, which never land."""


def listed(git: Git) -> list[str]:
    """A worktree's ignored files and folders. A folder ends in a slash, and is not opened."""
    options = ("--porcelain=v2", "-z", "-uall", "--ignored=matching", "--ignore-submodules=all")
    fields = git("status", *options, "--no-renames").fields
    return [field[2:] for field in fields if field.startswith("! ")]


def sort(
    git: Git, entries: Sequence[str], declared: Declared, is_supplied: Callable[[str], bool]
) -> Sorted:
    """Sort the ignored `entries` that git lists. `is_supplied` tells what agentkit put there."""
    root = git.cwd
    entries = [entry for entry in entries if not layout.is_ours(entry)]
    found = dict.fromkeys([*_files(root, entries, declared), *_mentioned(root, entries, declared)])
    named = {path for path in found if declared.names_file(path) and not is_supplied(path)}
    others = [path for path in found if path not in named and _may_be_work(root, path, declared)]
    folders = {path: declared.folders_named_for(path) for path in others if not is_supplied(path)}
    ignored_folders = _ignored_among(git, set().union(*folders.values()))
    private = set(filter(ignored.is_private, named))
    lands = sorted(named - private)
    source = []
    for path in folders:
        is_text = _is_text(root / path)
        is_asked_for = folders[path] & ignored_folders and not declared.is_in_output(path)
        if is_asked_for and (is_text or ignored.is_asset(path)):
            lands.append(path)
        elif is_text and (root / path).stat().st_size <= _LARGEST_SOURCE_FILE:
            source.append(path)
    return Sorted(tuple(lands), tuple(source), tuple(sorted(private)))


def walk(root: Path, folder: str, enters: Callable[[str, list[str]], bool]) -> Iterator[str]:
    """The files below a folder. `enters` is given each folder's path and the names in it."""
    for parent, folders, files in os.walk(root / folder):
        path = os.path.relpath(parent, root)
        if enters(path, [*folders, *files]):
            folders.sort()
            yield from (f"{path}/{name}" for name in sorted(files))
        else:
            folders.clear()


def _files(root: Path, entries: Iterable[str], declared: Declared) -> Iterator[str]:
    """The files among and below the entries, without build output that the task does not name."""

    def enters(folder: str, names: list[str]) -> bool:
        is_output = ignored.is_output_folder(folder) or ignored.has_output_marker(names)
        return not is_output or (declared.names_folder(folder) and ".git" not in names)

    for entry in entries:
        if not entry.endswith("/"):
            yield entry
            continue
        folder = entry.removesuffix("/")
        if declared.names_folder(folder):
            yield from walk(root, folder, enters)
            continue
        files = list(islice(walk(root, folder, enters), _MOST_FILES_IN_A_FOLDER + 1))
        if len(files) <= _MOST_FILES_IN_A_FOLDER:
            yield from files


def _mentioned(root: Path, entries: Sequence[str], declared: Declared) -> Iterator[str]:
    """The files in ignored folders that the task spells out, even in folders that are skipped."""
    folders = tuple(entry for entry in entries if entry.endswith("/"))
    for path in map(posixpath.normpath, (*declared.files, *declared.mentions)):
        file = root / path
        if path.startswith(folders) and os.path.isfile(file) and file.resolve() == file:
            yield path


def _may_be_work(root: Path, path: str, declared: Declared) -> bool:
    """False for credentials, build output, links and what cannot be read."""
    if ignored.is_private(path) or ignored.is_output_file(path):
        return False
    if declared.is_in_output(path) and path not in declared.mentions:
        return False
    file = root / path
    is_readable = not file.is_symlink() and file.is_file() and os.access(file, os.R_OK)
    return is_readable and not _is_compiled(file)


def _is_text(file: Path) -> bool:
    with file.open("rb") as content:
        return b"\0" not in content.read(8000)


def _is_compiled(file: Path) -> bool:
    """A file beside its source map, or JavaScript beside its TypeScript source or declarations."""
    name = str(file)
    siblings = [f"{name}.map"]
    if name.endswith(".js"):
        siblings += [name.removesuffix(".js") + ending for ending in (".d.ts", ".ts", ".tsx")]
    elif name.endswith(".d.ts"):
        siblings.append(name.removesuffix(".d.ts") + ".js")
    return any(map(os.path.exists, siblings))


def _ignored_among(git: Git, folders: set[str]) -> set[str]:
    """The folders in which git would ignore a new file of any name."""
    if not folders:
        return set()
    probes = {f"./{folder}/agentkit-probe": folder for folder in folders}
    git = git.with_env(GIT_LITERAL_PATHSPECS="0")
    options = ("--no-index", "-z", "--stdin")
    reply = git("check-ignore", *options, stdin=terminated(list(probes)), ok=None)
    return {probes[field] for field in reply.fields}
