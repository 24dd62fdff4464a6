"""Tell the files of the judge by their text, where a name does not say enough."""

import posixpath
import re

from agentkit.core.lazy_regex import lazy_regex

TEST_RUNNERS = (
    r"pytest|py\.test|unittest|doctest|nose2|tox|nox|jest|vitest|_?mocha|ava|tape?|uvu|jasmine"
    r"|playwright|karma|bats|rspec|phpunit|ctest|gotestsum|nextest|tarpaulin|llvm-cov"
)
HAVE_TEST_COMMAND = ("go", "cargo", "deno", "bun", "dotnet", "mix", "mvn", "gradle", "swift")
SHELLS = r"(?:ba|da|z|k)?sh"

_SHELL_EXTENSIONS = ("", ".sh", ".bash")
_SCRIPT_EXTENSIONS = (*_SHELL_EXTENSIONS, ".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx")
_LAUNCHERS = "|".join((*HAVE_TEST_COMMAND, "npm", "pnpm", "yarn", "make"))
_RUNS_TESTS = lazy_regex(
    rf"""(?m)^(?![ \t]*(?:\#|//)).*?(?<![\w-])(?:{TEST_RUNNERS}|--test"""
    rf"""|(?:{_LAUNCHERS})["',\s\[]+(?:run["',\s]+)?test)(?![\w-])"""
)
_HAS_TESTS = lazy_regex(r"""(?m)^def test_|^class .*\bTestCase\)|^(?:describe|test|it)\(['"`]""")
_SHELL_FUNCTION = lazy_regex(r"(?m)^\s*(?:function +\w|[\w:.-]+ *\(\))")
_VITEST = lazy_regex(r"\bvitest\b|\btest\s*:")
_MEMBER = lazy_regex(r"""(?m)(?:^\s*(?:- +|use +|(?=\.))|[\[,] *)['"]?([^\s'"(),\]]+)""")


def may_be_shell(path: str) -> bool:
    return posixpath.splitext(path)[1] in _SHELL_EXTENSIONS


def may_be_script(path: str) -> bool:
    return posixpath.splitext(path)[1] in _SCRIPT_EXTENSIONS


def is_shell_script(path: str, text: str, *, is_run: bool = False) -> bool:
    """Whether a file is shell. With no extension and no `#!`, it is only if something runs it."""
    if "\0" in text:
        return False
    if text.startswith("#!"):
        return bool(re.search(rf"\b{SHELLS}\b", text.partition("\n")[0]))
    return may_be_shell(path) and (is_run or path.endswith((".sh", ".bash")))


def runs_tests(text: str) -> bool:
    """Whether a script in any language names a test runner, outside its comments."""
    return bool(_RUNS_TESTS.search(text))


def has_tests(text: str) -> bool:
    """Whether Python or JavaScript source defines tests."""
    return bool(_HAS_TESTS.search(text))


def only_sets_up_a_shell(text: str) -> bool:
    """Whether a file that a script sources sets variables, and is no library of functions."""
    return not _SHELL_FUNCTION.search(text)


def sets_up_vitest(text: str) -> bool:
    return bool(_VITEST.search(text))


def drops_a_member(old: str, new: str) -> bool:
    """Whether a package has left `go.work` or `pnpm-workspace.yaml`."""
    before, after = set(_MEMBER.findall(old)), set(_MEMBER.findall(new))
    return bool(before - after) or any(member.startswith("!") for member in after - before)
