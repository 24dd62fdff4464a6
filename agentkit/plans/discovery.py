"""Decide which file or folder is the plan."""

import os
import re
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path, PurePosixPath

from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.layout import SETTINGS
from agentkit.core.units import listed
from agentkit.plans import places
from agentkit.plans.formats import FOLDER, FORMATS
from agentkit.plans.plan_files import CheckoutFiles
from agentkit.plans.read_write import USUAL_NAMES, default_tag, folder_format_of, read_plan
from agentkit.plans.source import NOT_A_PLAN

_FORMAT_NAMES = tuple(
    PurePosixPath(plan_format.places[0]).name
    for plan_format in FORMATS
    if plan_format.places and plan_format.suffix != FOLDER
)
_TRELLIS_TASK = "task.json"
_INDEX_FILE = re.compile(r".+/(?:task\.json|sprint-status\.yaml)|(?:.+/)?\.planning/ROADMAP\.md")
"""A file that stands for the plan in its folder."""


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
    cwd: Path | None = None,
) -> str:
    """Return the plan's real path, relative to the root.

    The order is: the path on the command line (`named`), the path in the settings (`configured`),
    Spec Kit's current feature, the feature that is named like the branch, the usual names and
    places, the plans that pile up, and last a search.

    A relative `named` starts at `cwd`, or at the root if it exists only there. Messages give a
    plan's path from the root.
    """
    root = root.resolve()
    finder = _Finder(root, env or {})
    if named is not None:
        path = (cwd or root) / named
        if os.path.lexists(root / named) and not os.path.lexists(path):
            path = root / named
        return finder.given(path, str(path))
    if configured:
        return finder.given(root / configured, f"{configured} ([plan] path in {SETTINGS})")
    return finder.detect(branch)


class _Finder:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._root = root
        self._env = env

    def detect(self, branch: str | None) -> str:
        root = self._root
        own = _files_named(root, USUAL_NAMES)
        if current := self._current_feature(own):
            return current
        per_feature = places.feature_plans(root)
        for feature in (self._env.get("SPECIFY_FEATURE"), branch):
            if matching := _matching_branch(per_feature, feature):
                return self._choose(matching)
        files = [*own, *per_feature, *places.project_plans(root)]
        piled = places.piled_plans(root)
        if first := next(piled, None):
            files = self._with_tasks(files) or [first, *piled]
        return self._choose(files or self._search_checklists())

    def given(self, path: Path, shown: str) -> str:
        """Return the plan that the user means by `path`: a file, a folder or a feature's name."""
        root = self._root
        relative = self._real_relative(path, shown)
        real = root / relative
        if os.path.isfile(real):
            return (
                str(PurePosixPath(relative).parent) if _INDEX_FILE.fullmatch(relative) else relative
            )
        if os.path.isdir(real):
            if files := self._plans_for_folder(real):
                return self._choose(files)
            raise UsageError(
                "no-plan", f"{shown} is a folder with no plan", "give the path of the plan file"
            )
        if real in places.project_plans(root):  # Beads, with no export
            return relative

        per_feature = places.feature_plans(root)
        if matching := [file for file in per_feature if root / file.parent.name == real]:
            return self._choose(matching)
        names = {file.parent.name for file in per_feature}
        if os.path.isdir(path.parent):
            names.update(os.listdir(path.parent))
        hint = did_you_mean(path.name, names - {path.name}) or "check the path"
        raise UsageError("no-plan", f"there is no file {shown}", hint)

    def _current_feature(self, own_plans: list[Path]) -> str | None:
        """Return the plan of Spec Kit's current feature. Another feature never stands in for it."""
        if not (os.path.isdir(self._root / ".specify") or "SPECIFY_FEATURE_DIRECTORY" in self._env):
            return None
        from agentkit.plans.readers import speckit_feature  # for start-up time

        feature = speckit_feature.current_feature(self._root, self._env)
        if feature is None:
            return None
        shown = f"{feature.folder} (the feature in {feature.named_by})"
        folder = self._root / self._real_relative(self._root / feature.folder, shown)
        if os.path.isdir(folder) and (task_lists := _files_named(folder, ("tasks.md",))):
            return self._choose(task_lists)
        if own_plans and feature.named_by == speckit_feature.FILE:
            return self._choose(own_plans)
        hint = "have Spec Kit write the feature's tasks, or choose a plan with --plan"
        raise UsageError("no-plan", f"{shown} has no tasks.md", hint)

    def _search_checklists(self) -> list[Path]:
        """Return the checklists that have tasks: those at the root, or else those in subfolders."""
        from agentkit.plans.search import checklists_by_depth  # rarely needed; for start-up time

        for files in checklists_by_depth(self._root):
            if with_tasks := self._with_tasks(files):
                return with_tasks
        raise UsageError(
            "no-plan",
            "found no plan: there is no PLAN.md, TODO.md or tasks.md, "
            "and no plan from a supported planning tool",
            'have one written with `agentkit plan "GOAL"`, write PLAN.md with lines such as '
            "`- [ ] T1 Add the parser`, or use --plan or --prompt",
        )

    def _plans_for_folder(self, folder: Path) -> list[Path]:
        """Return the plans that a folder may stand for.

        A format's own file comes first: beside Spec Kit's `tasks.md`, `plan.md` is a design.
        """
        root = self._root
        if folder != root and self._is_plan_folder(folder):
            return [folder]
        usual = [*places.feature_plans(root), *places.project_plans(root)]
        if own := [path for path in usual if folder in (path, path.parent)]:
            return own
        task_lists = _files_named(folder, ("tasks.md",))
        if task_lists and os.path.isfile(folder / "spec.md"):
            return task_lists
        if self._is_plan_folder(folder / "tasks"):
            usual.append(folder / "tasks")
        return (
            _files_named(folder, USUAL_NAMES)
            or _files_named(folder, (*_FORMAT_NAMES, "roadmap.md"))
            or [path for path in usual if path.is_relative_to(folder)]
            or [path for path in places.piled_plans(root) if path.is_relative_to(folder)]
        )

    def _is_plan_folder(self, folder: Path) -> bool:
        if os.path.isfile(folder / _TRELLIS_TASK) or any(folder.glob(f"*/{_TRELLIS_TASK}")):
            return True
        relative = folder.relative_to(self._root).as_posix()
        found = folder_format_of(CheckoutFiles(self._root), relative)
        return found is not None and found.name != "trellis"

    def _real_relative(self, path: Path, shown: str) -> str:
        """Return `path` relative to the root, with symlinks resolved. Raise if it leads outside."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._root):
            raise UsageError(
                "plan-outside-repository",
                f"{shown} is outside the repository, or links to a path outside it",
                "move the plan into the repository, "
                "so that agentkit can tick tasks and commit the plan",
            )
        return real.relative_to(self._root).as_posix()

    def _with_tasks(self, files: list[Path]) -> list[Path]:
        return [
            file
            for file in files
            if self._work_left(self._real_relative(file, file.name)) > _WorkLeft.NO_TASKS
        ]

    def _choose(self, files: list[Path]) -> str:
        """Return the plan with the most work left. Raise if several have the same."""
        inside = [file for file in files if Path(os.path.realpath(file)).is_relative_to(self._root)]
        paths = list(dict.fromkeys(self._real_relative(f, f.name) for f in inside or files))
        if len(paths) > 1:
            work_left = {path: self._work_left(path) for path in paths}
            most = max(work_left.values())
            paths = [path for path in paths if work_left[path] == most]
        if len(paths) > 1:
            raise UsageError(
                "several-plans",
                f"found several plans: {listed(paths, most=20)}",
                f"choose one with --plan, or set [plan] path in {SETTINGS}",
            )
        return paths[0]

    def _work_left(self, path: str) -> _WorkLeft:
        try:
            tag = default_tag(self._root, path, self._env)
            tasks = read_plan(self._root, path, tag=tag, env=self._env).tasks
        except UsageError as error:
            if error.code == NOT_A_PLAN:
                return _WorkLeft.NO_TASKS
            return _WorkLeft.OPEN_TASKS  # a typo in the intended plan must not make another one run
        if not tasks:
            return _WorkLeft.NO_TASKS
        if all(task.done for task in tasks):
            return _WorkLeft.ALL_DONE
        if all(task.done or task.optional for task in tasks):
            return _WorkLeft.ONLY_OPTIONAL
        return _WorkLeft.OPEN_TASKS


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
