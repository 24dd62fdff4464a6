"""Decide, for each file that a task changed, what the old judge of one check has in its place.

A Makefile that the check uses is restored whole, apart from new goals that the check names. So a
task that adds a source file to one needs approval.
"""

import posixpath
from collections.abc import Sequence

from agentkit.core.changes import Change
from agentkit.core.judge import contents, makefiles, manifests, names
from agentkit.core.judge.python_tests import with_new_definitions
from agentkit.core.paths import PathSet
from agentkit.engine.judge import moved_packages
from agentkit.engine.judge.route import Route
from agentkit.engine.judge.rust_files import RustFiles
from agentkit.settings.project_files import ProjectFiles

Restored = dict[str, bytes | None]
"""For each path, its merged content, or None to have it just as the target does."""

_LINK_OR_SUBMODULE = ("120000", "160000")


class Edits:
    """Tells a task's edits to the judge from its edits to the product."""

    def __init__(self, old: ProjectFiles, new: ProjectFiles, changes: Sequence[Change]) -> None:
        self._old, self._new, self._changes = old, new, changes
        sources = (c.path for c in changes if c.path.endswith(".rs") and not _is_named_test(c))
        self.rust = RustFiles(old, new, sources)
        self._moved_folders = moved_packages.moved_folders(old, new, changes)

    def add_tests(self) -> bool:
        """Whether a file of tests is new or has grown."""
        in_rust = {*self.rust.restored(), *self.rust.test_modules}
        paths = (change.path for change in self._changes)
        tests = (path for path in paths if names.may_hold_tests(path) or path in in_rust)
        return any(len(self._new.text(path)) > len(self._old.text(path)) for path in tests)

    def restored(self, route: Route) -> Restored:
        """Return the files that are surely part of this check's judge."""
        named = PathSet(route.named)
        paths = (change.path for change in self._changes)
        names_new_tests = bool(route.new_test_functions) or any(
            path in named and names.may_hold_tests(path) for path in paths
        )
        restored: Restored = dict(self.rust.restored())
        for change in self._changes:
            if self._takes_a_runners_place(change, route):
                restored[change.path] = None
            elif names_new_tests and self._keeps_new_definitions(change, route):
                old, new = self._old.text(change.path), self._new.text(change.path)
                restored[change.path] = with_new_definitions(old, new).encode()
            elif change.path not in named and not self._is_in_new_package(change):
                restored |= self._restore(change, route, names_new_tests)
        self._move_tests_with_their_code(restored)
        for path, additions in route.makefiles.items():
            if additions:
                restored[path] = self._old.read(path) + additions.encode()
        return {path: new for path, new in restored.items() if not self._has_already(path, new)}

    def unsure(self, route: Route) -> list[str]:
        """Return the changed files that may be this check's judge, or may be the product."""
        named = PathSet(route.named)
        paths = (c.path for c in self._changes if c.status != "A" and c.path not in named)
        return [path for path in paths if path in route.unsure or self._may_judge(path, route)]

    def _restore(self, change: Change, route: Route, names_new_tests: bool) -> Restored:
        path, name = change.path, posixpath.basename(change.path)
        is_test = _is_named_test(change) or path in self.rust.test_modules
        if name in manifests.MANIFESTS and not is_test:
            return self._restore_manifest(change, route)
        if self._is_settings(change) or self._is_script(change, route):
            return {path: None}
        # The tests that the check names may need the task's new helpers and data.
        is_needed = route.runs_only_new_tests or (change.status == "A" and names_new_tests)
        return {path: None} if is_test and not is_needed else {}

    def _restore_manifest(self, change: Change, route: Route) -> Restored:
        path, name = change.path, posixpath.basename(change.path)
        if (name, change.status) == ("Cargo.toml", "D"):  # the crate is gone
            return {}
        old, new = self._old.text(path), self._new.text(path)
        merged = manifests.with_old_judge(manifests.MANIFESTS[name], old, new, route.words)
        if merged == new:
            return {}
        return {path: None if merged == old else merged.encode(errors="replace")}

    def _move_tests_with_their_code(self, restored: Restored) -> None:
        for source in list(restored):
            folder, name = posixpath.split(source)
            if folder in self._moved_folders and names.is_test_or_fixture(source):
                target = f"{self._moved_folders[folder]}/{name}"
                restored[target] = moved_packages.old_test_at(self._old, self._new, source, target)
                del restored[source]

    def _has_already(self, path: str, content: bytes | None) -> bool:
        return content is not None and self._new.has(path) and self._new.read(path) == content

    def _keeps_new_definitions(self, change: Change, route: Route) -> bool:
        """Whether a Python file may hold a new test that the check names, or its fixtures."""
        if change.path in route.new_test_functions:
            return True
        is_conftest = posixpath.basename(change.path) == "conftest.py" and change.status != "D"
        is_all_new = route.runs_only_new_tests and change.path in PathSet(route.named)
        return is_conftest and not is_all_new

    def _is_settings(self, change: Change) -> bool:
        path = change.path
        folder, name = posixpath.split(path)
        if name == "go.mod":  # `go test ./...` leaves out a folder that gets one
            return change.status == "A" and self._old.has(f"{folder}/")
        if name.startswith("vite.config."):
            return contents.sets_up_vitest(self._old.text(path) + self._new.text(path))
        if name in ("go.work", "pnpm-workspace.yaml"):
            return contents.drops_a_member(self._old.text(path), self._new.text(path))
        return names.is_runner_settings(path)

    def _is_script(self, change: Change, route: Route) -> bool:
        """Whether the check goes through this file. Its text counts too, as a route can miss it."""
        path = change.path
        folder, name = posixpath.split(path)
        if path in route.scripts or path in route.makefiles:
            return True
        if makefiles.is_makefile(name):
            if not route.makefiles:
                return contents.runs_tests(self._old.text(path))
            # A new Makefile matters only where it hides the target's.
            beside = (posixpath.join(folder, other) for other in makefiles.NAMES)
            return name not in makefiles.NAMES or bool(self._old.present(*beside))
        if change.status == "A" or not contents.may_be_shell(path):
            return False
        text = self._old.text(path)
        return contents.is_shell_script(path, text) and contents.runs_tests(text)

    def _may_judge(self, path: str, route: Route) -> bool:
        """Whether a file that is on no route has tests, or looks like a check."""
        if route.runs_only_new_tests or not contents.may_be_script(path):
            return False
        text = self._old.text(path)
        if contents.is_shell_script(path, text):
            return names.is_named_like_a_check(path) and path not in route.products
        if contents.may_be_shell(path) and not text.startswith("#!"):
            return False
        is_tool = names.is_among_tools(path) or names.is_named_like_a_check(path)
        return contents.has_tests(text) or (is_tool and contents.runs_tests(text))

    def _takes_a_runners_place(self, change: Change, route: Route) -> bool:
        """Whether a new file is named like a make goal, or would hide a runner's Python module."""
        path = change.path
        for folder in route.folders if change.status == "A" else ():
            prefix = f"{folder}/" if folder else ""
            top, slash, _ = path.removeprefix(prefix).partition("/")
            if not path.startswith(prefix) or self._old.has(prefix + top + slash):
                continue
            if path in route.goals:
                return True
            is_module = not slash or self._new.has(f"{prefix}{top}/__init__.py")
            if is_module and path.endswith(".py") and names.hides_a_python_module(top):
                return True
        return False

    def _is_in_new_package(self, change: Change) -> bool:
        """Whether a file is in a new Node package, for which the target has no judge."""
        folder = posixpath.dirname(change.path)
        while folder and not self._old.has(f"{folder}/") and not change.path.endswith(".py"):
            if self._new.has(f"{folder}/package.json"):
                return True
            folder = posixpath.dirname(folder)
        return False


def _is_named_test(change: Change) -> bool:
    if change.mode in _LINK_OR_SUBMODULE and names.is_test_or_fixture(f"{change.path}/file"):
        return True
    return names.is_test_or_fixture(change.path)
