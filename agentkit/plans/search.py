"""The last resort in finding a plan: a bounded look through the tree for a plain checklist."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.core.paths import ignore_style

_NAMES = ("todo.md", "todos.md", "roadmap.md", "tasks.md", "plan.md", "backlog.md", "checklist.md")
_NOT_THE_PROJECT = frozenset(
    {".git", ".agentkit", ".doflow", "node_modules", "vendor", "third_party", "site-packages"}
    | {"archive", "archived", "_archive", "templates", "fixtures", "testdata", "examples"}
)
_OTHER_ROOTS = (".git", "pyvenv.cfg")
_MOST_FOLDERS = 5000


def checklists_by_depth(root: Path) -> Iterator[list[Path]]:
    """The files named as checklists are: first those at the root, then all the others."""
    ignored = _ignored(root)
    nested: list[Path] = []
    folders = [root]
    for folder in folders:
        entries = _entries(folder)
        if folder != root and any(entry.name in _OTHER_ROOTS for entry in entries):
            continue
        files = []
        for entry in entries:
            if entry.name.lower() in _NAMES and entry.is_file(follow_symlinks=False):
                files.append(Path(entry))
            elif (
                len(folders) < _MOST_FOLDERS
                and entry.is_dir(follow_symlinks=False)
                and entry.name.lower() not in _NOT_THE_PROJECT
                and not ignored(f"{os.path.relpath(entry, root)}/")
            ):
                folders.append(Path(entry))
        if folder == root:
            yield files
        else:
            nested += files
    yield nested


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []


def _ignored(root: Path) -> Callable[[str], bool]:
    """The root's `.gitignore`, which is what keeps build output and dependencies out."""
    try:
        return ignore_style((root / ".gitignore").read_text("utf-8-sig", "replace").splitlines())
    except (OSError, UsageError):
        return ignore_style([])
