"""Search the working tree for a plain checklist. This is the last resort in finding a plan."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.core.paths import gitignore_matcher
from agentkit.core.text import decode

_NAMES = ("todo.md", "todos.md", "roadmap.md", "tasks.md", "plan.md", "backlog.md", "checklist.md")
_SKIPPED_FOLDERS = frozenset(
    {
        ".git",
        ".agentkit",
        ".doflow",
        ".planning",
        "node_modules",
        "vendor",
        "third_party",
        "site-packages",
    }
    | {"archive", "archived", "_archive", "templates", "fixtures", "testdata", "examples"}
)
_ROOT_MARKERS = (".git", "pyvenv.cfg")
"""A subfolder that has one of these is another repository or a virtual environment."""
_MAX_FOLDERS = 5000


def checklists_by_depth(root: Path) -> Iterator[list[Path]]:
    """Yield two lists of files with a checklist's name: those at the root, then all the others."""
    is_ignored = _gitignore_matcher(root)
    nested: list[Path] = []
    folders = [root]
    for folder in folders:  # breadth first: the list grows during the loop
        entries = _scan(folder)
        if folder != root and any(entry.name in _ROOT_MARKERS for entry in entries):
            continue
        files = []
        for entry in entries:
            if entry.name.lower() in _NAMES and entry.is_file(follow_symlinks=False):
                files.append(Path(entry))
            elif (
                len(folders) < _MAX_FOLDERS
                and entry.is_dir(follow_symlinks=False)
                and entry.name.lower() not in _SKIPPED_FOLDERS
                and not is_ignored(f"{os.path.relpath(entry, root)}/")
            ):
                folders.append(Path(entry))
        if folder == root:
            yield files
        else:
            nested += files
    yield nested


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _gitignore_matcher(root: Path) -> Callable[[str], bool]:
    """Return a matcher for the root's `.gitignore`, which lists build output and dependencies."""
    try:
        return gitignore_matcher(decode((root / ".gitignore").read_bytes(), "replace").splitlines())
    except (OSError, UsageError):
        return gitignore_matcher([])
