"""Follow tests that lie beside their code, as in Go, when their whole folder has moved."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from agentkit.core.changes import Change
from agentkit.core.judge import names
from agentkit.settings.project_files import ProjectFiles

_GO_PACKAGE = re.compile(rb"(?m)^package \w+")
_SKIPPED_BY_RUNNERS = re.compile(r"(?:^|/)(?:[_.]|vendor(?:/|$)|node_modules(?:/|$))")


def moved_folders(
    old: ProjectFiles, new: ProjectFiles, changes: Sequence[Change]
) -> dict[str, str]:
    """Return the new place of each folder that is gone, and whose code and tests moved together."""
    removed, added = defaultdict(set), defaultdict(set)
    for change in changes:
        folder, name = posixpath.split(change.path)
        if folder and change.status == "D" and not new.has(f"{folder}/"):
            removed[folder].add(name)
        elif change.status == "A" and folder and not old.has(f"{folder}/"):
            added[folder].add(name)
    moves = {}
    for source, files in removed.items():
        for target in added:
            kinds = {names.is_test_or_fixture(f"{target}/{name}") for name in files & added[target]}
            if kinds == {True, False} and not _SKIPPED_BY_RUNNERS.search(target):
                moves[source] = target
    return moves


def old_test_at(old: ProjectFiles, new: ProjectFiles, source: str, target: str) -> bytes:
    """Return the target's test for its new path. In Go, it takes its package's new name."""
    test = old.read(source)
    package = target.endswith(".go") and new.has(target) and _GO_PACKAGE.search(new.read(target))
    return _GO_PACKAGE.sub(package[0], test, count=1) if package else test
