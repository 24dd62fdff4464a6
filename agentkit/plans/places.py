"""List the plans that are in the formats' usual places."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.plans.formats import BY_NAME, FOLDER, FORMATS, Format
from agentkit.plans.plan_files import CheckoutFiles
from agentkit.plans.read_write import format_name, read_plan

_ARCHIVES = ("archive", "archived", "_archive")
_OLD_TASK_MASTER = "tasks/tasks.json"
_NEW_TASK_MASTER = ".taskmaster/tasks/tasks.json"
_BEADS_SETTINGS = ("metadata.json", "config.yaml", "redirect")


def feature_plans(root: Path) -> list[Path]:
    """Return the plans that have a folder for each feature, as Spec Kit's do."""
    return list(_found(root, lambda row, place: "*/" in place))


def project_plans(root: Path) -> list[Path]:
    """Return the plans of which a project has one."""
    found = list(_found(root, lambda row, place: "*" not in place))
    export = root / BY_NAME["beads"].places[0]
    has_export = any(path.parent == export.parent for path in found)
    if not has_export and any(os.path.isfile(export.parent / name) for name in _BEADS_SETTINGS):
        found.append(export)  # Beads' plan goes by this name, even if there is no such file
    return found


def piled_plans(root: Path) -> Iterator[Path]:
    """Yield the plans that stay in one folder after their work is done. Each has to be parsed."""
    return _found(root, lambda row, place: row.piles_up)


def _found(root: Path, is_wanted: Callable[[Format, str], bool]) -> Iterator[Path]:
    for row in FORMATS:
        exists = os.path.isdir if row.suffix == FOLDER else os.path.isfile
        for place in row.places:
            if is_wanted(row, place) and not _is_stale(root, place):
                paths = filter(exists, sorted(root.glob(place)))
                current = (path for path in paths if path.parent.name.lower() not in _ARCHIVES)
                yield from (path for path in current if _has_format(root, path, row))


def _has_format(root: Path, path: Path, row: Format) -> bool:
    if not row.shares_places:
        return True
    try:
        return format_name(CheckoutFiles(root), path.relative_to(root).as_posix()) == row.name
    except UsageError:
        # Reading it will say what is wrong. But `docs/plans/` may hold any document.
        return not (row.piles_up and path.parent == root / "docs/plans")


def _is_stale(root: Path, place: str) -> bool:
    """Whether `place` is Task Master's old one, and holds a leftover or another tool's file."""
    if place != _OLD_TASK_MASTER or not os.path.isfile(root / place):
        return False
    if os.path.exists(root / _NEW_TASK_MASTER):
        return True
    try:
        read_plan(root, place)
    except UsageError as error:
        return error.code == "unknown-plan-format"
    return False
