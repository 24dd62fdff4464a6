"""Decide, for each file that a task changed, what the old judge of one check has in its place."""

import posixpath
import re
from collections.abc import Sequence

from agentkit.core import escapes
from agentkit.core.changes import Change
from agentkit.core.judge import makefiles, manifests, names, rust
from agentkit.core.judge.pytest_fixtures import with_new_fixtures
from agentkit.core.paths import PathSet
from agentkit.engine.judge.route import Route
from agentkit.settings.project_files import ProjectFiles

Restored = dict[str, bytes | None]
"""For each path, its merged content, or None to have it just as the target does."""

_LINK_OR_SUBMODULE = ("120000", "160000")
_CODE = re.compile(r".+\.(?:py|[cm]?[jt]sx?)")
_HAS_TESTS = re.compile(r"""(?m)^def test_|^class .*\bTestCase\)|^(?:describe|test|it)\(['"`]""")
_VITE_SETTINGS = re.compile(r"vite\.config\.\w+")
_VITEST = re.compile(r"\bvitest\b|\btest\s*:")


class Edits:
    """A task's changes, as the judge's files are told from the product's."""

    def __init__(self, old: ProjectFiles, new: ProjectFiles, changes: Sequence[Change]) -> None:
        self._old, self._new, self._changes = old, new, changes
        self._rust, self.lost_tests = self._restore_rust()
        """`lost_tests` has the Rust files with tests that no file can be given back."""

    def add_tests(self) -> bool:
        """Whether a file of tests is new or has grown."""
        paths = (change.path for change in self._changes)
        tests = (path for path in paths if names.may_hold_tests(path) or path in self._rust)
        return any(len(self._new.text(path)) > len(self._old.text(path)) for path in tests)

    def restored(self, route: Route) -> Restored:
        """Return the files that are surely part of this check's judge."""
        named = PathSet(route.named)
        names_new_tests = any(
            change.path in named and names.may_hold_tests(change.path) for change in self._changes
        )
        restored: Restored = dict(self._rust)
        for change in self._changes:
            path, name = change.path, posixpath.basename(change.path)
            is_new = change.status == "A"
            if is_new and self._takes_a_runners_place(path, route):
                restored[path] = None
            elif path in named or (is_new and self._is_in_new_package(path)):
                continue
            elif name == "conftest.py" and names_new_tests and change.status != "D":
                merged = with_new_fixtures(self._old.text(path), self._new.text(path))
                restored[path] = merged.encode()
            elif self._is_settings_or_script(change, route):
                restored[path] = None
            elif _is_test(change):
                # The task's own named tests may need its new helpers and data.
                if not (route.runs_only_new_tests or (is_new and names_new_tests)):
                    restored[path] = None
            elif name in manifests.MANIFESTS and (name, change.status) != ("Cargo.toml", "D"):
                restored |= self._restore_manifest(path, route)
        for path, additions in route.makefiles.items():
            if additions:
                restored[path] = self._old.read(path) + additions.encode()
        return {path: new for path, new in restored.items() if not self._has_already(path, new)}

    def unsure(self, route: Route) -> list[str]:
        """Return the changed files that may be this check's judge, or may be the product."""
        named = PathSet(route.named)
        paths = (c.path for c in self._changes if c.status != "A" and c.path not in named)
        return [path for path in paths if path in route.unsure or self._had_tests(path, route)]

    def _has_already(self, path: str, content: bytes | None) -> bool:
        return content is not None and self._new.has(path) and self._new.read(path) == content

    def _had_tests(self, path: str, route: Route) -> bool:
        """Whether the target's file has tests, whatever its name."""
        if route.runs_only_new_tests or not _CODE.fullmatch(path):
            return False
        return bool(_HAS_TESTS.search(self._old.text(path)))

    def _is_settings_or_script(self, change: Change, route: Route) -> bool:
        path = change.path
        folder, name = posixpath.split(path)
        if path in route.scripts or names.is_runner_settings(path):
            return True
        if route.makefiles and (name.endswith(".mk") or path in route.makefiles):
            return True
        if route.makefiles and name in makefiles.NAMES:  # a new one may hide the target's
            return bool(self._old.present(*(posixpath.join(folder, n) for n in makefiles.NAMES)))
        if _VITE_SETTINGS.fullmatch(name):
            return bool(_VITEST.search(self._old.text(path) + self._new.text(path)))
        # `go test ./...` leaves out a folder that gets a go.mod.
        return (name, change.status) == ("go.mod", "A") and self._old.has(f"{folder}/")

    def _takes_a_runners_place(self, path: str, route: Route) -> bool:
        """Whether a new file is named like a make goal, or would hide a runner's Python module."""
        for folder in route.folders:
            prefix = f"{folder}/" if folder else ""
            top, slash, _ = path.removeprefix(prefix).partition("/")
            if not path.startswith(prefix) or self._old.has(prefix + top + slash):
                continue
            if prefix + top in route.goals and not slash:
                return True
            is_module = not slash or self._new.has(f"{prefix}{top}/__init__.py")
            if is_module and path.endswith(".py") and names.hides_a_python_module(top):
                return True
        return False

    def _is_in_new_package(self, path: str) -> bool:
        """Whether a file is in a new Node package, for which the target has no judge."""
        folder = posixpath.dirname(path)
        while folder and not self._old.has(f"{folder}/") and not path.endswith(".py"):
            if self._new.has(f"{folder}/package.json"):
                return True
            folder = posixpath.dirname(folder)
        return False

    def _restore_manifest(self, path: str, route: Route) -> Restored:
        kind = manifests.MANIFESTS[posixpath.basename(path)]
        old, new = self._old.text(path), self._new.text(path)
        merged = manifests.with_old_judge(kind, old, new, route.words)
        if merged == new:
            return {}
        return {path: None if merged == old else merged.encode(errors="replace")}

    def _restore_rust(self) -> tuple[dict[str, bytes], list[str]]:
        """Return the source files with their old tests, and those whose tests have no place."""
        paths = [c.path for c in self._changes if c.path.endswith(".rs") and not _is_test(c)]
        old = {path: escapes.decode(self._old.read(path)) for path in self._old.present(*paths)}
        new = {path: escapes.decode(self._new.read(path)) for path in self._new.present(*paths)}
        old_tests = {path: rust.names_of_tests(source) for path, source in old.items()}
        removed = [path for path in old if path not in new]
        restored = {}
        kept_tests: set[str] = set()
        for path, source in new.items():
            tests = rust.names_of_tests(source)
            origins = [path] if path in old else [p for p in removed if old_tests[p] & tests]
            merged = rust.with_old_tests(old[origins[0]] if origins else "", source)
            kept_tests |= rust.names_of_tests(merged)
            if merged != source:
                restored[path] = escapes.encode(merged)
        return restored, [path for path, tests in old_tests.items() if tests - kept_tests]


def _is_test(change: Change) -> bool:
    if change.mode in _LINK_OR_SUBMODULE and names.is_test_or_fixture(f"{change.path}/file"):
        return True
    return names.is_test_or_fixture(change.path)
