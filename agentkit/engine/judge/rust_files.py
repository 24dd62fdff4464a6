"""Give a task's Rust files the target's tests, following code that has moved to another file."""

import posixpath
from collections.abc import Iterable

from agentkit.core import escapes
from agentkit.core.judge import rust
from agentkit.settings.project_files import ProjectFiles

_FOLDER_MODULES = ("mod.rs", "lib.rs", "main.rs")


class RustFiles:
    """`paths` are the changed source files that are not named like tests."""

    def __init__(self, old: ProjectFiles, new: ProjectFiles, paths: Iterable[str]) -> None:
        self._old_files, self._new_files = old, new
        paths = list(paths)
        self.test_modules = {path for path in paths if self._is_test_module(path)}
        """The files behind a `#[cfg(test)] mod NAME;`, which are tests as a whole."""
        sources = [path for path in paths if path not in self.test_modules]
        self._old = {path: _source(old, path) for path in old.present(*sources)}
        self._new = {path: _source(new, path) for path in new.present(*sources)}
        self._old_tests = {path: rust.names_of_tests(text) for path, text in self._old.items()}
        self._merged = self._merge()

    def restored(self) -> dict[str, bytes]:
        """Return the content of each file that the target's tests change."""
        merged = self._merged.items()
        return {path: escapes.encode(text) for path, text in merged if text != self._new[path]}

    def lost_tests(self) -> list[str]:
        """Return the files whose tests cannot run any more, since they are gone or left out."""
        kept = {name for text in self._merged.values() for name in rust.names_of_tests(text)}
        lost = [path for path, tests in self._old_tests.items() if tests - kept]
        built = self._built_modules()
        for parent, text in self._old.items():
            for name in rust.file_modules(text, for_tests=False) - built:
                files = self._new_files.present(*_module_files(parent, name))
                if any(rust.names_of_tests(_source(self._old_files, file)) for file in files):
                    lost.append(parent)
        return list(dict.fromkeys(lost))

    def _built_modules(self) -> set[str]:
        sources = self._new.values()
        return {name for text in sources for name in rust.file_modules(text, for_tests=False)}

    def _merge(self) -> dict[str, str]:
        origins = {path: path for path in self._new if path in self._old}
        for path in sorted(self._new.keys() - self._old.keys()):
            origin = next((old for old in self._old if self._has_moved(old, path)), None)
            if origin:
                origins.pop(origin, None)
                origins[path] = origin
        return {
            path: rust.with_old_tests(self._old.get(origins.get(path, ""), ""), text)
            for path, text in self._new.items()
        }

    def _has_moved(self, old: str, new: str) -> bool:
        """Whether the tests of `old` belong in the new file now."""
        shared = self._old_tests[old] & rust.names_of_tests(self._new[new])
        if old not in self._new:
            return bool(shared) or _module_path(old) == _module_path(new)
        if not shared or rust.names_of_tests(self._new[old]):
            return False
        is_built = posixpath.basename(_module_path(new)) in self._built_modules()
        return is_built and rust.have_same_tests(self._old[old], self._new[new])

    def _is_test_module(self, path: str) -> bool:
        files = self._old_files if self._old_files.has(path) else self._new_files
        folder, name = posixpath.split(_module_path(path))
        parents = (f"{folder}.rs", *(posixpath.join(folder, n) for n in _FOLDER_MODULES))
        sources = (_source(files, parent) for parent in files.present(*parents))
        return any(name in rust.file_modules(text, for_tests=True) for text in sources)


def _source(files: ProjectFiles, path: str) -> str:
    return escapes.decode(files.read(path)) if files.has(path) else ""


def _module_path(path: str) -> str:
    """Return `src/a` for both `src/a.rs` and `src/a/mod.rs`."""
    return path.removesuffix("/mod.rs").removesuffix(".rs")


def _module_files(parent: str, name: str) -> tuple[str, str]:
    """Return the two places where the module that `parent` declares may be."""
    folder, file = posixpath.split(parent)
    module = posixpath.join(folder if file in _FOLDER_MODULES else _module_path(parent), name)
    return f"{module}.rs", f"{module}/mod.rs"
