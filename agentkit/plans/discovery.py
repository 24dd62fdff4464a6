"""Decide which file, or for Trellis which folder, is the plan."""

import os
import re
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path, PurePosixPath

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.layout import SETTINGS
from agentkit.core.units import listed
from agentkit.plans.formats import FOLDER, FORMATS
from agentkit.plans.read_write import read_plan

_USUAL_NAMES = ("plan.md", "todo.md", "tasks.md")
_FORMAT_NAMES = tuple(
    PurePosixPath(plan_format.places[0]).name
    for plan_format in FORMATS
    if plan_format.places and plan_format.suffix != FOLDER
)
_ARCHIVES = ("archive", "archived", "_archive")
_OLD_TASK_MASTER = "tasks/tasks.json"
_NEW_TASK_MASTER = ".taskmaster/tasks/tasks.json"
_TRELLIS_TASK = "task.json"


class _WorkLeft(IntEnum):
    """How much work a plan still has. Of several plans, the one with the most is chosen."""

    NO_TASKS = 0
    ALL_DONE = 1
    ONLY_OPTIONAL = 2
    OPEN_TASKS = 3


def find_plan(
    root: Path,
    *,
    named: Path | None,
    configured: str | None,
    branch: str | None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Return the plan's real path, relative to the root.

    The order is: the path on the command line (`named`), the path in the settings (`configured`),
    the feature that is named like the branch, the usual names and places, and last a search.

    A relative `named` starts at the current folder if it exists there, and otherwise at the root.
    `SPECIFY_FEATURE` in `env` is tried before the branch, as Spec Kit does.
    """
    root = root.resolve()
    if named is not None:
        here = Path.cwd()
        if here.is_relative_to(root) and os.path.lexists(named):
            return _resolve_given(root, here / named, str(named))
        return _resolve_given(root, root / named, str(named))
    if configured:
        return _resolve_given(root, root / configured, f"{configured} ([plan] path in {SETTINGS})")

    feature_plans = _at_usual_places(root, per_feature=True)
    for feature in ((env or {}).get("SPECIFY_FEATURE"), branch):
        if matching := _matching_branch(feature_plans, feature):
            return _choose(root, matching)
    files = [
        *_files_named(root, _USUAL_NAMES),
        *feature_plans,
        *_at_usual_places(root, per_feature=False),
    ]
    return _choose(root, files or _search_checklists(root))


def _at_usual_places(root: Path, *, per_feature: bool) -> list[Path]:
    """Return the plans at the formats' places: those with a folder per feature, or the others."""
    found: list[Path] = []
    for plan_format in FORMATS:
        exists = os.path.isdir if plan_format.suffix == FOLDER else os.path.isfile
        for place in plan_format.places:
            if ("*" in place) == per_feature and not _is_stale(root, place):
                found += filter(exists, sorted(root.glob(place)))
    return [path for path in found if path.parent.name.lower() not in _ARCHIVES]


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


def _search_checklists(root: Path) -> list[Path]:
    """Return the checklists that have tasks: those at the root, or else those in subfolders."""
    from agentkit.plans.search import checklists_by_depth  # rarely needed; for start-up time

    for files in checklists_by_depth(root):
        with_tasks = [
            file
            for file in files
            if _work_left(root, _real_relative(root, file, file.name)) > _WorkLeft.NO_TASKS
        ]
        if with_tasks:
            return with_tasks
    raise UsageError(
        "no-plan",
        "found no plan: there is no PLAN.md, TODO.md or tasks.md, "
        "and no plan from a supported planning tool",
        "write PLAN.md with lines such as `- [ ] T1 Add the parser`, or use --plan or --prompt",
    )


def _resolve_given(root: Path, path: Path, shown: str) -> str:
    """Return the plan that the user means by `path`: a file, a folder or a feature's name."""
    relative = _real_relative(root, path, shown)
    real = root / relative
    if os.path.isfile(real):
        if real.name == _TRELLIS_TASK and real.parent != root:
            return _real_relative(root, real.parent, shown)
        return relative
    if os.path.isdir(real):
        if files := _plans_for_folder(root, real):
            return _choose(root, files)
        raise UsageError(
            "no-plan", f"{shown} is a folder with no plan", "give the path of the plan file"
        )

    feature_plans = _at_usual_places(root, per_feature=True)
    if matching := [file for file in feature_plans if root / file.parent.name == real]:
        return _choose(root, matching)
    names = {file.parent.name for file in feature_plans}
    if os.path.isdir(path.parent):
        names.update(os.listdir(path.parent))
    hint = did_you_mean(path.name, names - {path.name}) or "check the path"
    raise UsageError("no-plan", f"there is no file {shown}", hint)


def _plans_for_folder(root: Path, folder: Path) -> list[Path]:
    """Return the plans that a folder may stand for.

    A format's own file comes first: beside Spec Kit's `tasks.md`, `plan.md` is a design document.
    """
    if folder != root and _is_trellis_folder(folder):
        return [folder]
    usual = [*_at_usual_places(root, per_feature=True), *_at_usual_places(root, per_feature=False)]
    if own := [path for path in usual if folder in (path, path.parent)]:
        return own
    task_lists = _files_named(folder, ("tasks.md",))
    if task_lists and os.path.isfile(folder / "spec.md"):
        return task_lists
    return (
        _files_named(folder, _USUAL_NAMES)
        or _files_named(folder, (*_FORMAT_NAMES, "roadmap.md"))
        or [path for path in usual if path.is_relative_to(folder)]
    )


def _is_trellis_folder(folder: Path) -> bool:
    """Whether `folder` is a Trellis task's folder, or holds such folders."""
    return os.path.isfile(folder / _TRELLIS_TASK) or any(folder.glob(f"*/{_TRELLIS_TASK}"))


def _real_relative(root: Path, path: Path, shown: str) -> str:
    """Return `path` relative to the root, with symlinks resolved. Raise if it leads outside."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise UsageError(
            "plan-outside-repository",
            f"{shown} is outside the repository, or links to a path outside it",
            "move the plan into the repository, "
            "so that agentkit can tick tasks and commit the plan",
        )
    return real.relative_to(root).as_posix()


def _files_named(folder: Path, wanted: tuple[str, ...]) -> list[Path]:
    """Return the files in `folder` that have one of the wanted names, in any letter case."""
    names = sorted(name for name in os.listdir(folder) if name.lower() in wanted)
    return [folder / name for name in names if os.path.isfile(folder / name)]


def _matching_branch(feature_plans: list[Path], branch: str | None) -> list[Path]:
    """Return the plans whose folder has the branch's name, or else its feature number."""
    if not branch:
        return []
    name = branch.rpartition("/")[2].casefold()
    exact = [file for file in feature_plans if file.parent.name.casefold() == name]
    number = re.match(r"\d+-", name)
    if exact or not number:
        return exact
    return [file for file in feature_plans if file.parent.name.startswith(number[0])]


def _choose(root: Path, files: list[Path]) -> str:
    """Return the plan with the most work left. Raise if several have the same."""
    inside = [file for file in files if Path(os.path.realpath(file)).is_relative_to(root)]
    paths = list(dict.fromkeys(_real_relative(root, file, file.name) for file in inside or files))
    if len(paths) > 1:
        work_left = {path: _work_left(root, path) for path in paths}
        most = max(work_left.values())
        paths = [path for path in paths if work_left[path] == most]
    if len(paths) > 1:
        raise UsageError(
            "several-plans",
            f"found several plans: {listed(paths, most=20)}",
            f"choose one with --plan, or set [plan] path in {SETTINGS}",
        )
    return paths[0]


def _work_left(root: Path, path: str) -> _WorkLeft:
    try:
        tasks = read_plan(root, path).tasks
    except UsageError:
        return _WorkLeft.OPEN_TASKS  # a typo in the intended plan must not make another one run
    if not tasks:
        return _WorkLeft.NO_TASKS
    if all(task.done for task in tasks):
        return _WorkLeft.ALL_DONE
    if all(task.done or task.optional for task in tasks):
        return _WorkLeft.ONLY_OPTIONAL
    return _WorkLeft.OPEN_TASKS
