"""Build the trees on which a task's checks must also pass, or else its edits need approval.

If a coverage threshold stops a check on the old judge, whatever that check would have run
afterwards is not tried with the old tests.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from agentkit.core.judge import names
from agentkit.core.judge.edits import JudgeEdit
from agentkit.core.paths import PathSet
from agentkit.core.plan.task import Task
from agentkit.engine.judge.restore import Edits, Restored
from agentkit.engine.judge.route import Route
from agentkit.engine.project.detected_settings import CommittedFiles
from agentkit.git import diffs, listings, trees
from agentkit.git.repository import Repository
from agentkit.git.trees import File, TreeEntry

_TESTS_IN_SOURCE = r"#\[([a-z_]+::)*test|^def test_|^class .*TestCase\)|^(describe|test)\("
_SOURCE_FILES = ("*.rs", "*.py", "*.js", "*.mjs", "*.ts")


class Trial(NamedTuple):
    """A tree with the task's code and the target's judge."""

    tree: str
    edits: tuple[JudgeEdit, ...]
    """The task's edits that the tree leaves out."""
    checks: list[str]
    """The checks that must pass on it."""
    with_own_tests: str | None
    """The same with the task's tests, which must reach the coverage. None for the task's tree."""


class OldJudge:
    """Compares a task's `tree` with the `target` that it would land on."""

    def __init__(self, repo: Repository, target: str, tree: str, task: Task) -> None:
        self._repo, self._target, self._tree, self._task = repo, target, tree, task
        self._old = CommittedFiles(repo.objects, target)
        self._new = CommittedFiles(repo.objects, tree)
        self.edits = Edits(self._old, self._new, diffs.changes(repo, target, tree, renames=False))
        self._routes: dict[str, Route] = {}

    def trials(self, checks: Sequence[str]) -> list[Trial]:
        """Return the trials for these checks. There is none if the task left the judge alone.

        Each check has its own judge, since a new file stays only for the check that names it.
        """
        trials: dict[str, Trial] = {}
        for check in checks:
            for restored in self._versions(self._route(check)):
                trial = self._trial(restored)
                trials.setdefault(trial.tree, trial).checks.append(check)
        trials.pop(trees.tree_of(self._repo, self._tree), None)
        return list(trials.values()) if trials and self._target_has_tests() else []

    def may_find_no_tests(self, check: str) -> bool:
        """Whether a runner that finds no tests is all that fails. It would hide any later run."""
        route = self._route(check)
        return len(route.test_runs) <= 1 and sum("::" in word for word in route.words) <= 1

    def describe(self, path: str) -> JudgeEdit:
        if not self._old.has(path):
            return JudgeEdit(path, "added")
        return JudgeEdit(path, "changed" if self._new.has(path) else "removed")

    def _route(self, check: str) -> Route:
        if check not in self._routes:
            self._routes[check] = Route(check, self._old, self._new)
        return self._routes[check]

    def _versions(self, route: Route) -> list[Restored]:
        """Return the judge, and the judge with the files that may also be the product.

        Both are needed. If such a file is the product, restoring it also undoes the task's fault.
        A file that the task names is taken for the product.
        """
        restored = self.edits.restored(route)
        own = PathSet(self._task.paths)
        unsure = [p for p in self.edits.unsure(route) if p not in restored and p not in own]
        versions = [restored] if restored else []
        if unsure:
            versions.append(restored | dict.fromkeys(unsure))
        return versions

    def _trial(self, restored: Restored) -> Trial:
        settings = {
            path: content
            for path, content in restored.items()
            if not (names.is_test_or_fixture(path) or path.endswith(".rs"))
        }
        edits = tuple(map(self.describe, sorted(restored)))
        with_own_tests = self._tree_with(settings) if settings else None
        return Trial(self._tree_with(restored), edits, [], with_own_tests)

    def _tree_with(self, restored: Restored) -> str:
        objects = self._repo.objects
        target = objects.tree_of(self._target)
        files: dict[str, File | TreeEntry | None] = {}
        for path, content in restored.items():
            if content is not None:
                files[path] = File(content)
            elif old := listings.file_at(objects, target, os.fsencode(path)):
                files[path] = TreeEntry(old[0].decode(), old[1].hex())
            else:
                files[path] = None
        return trees.with_files(self._repo, self._tree, files)

    def _target_has_tests(self) -> bool:
        """Whether the target has test files, tests in other files, or a script that is a test."""
        without_runner = [route for route in self._routes.values() if not route.test_runs]
        if any(route.has_own_assertions for route in without_runner):
            return True
        # A recipe may be the only test, or a placeholder that a project's first tests replace.
        if any(route.has_recipes for route in without_runner) and not self.edits.add_tests():
            return True
        if any(map(names.may_hold_tests, trees.entries(self._repo, self._target))):
            return True
        search = ("-qE", _TESTS_IN_SOURCE, self._target, "--", *_SOURCE_FILES)
        return self._repo.git.with_globs()("grep", *search, ok=(0, 1)).code == 0
