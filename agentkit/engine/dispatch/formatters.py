"""Keep Prettier and Biome away from agentkit's files, whose bytes must not change.

Both use the settings file nearest to each file. So a small one in agentkit's own folders turns
them off there, and the user's files need no edit unless Prettier is called with `--config`.
"""

import os
import re
from collections.abc import Sequence

from agentkit.core import layout
from agentkit.engine.dispatch.inspection import Inspection, inspect_change
from agentkit.engine.dispatch.records import Records
from agentkit.envelopes.formatter_settings import (
    BIOME,
    PRETTIER,
    SettingsFile,
    is_biome_1,
    overrides_prettier_settings,
)
from agentkit.files import with_line, write_atomically
from agentkit.git import trees
from agentkit.git.repository import Repository
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.place import Place

_BIOME_FILES = ("biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc")
_TASK_FILES = ("Makefile", "justfile", "Taskfile.yml", ".pre-commit-config.yaml")
IGNORE_FILE = ".prettierignore"
_IGNORES_OURS = re.compile(rb"^(\xef\xbb\xbf)?(\*\*/|/)?\.agentkit(/\*{0,2})?\s*$", re.M)


def for_commit(records: Records, tree: str) -> dict[str, trees.File]:
    """Return the settings files that a landing must add to the envelope folder."""
    wanted = {f"{layout.ENVELOPES}/{file.name}": file for file in _needed(records, tree)}
    return {
        path: trees.File(file.content)
        for path, file in wanted.items()
        if records.repo.objects.resolve(f"{tree}:{path}") is None
    }


def protect(records: Records, place: Place, tree: str, folder: str) -> None:
    """Write the settings files into one of agentkit's folders, for a worker or a check."""
    for file in _needed(records, tree):
        path = supplies.ensure_real_folder(place.path, folder) / file.name
        if not os.path.lexists(path):
            write_atomically(path, file.content, 0o644)


def protect_checks(records: Records, place: Place, commit: str) -> None:
    """Write the settings files for a check, also beside the envelopes.

    The commit may be the first with a formatter, so its envelope folder may still lack them.
    """
    protect(records, place, commit, layout.OUT)
    if (place.path / layout.ENVELOPES).is_dir():
        protect(records, place, commit, layout.ENVELOPES)


def with_ignore_line(
    records: Records, parent: str, tree: str, inspection: Inspection
) -> tuple[str, Inspection]:
    """Add `.agentkit/` to .prettierignore if the project's Prettier skips nested settings.

    That is a change to a file of the user's, so the result envelope lists it.
    """
    repo = records.repo
    commands = [
        _content(repo, tree, "package.json"),
        *map(os.fsencode, records.task_settings.checks),
    ]
    if not any(map(overrides_prettier_settings, commands)):
        return tree, inspection
    file = trees.read_file(repo, tree, IGNORE_FILE) or trees.File(b"")
    if _IGNORES_OURS.search(file.content) or not file.mode.startswith("100"):
        return tree, inspection
    content = with_line(file.content, f"/{layout.HOME}/")
    tree = trees.with_files(repo, tree, {IGNORE_FILE: file._replace(content=content)})
    whole = inspect_change(
        repo, parent, tree, records.task, records.run.settings, records.context.masker
    )
    return tree, whole._replace(undeclared=inspection.undeclared)


def _needed(records: Records, tree: str) -> list[SettingsFile]:
    """Return the settings files for the formatters that the tree or the checks may use."""
    repo = records.repo
    names = [os.fsdecode(name) for name in repo.objects.listing(trees.tree_of(repo, tree))]
    needed = []
    scripts = [os.fsdecode(_content(repo, tree, name)) for name in _TASK_FILES if name in names]
    if "package.json" in names or _mentions(
        "prettier", [*names, *records.task_settings.checks, *scripts]
    ):
        needed.append(PRETTIER)
    sources = (name for name in (*_BIOME_FILES, "package.json") if name in names)
    text = b"".join(_content(repo, tree, name) for name in sources)
    uses_biome = b'"@biomejs/biome"' in text or any(name in names for name in _BIOME_FILES)
    if uses_biome and not is_biome_1(text):
        needed.append(BIOME)
    return needed


def _mentions(word: str, texts: Sequence[str]) -> bool:
    return any(word in text for text in texts)


def _content(repo: Repository, tree: str, path: str) -> bytes:
    file = trees.read_file(repo, tree, path)
    return file.content if file else b""
