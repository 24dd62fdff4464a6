"""Follow a check through the scripts, make goals and npm scripts that it runs on the target."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import islice

from agentkit.core.guard.command import UNKNOWN, Command
from agentkit.core.guard.shell import read_commands
from agentkit.core.judge import contents, makefiles, names
from agentkit.core.judge.makefiles import Makefile
from agentkit.engine.judge.calls import Call
from agentkit.settings.project_files import ProjectFiles, table

_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "turbo")
_TASK_FILES = {
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml"),
    "rake": ("Rakefile",),
    "invoke": ("tasks.py",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
}
_SUBSTITUTION = re.compile(r"\$\(.*?\)|`.*?`")
_HELPER = re.compile(r"helper|assert|harness|common")
_PASSES_OUTPUT_ON = ("tee", "tail", "cat")
_SEARCHES = ("grep", "rg", "jq", "test", "[")
_MOST_MATCHES = 200
_DEEPEST = 20


class Route:
    """What one check goes through. `old` is the target, and `new` is the task's tree."""

    def __init__(self, check: str, old: ProjectFiles, new: ProjectFiles) -> None:
        self._old, self._new = old, new
        self._followed: set[str] = set()
        self.words: set[str] = set()
        """Every word of every command."""
        self.scripts: set[str] = set()
        """The target's files that it goes through, and that are surely part of the judge."""
        self.unsure: set[str] = set()
        """The target's files that it runs, and that may be the judge or the product."""
        self.products: set[str] = set()
        """The target's files that it runs to compare their output with something."""
        self.new_test_functions: set[str] = set()
        """The target's Python files in which it names a test that the target lacks."""
        self.named: set[str] = set()
        """The files and folders that it names, and that stay because they are new or asked for."""
        self.makefiles: dict[str, str] = {}
        """The target's Makefiles that it uses, each with the new rules that the check needs."""
        self.folders: set[str] = set()
        """The folders that its commands run in."""
        self.test_runs: list[bool] = []
        """For each call of a test runner, whether all the tests that it names are new."""
        self.has_own_assertions = False
        """Whether one of the target's scripts may itself be a test."""
        self.has_recipes = False
        """Whether it runs a make goal, an npm script or the like that the target has."""
        self.goals: set[str] = set()
        """The paths of the make goals that it runs. A new file there would make one up to date."""
        self._judges_if_alone: set[str] = set()
        self._follow(check, "/", script=None, depth=0)
        if not self.test_runs:
            self.unsure |= self._judges_if_alone
        commands = [c for c in read_commands(check, "/", {}) if c.program not in ("", "cd")]
        self._note_searched_files(commands)
        self.runs_only_new_tests = len(commands) == 1 and self.test_runs == [True]

    def _follow(self, text: str, cwd: str, script: str | None, depth: int) -> None:
        """Follow some lines of shell. `script` is the file that they are from, if they have one."""
        key = f"{cwd}\0{text}"
        if key in self._followed or depth > _DEEPEST:
            return
        self._followed.add(key)
        own_path = dict.fromkeys(("0", "BASH_SOURCE", "BASH_SOURCE[0]"), f"/{script or ''}")
        commands = read_commands(text, cwd, own_path)
        piped = [c.piped_from for c in commands if c.program not in _PASSES_OUTPUT_ON]
        substituted = " ".join(_SUBSTITUTION.findall(text))
        for command in commands:
            if not command.program:
                continue
            call = Call(command)
            self._note_words(call)
            self._follow_make(call, depth)
            self._follow_package_scripts(call, depth)
            self._note_task_files(call)
            is_output_used = command in piped or bool(set(command.writes) - {"/dev/null"})
            for word, arguments in call.scripts():
                is_judged = is_output_used or word in substituted
                for path in self._files(word, command.cwd):
                    if self._old.has(path):
                        self._note_script(
                            path, call, arguments, is_judged=is_judged, is_inner=bool(script)
                        )
                    self._follow_file(path, command.cwd, depth)

    def _note_searched_files(self, commands: list[Command]) -> None:
        """A check such as `grep -q NAME tests/test_a.py` asks for an edit, so the edit stays."""
        if all(c.program in _SEARCHES and "-f" not in c.arguments[1:] for c in commands):
            for command in commands:
                for word in command.arguments:
                    self.named.update(filter(None, _matches(self._new, word, command.cwd)))

    def _note_words(self, call: Call) -> None:
        cwd = call.command.cwd
        self.words.update(call.words)
        self.folders.add(_resolve(".", cwd))
        for word in call.settings_files():
            self.scripts.update(filter(self._old.has, self._files(word, cwd)))
        words = call.paths()
        old_paths = {word: _matches(self._old, word, cwd) for word in words}
        new_paths = {
            path for word in words if not old_paths[word] for path in _matches(self._new, word, cwd)
        }
        self.named |= new_paths
        if call.runs_tests():
            self._note_test_functions(call)
            given = {path for word in call.test_paths() for path in old_paths[word]}
            given -= self.scripts
            self.unsure.update(filter(self._old.has, given))
            names_old_tests = any(not path.startswith((".venv", "node_modules")) for path in given)
            names_new_tests = any(map(names.may_hold_tests, new_paths))
            self.test_runs.append(names_new_tests and not names_old_tests)

    def _note_test_functions(self, call: Call) -> None:
        for word in call.words:
            file, _, test = word.partition("::")
            name = re.split(r"\W", test)[0]
            for path in self._old.present(_resolve(file, call.command.cwd)):
                if name and not re.search(rf"\b{name}\b", self._old.text(path)):
                    self.new_test_functions.add(path)

    def _note_script(
        self, path: str, call: Call, arguments: list[str], *, is_judged: bool, is_inner: bool
    ) -> None:
        """Sort a file of the target that the check runs.

        `is_judged` means that another command reads its output. `is_inner` means that a script runs
        it, and scripts often run the product.
        """
        text = self._old.text(path)
        is_shell = contents.is_shell_script(path, text, is_run=True)
        is_named_so = names.is_named_like_a_check(path)
        asserts = "assert" in text or contents.runs_tests(text)
        is_sourced = call.command.program in (".", "source")
        is_bare = not (is_inner or is_sourced or arguments)
        looks_like_a_check = (
            is_named_so
            or asserts
            or (is_shell and is_bare)
            or any(map(names.is_named_like_a_check, arguments))
        )
        if is_named_so and (is_shell or asserts):
            self.scripts.add(path)
            self.has_own_assertions = True
        elif is_judged:
            self.products.add(path)
        elif looks_like_a_check:
            self.unsure.add(path)
            self.has_own_assertions = True
        elif _HELPER.search(path) or (is_sourced and contents.only_sets_up_a_shell(text)):
            self.unsure.add(path)
        elif is_bare:
            self._judges_if_alone.add(path)

    def _follow_file(self, path: str, cwd: str, depth: int) -> None:
        """Follow a shell script. One that leads to a test runner is part of the judge."""
        is_old = self._old.has(path)
        text = (self._old if is_old else self._new).text(path)
        if not contents.is_shell_script(path, text, is_run=True):
            return
        runs_before = len(self.test_runs)
        self._follow(text.replace("\r\n", "\n"), cwd, path, depth + 1)
        if is_old and len(self.test_runs) > runs_before:
            self.scripts.add(path)

    def _follow_make(self, call: Call, depth: int) -> None:
        goals = call.make_goals()
        if goals is None:
            return
        folder, given = call.folder(), call.value_of("-f", "--file")
        candidates = [_resolve(name, folder) for name in ([given] if given else makefiles.NAMES)]
        makefile = _read_makefile(self._new, candidates, folder)
        for path in self._old.present(*candidates)[:1]:
            old = _read_makefile(self._old, [path], folder)
            additions = old.additions_from(makefile, goals)
            if additions not in self.makefiles.setdefault(path, ""):
                self.makefiles[path] += additions
            for name in old.includes():
                self.scripts.update(_matches(self._old, name, folder))
                self.scripts.update(_matches(self._new, name, folder))
            self.has_recipes |= bool(old.commands(goals))
            self.goals.update(_resolve(name, folder) for name in old.tasks(goals))
            makefile = Makefile(old.text + additions)
        for line in makefile.commands(goals):
            self._follow(line, folder, None, depth + 1)

    def _follow_package_scripts(self, call: Call, depth: int) -> None:
        arguments = call.arguments_of(*_PACKAGE_MANAGERS)
        if arguments is None:
            return
        folder = call.folder()
        manifest = _resolve("package.json", folder)
        old = table(self._old.parsed(manifest), "scripts")
        scripts = table(self._new.parsed(manifest), "scripts") | old
        patterns = ["test" if word == "t" else word for word in arguments]
        for name in [name for name in scripts if any(fnmatchcase(name, p) for p in patterns)]:
            if name not in old and name not in patterns:
                continue
            self.has_recipes |= name in old
            known = old if name in old else scripts
            for step in filter(known.__contains__, (f"pre{name}", name, f"post{name}")):
                self.words.add(step)
                self._follow(str(known[step]), folder, None, depth + 1)

    def _note_task_files(self, call: Call) -> None:
        """Note the file of a runner such as `just`. It stays if it gains the task that is run."""
        for program, files in _TASK_FILES.items():
            arguments = call.arguments_of(program)
            if arguments is None:
                continue
            for path in self._old.present(*(_resolve(name, call.command.cwd) for name in files)):
                old, new = self._old.text(path), self._new.text(path)
                if any(word in new and word not in old for word in arguments if word[:1].isalpha()):
                    self.named.add(path)
                else:
                    self.scripts.add(path)
                    self.has_recipes = True

    def _files(self, word: str, cwd: str) -> list[str]:
        """Return the files that a word names on the target, or else in the task's tree."""
        paths = _matches(self._old, word, cwd) or _matches(self._new, word, cwd)
        return [path for path in paths if self._old.has(path) or self._new.has(path)]


def _resolve(word: str, cwd: str) -> str:
    """Return a word's path from the repository's root. An unknown folder counts as that root."""
    path = posixpath.join(cwd, word).rpartition(UNKNOWN)[2]
    return posixpath.normpath(f"/{path}").lstrip("/")


def _matches(files: ProjectFiles, word: str, cwd: str) -> list[str]:
    """Return the files or the folder that a word names."""
    path = _resolve(word, cwd)
    if not word or word.endswith(UNKNOWN):
        return []
    if not path or files.has(path) or files.has(f"{path}/"):
        return [path]
    return list(islice(files.glob(path), _MOST_MATCHES)) if "*" in path else []


def _read_makefile(files: ProjectFiles, candidates: Iterable[str], folder: str) -> Makefile:
    """Read the first of these Makefiles that exists, with the files that it includes."""
    text = "".join(map(files.text, files.present(*candidates)[:1]))
    includes = Makefile(text).includes()
    included = (path for name in includes for path in _matches(files, name, folder))
    return Makefile("\n".join((text, *map(files.text, included))))
