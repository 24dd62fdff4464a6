"""Say what one command of a check does: run tests, a script file, a make goal or an npm script."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from agentkit.core.guard.command import UNKNOWN, Command
from agentkit.core.judge.contents import HAVE_TEST_COMMAND, SHELLS, TEST_RUNNERS

_TEST_RUNNER = re.compile(TEST_RUNNERS)
_INTERPRETER = re.compile(rf"{SHELLS}|source|python[\d.]*|node|tsx|ts-node|ruby|perl|php|run|exec")
_ONLY_NAMES_PROGRAMS = ("echo", "printf", "which", "type", "grep", "pip", "pip3")
_SETTINGS_OPTION = re.compile(r"--(?:config|rcfile|require|import|loader|setup|cov-config)[\w-]*")
_VALUE_OPTION = re.compile(r"-[a-z]*o|-[WX]|--(?:extra|group|with|python|project|env-file)")
_LEAVES_OUT = re.compile(r"--(?:ignore|deselect|exclude|cov)[\w-]*")
_MAKE_VALUE_OPTIONS = ("-C", "--directory", "-f", "--file", "-j", "-I", "-o")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")


class Call:
    """A command, which may begin with launchers such as `uv run` or `npx`."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.words = [command.called_as]
        for argument in command.arguments:
            self.words += argument.split("=", 1) if argument.startswith("--") else [argument]
        is_call = command.program not in _ONLY_NAMES_PROGRAMS and "install" not in self.words
        self._programs = [posixpath.basename(word) for word in self.words] if is_call else []

    def runs_tests(self) -> bool:
        programs = self._programs
        if any(_TEST_RUNNER.fullmatch(name) for name in programs) or "--test" in programs:
            return True
        return "test" in programs and any(name in HAVE_TEST_COMMAND for name in programs)

    def arguments_of(self, *programs: str) -> list[str] | None:
        """Return the words after the first of these programs, or None if it is not called."""
        for index, name in enumerate(self._programs):
            if name in programs:
                return self.words[index + 1 :]
        return None

    def scripts(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each word that may name a file to run, with the arguments that the file gets."""
        words = self.words
        if "/" in words[0]:
            yield words[0], words[1:]
        for index, name in enumerate(self._programs):
            if not (_INTERPRETER.fullmatch(name) or (name, index) == (".", 0)):
                continue
            for position in range(index + 1, len(words)):
                word, arguments = words[position], words[position + 1 :]
                if words[position - 1] == "-m":
                    yield from ((path, arguments) for path in module_files(word))
                elif word.startswith("-") or self._takes_a_value(words[position - 1]):
                    continue
                else:
                    yield word, arguments
                break

    def settings_files(self) -> list[str]:
        """Return the values of options such as `--config`."""
        pairs = list(pairwise(self.words))
        files = [value for option, value in pairs if self._is_settings_option(option)]
        if self.runs_tests():
            files += [f for option, value in pairs if option == "-p" for f in module_files(value)]
        return files

    def paths(self) -> list[str]:
        """Return the words that may be paths. A bare word, as in `make test`, is not one."""
        spelled = [word for word in self.words if "/" in word or "." in word]
        return [*spelled, *(word for word, _ in self.scripts()), *self.test_paths()]

    def test_paths(self) -> list[str]:
        """Return the paths that a test runner's arguments may stand for."""
        if not self.runs_tests():
            return []
        paths = []
        for option, word in pairwise(self.words):
            is_command = _TEST_RUNNER.fullmatch(word) or option in HAVE_TEST_COMMAND
            if not (word.startswith("-") or is_command or _LEAVES_OUT.fullmatch(option)):
                paths.append(word.partition("::")[0].removesuffix("..."))
            if option == "--test":
                paths += [f"tests/{word}.rs", f"tests/{word}/main.rs"]
            if re.fullmatch(r"\w+(?:\.\w+)*", word) and "unittest" in self.words:
                parts = word.split(".")
                paths += ["/".join(parts[: n + 1]) + ".py" for n in range(len(parts))]
        return paths

    def folder(self) -> str:
        """Return the folder that make or a package manager works in."""
        return posixpath.join(self.command.cwd, self.value_of(*_FOLDER_OPTIONS) or "")

    def value_of(self, *options: str) -> str | None:
        return next((value for option, value in pairwise(self.words) if option in options), None)

    def make_goals(self) -> list[str] | None:
        arguments = self.arguments_of("make", "gmake")
        if arguments is None:
            return None
        return [
            word
            for option, word in pairwise(["", *arguments])
            if not (word.startswith("-") or "=" in word or UNKNOWN in word or word.isdigit())
            and (option not in _MAKE_VALUE_OPTIONS or option == "-j")
        ]

    def _takes_a_value(self, option: str) -> bool:
        return bool(_VALUE_OPTION.fullmatch(option)) or self._is_settings_option(option)

    def _is_settings_option(self, word: str) -> bool:
        if word in ("-c", "-r"):
            return self.runs_tests()
        return bool(_SETTINGS_OPTION.fullmatch(word))


def module_files(module: str) -> list[str]:
    path = module.replace(".", "/")
    return [f"{path}.py", f"{path}/__main__.py"]
