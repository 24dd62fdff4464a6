"""Decide which file, or for Trellis which folder, is the plan."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.layout import SETTINGS
from agentkit.core.units import listed
from agentkit.plans.formats import FORMATS, TRELLIS, read_plan

_USUAL_NAMES = ("plan.md", "todo.md", "tasks.md")
_FOLDER_NAMES = (*_USUAL_NAMES, "tasks.json", "issues.jsonl", "roadmap.md")
_OLD_TASK_MASTER = "tasks/tasks.json"
_NEW_TASK_MASTER = ".taskmaster/tasks/tasks.json"
_EMPTY, _FINISHED, _OPTIONAL, _OPEN = range(4)


def find_plan(
    root: Path,
    *,
    named: Path | None,
    configured: str | None,
    branch: str | None,
    env: Mapping[str, str] | None = None,
) -> str:
    """The plan's real path, relative to the root.

    A relative `named` starts at the current folder if it is found there, and else at the root.
    Spec Kit's `SPECIFY_FEATURE` in `env` stands in for the branch, as it does for Spec Kit.
    """
    root = root.resolve()
    if named is not None:
        here = Path.cwd()
        start = here if here.is_relative_to(root) and os.path.lexists(named) else root
        return _given(root, start / named, str(named))
    if configured:
        return _given(root, root / configured, f"{configured} ([plan] path in {SETTINGS})")

    features = _at_places(root, features=True)
    for feature in ((env or {}).get("SPECIFY_FEATURE"), branch):
        if matching := _for_branch(features, feature):
            return _choose(root, matching)
    if files := [*_plans_in(root, _USUAL_NAMES), *features, *_at_places(root, features=False)]:
        return _choose(root, files)
    return _choose(root, _checklists(root))


def _at_places(root: Path, *, features: bool) -> list[Path]:
    """What is at the formats' usual places: those with a folder for each feature, or the rest."""
    tools = (known for known in FORMATS if known.name != "checklist")
    places = dict.fromkeys(place for known in tools for place in known.places)
    return [
        path
        for place in places
        if ("*" in place) == features and _is_in_use(root, place)
        for path in sorted(root.glob(place))
        if (os.path.isdir if place in TRELLIS.places else os.path.isfile)(path)
        and path.parent.name.lower() not in ("archive", "archived", "_archive")
    ]


def _is_in_use(root: Path, place: str) -> bool:
    """Task Master's old place is left behind by a migration, and other tools use the name too."""
    if place != _OLD_TASK_MASTER or not os.path.isfile(root / place):
        return True
    if os.path.exists(root / _NEW_TASK_MASTER):
        return False
    try:
        read_plan(root, place)
    except UsageError as error:
        return error.code != "unknown-plan-format"
    return True


def _checklists(root: Path) -> list[Path]:
    from agentkit.plans.search import checklists_by_depth

    for files in checklists_by_depth(root):
        if found := [file for file in files if _life(root, _inside(root, file, file.name))]:
            return found
    raise UsageError(
        "no-plan",
        "found no plan: no PLAN.md, TODO.md or tasks.md, and none where a known tool keeps one",
        "write PLAN.md with lines such as `- [ ] T1 Add the parser`, or use --plan or --prompt",
    )


def _given(root: Path, path: Path, shown: str) -> str:
    relative = _inside(root, path, shown)
    real = root / relative
    if os.path.isfile(real):
        is_trellis = real.name == "task.json" and real.parent != root
        return _inside(root, real.parent, shown) if is_trellis else relative
    if os.path.isdir(real):
        if files := _plans_for_folder(root, real):
            return _choose(root, files)
        raise UsageError("no-plan", f"{shown} is a folder with no plan", "name the plan's file")
    features = _at_places(root, features=True)
    if matching := [file for file in features if root / file.parent.name == real]:
        return _choose(root, matching)
    siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
    near = {*siblings, *(file.parent.name for file in features)} - {path.name}
    hint = did_you_mean(path.name, near) or "check the path"
    raise UsageError("no-plan", f"there is no file {shown}", hint)


def _plans_for_folder(root: Path, folder: Path) -> list[Path]:
    """A format's own file comes first: beside Spec Kit's `tasks.md`, `plan.md` is a design."""
    if folder != root and (os.path.isfile(folder / "task.json") or any(folder.glob("*/task.json"))):
        return [folder]
    usual = [*_at_places(root, features=True), *_at_places(root, features=False)]
    if own := [path for path in usual if folder in (path, path.parent)]:
        return own
    if os.path.isfile(folder / "spec.md") and (tasks := _plans_in(folder, ("tasks.md",))):
        return tasks
    return (
        _plans_in(folder, _USUAL_NAMES)
        or _plans_in(folder, _FOLDER_NAMES)
        or [path for path in usual if path.is_relative_to(folder)]
    )


def _inside(root: Path, path: Path, shown: str) -> str:
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise UsageError(
            "plan-outside-repository",
            f"{shown} leads outside the repository",
            "move the plan into the repository: its ticks are committed with the code",
        )
    return real.relative_to(root).as_posix()


def _plans_in(folder: Path, wanted: tuple[str, ...]) -> list[Path]:
    names = sorted(name for name in os.listdir(folder) if name.lower() in wanted)
    return [folder / name for name in names if os.path.isfile(folder / name)]


def _for_branch(features: list[Path], branch: str | None) -> list[Path]:
    """Plans in a folder named as the branch is, or failing that, with its feature number."""
    if not branch:
        return []
    name = branch.rpartition("/")[2].casefold()
    exact = [file for file in features if file.parent.name.casefold() == name]
    if exact or not (number := re.match(r"\d+-", name)):
        return exact
    return [file for file in features if file.parent.name.startswith(number[0])]


def _choose(root: Path, files: list[Path]) -> str:
    within = [file for file in files if Path(os.path.realpath(file)).is_relative_to(root)]
    paths = list(dict.fromkeys(_inside(root, file, file.name) for file in within or files))
    if len(paths) > 1:
        lives = {path: _life(root, path) for path in paths}
        most = max(lives.values())
        paths = [path for path in paths if lives[path] == most]
    if len(paths) > 1:
        raise UsageError(
            "several-plans",
            f"found several plans: {listed(paths, most=20)}",
            f"choose one with --plan, or set [plan] path in {SETTINGS}",
        )
    return paths[0]


def _life(root: Path, path: str) -> int:
    """How much is left in a plan, from `_EMPTY` to `_OPEN`."""
    try:
        tasks = read_plan(root, path).tasks
    except UsageError:
        return _OPEN  # a typo in the plan that was meant must not make another one run
    return max(
        (_FINISHED if task.done else _OPTIONAL if task.optional else _OPEN for task in tasks),
        default=_EMPTY,
    )
