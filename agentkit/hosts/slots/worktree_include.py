"""`.worktreeinclude`: the git-ignored files of the user's checkout that every slot gets a copy of.

The file has the syntax of `.gitignore`. A file is copied if it matches and git ignores it.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from agentkit.core import ignored, layout
from agentkit.core.errors import UsageError
from agentkit.core.paths import compile_gitignore
from agentkit.git.repository import Repository
from agentkit.git.slots import ignored_files

NAME = ".worktreeinclude"
_found: WeakKeyDictionary[Repository, tuple[list[str], list[str]]] = WeakKeyDictionary()
"""The patterns and the files that they matched. The checkout is searched once, not per task."""


def files(repo: Repository) -> list[str]:
    """Return the files to copy, relative to the checkout."""
    patterns = _patterns(repo)
    if not patterns:
        return []
    if repo not in _found or _found[repo][0] != patterns:
        _found[repo] = (patterns, list(_search(repo, patterns)))
    return [name for name in _found[repo][1] if (repo.checkout / name).is_file()]


def _patterns(repo: Repository) -> list[str]:
    file = repo.checkout / NAME
    if not file.is_file():
        return []
    # As in git: a UTF-8 byte order mark is skipped, and all other bytes are taken as they are.
    text = file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise UsageError("invalid-pattern", f"{NAME} is not UTF-8", "save it as UTF-8")
    return [line for line in text.split("\n") if line.strip() and not line.startswith("#")]


def _search(repo: Repository, patterns: list[str]) -> Iterator[str]:
    matches = _matcher(patterns)
    named = {part for line in patterns if line[0] != "!" for part in line.rstrip().split("/")}

    def enters(folder: str, names: list[str]) -> bool:
        """Whether to search a folder. `node_modules` and the like need a pattern to name them."""
        if ".git" in names:
            return False
        is_output = ignored.is_bulky_folder(folder) or ignored.has_output_marker(names)
        return not is_output or matches(f"{folder}/") or os.path.basename(folder) in named

    for entry in ignored_files.list_ignored(repo.git):
        if layout.is_agentkit_path(entry):
            continue
        if entry.endswith("/"):
            yield from filter(matches, ignored_files.walk(repo.checkout, entry, enters))
        elif matches(entry):
            yield entry


def _matcher(patterns: list[str]) -> Callable[[str], bool]:
    valid = []
    for pattern in patterns:
        with suppress(ValueError, re.error):  # git skips an invalid pattern too
            compile_gitignore([pattern])
            valid.append(pattern)
    return compile_gitignore(valid)
