"""Tell the files of the judge by their names."""

import re
import sys

from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.testfiles import is_test_file

_FIXTURE = lazy_regex(
    r"""
      (?:.*/)?test(?:util|helper|lib|kit|suite)s?/.+
    | (?:.*/)?(?:goldens?|snapshots|expected)/.+(?<!\.py)(?<!\.[jt]s)(?<!\.go)(?<!\.rs)
    | (?:.*/)?(?:expected|golden)(?:[-_.][^/]+)?
    | .+\.(?:snap|ambr|golden|expected)(?:\.\w+)?
    """,
    re.VERBOSE,
)
_NOT_A_TEST = lazy_regex(
    r"\..+|__init__\.py|conftest\.py|(?i:readme).*|.+\.(?:json|ya?ml|xml|csv|txt|md|sql|png|jpg)"
)
_RUNNER_SETTINGS = lazy_regex(
    r"""
    # Python
      conftest\.py | \.?pytest\.(?:ini|toml) | tox\.toml | noxfile\.py | \.coveragerc
    | (?:site|user)customize\.py | .+\.pth | entry_points\.txt
    | \.?ruff\.toml | \.?mypy\.ini | pyrightconfig\.json | \.flake8 | \.?pylintrc | \.isort\.cfg
    # Node
    | (?:jest|vitest|playwright|cypress|karma|ava|wdio|nyc|babel|eslint|prettier)
      (?:[-.][\w.-]+?)?[-.](?:config|conf|setup|workspace|preset)\.[\w.-]+
    | setup-?(?:[tT]ests?|[jJ]est|[vV]itest)\.\w+
    | \.(?:mocha|c8|nyc|tap|babel|swc|eslint|prettier|npm|yarn)rc(?:\.\w+)?
    | \.(?:eslint|prettier)ignore | mocha\.opts | biome\.jsonc? | bunfig\.toml
    | [tj]sconfig(?:\.[\w-]+)*\.json | turbo\.json | nx\.json
    # Go, Rust and others
    | \.golangci\.\w+ | staticcheck\.conf | nextest\.toml | \.?(?:clippy|rustfmt|tarpaulin)\.toml
    | \.rspec | phpunit\.xml(?:\.dist)? | \.shellcheckrc | \.pre-commit-config\.yaml
    """,
    re.VERBOSE,
)
_RUNNER_FOLDER = lazy_regex(r"(?:^|/)(?:\.cargo/config(?:\.toml)?$|node_modules/\.bin/)")
_TOOL_FOLDERS = {"scripts", "script", "tools", "bin", "ci", ".ci", "hack", "dev", "tasks"}
_PYTHON_TOOLS = ("pytest", "_pytest", "pluggy", "coverage", "nose2", "tox", "mypy", "ruff")
_CHECK_WORD = lazy_regex(r"(?:run_?)?(?:tests?|checks?)|self(?:test|check)|ci|verify|lint|smoke")


def is_test_or_fixture(path: str) -> bool:
    return is_test_file(path) or bool(_FIXTURE.fullmatch(path))


def may_hold_tests(path: str) -> bool:
    """Whether a file is a test, and not only a sign that there will be some."""
    return is_test_file(path) and not _NOT_A_TEST.fullmatch(path.rpartition("/")[2])


def is_runner_settings(path: str) -> bool:
    """Whether a test runner, a linter or a type checker reads this file without being told to."""
    name = path.rpartition("/")[2]
    return bool(_RUNNER_SETTINGS.fullmatch(name) or _RUNNER_FOLDER.search(path))


def is_among_tools(path: str) -> bool:
    """Whether a file is in a folder such as `scripts/`."""
    return not _TOOL_FOLDERS.isdisjoint(path.split("/")[:-1])


def hides_a_python_module(name: str) -> bool:
    """Whether `python -m` would import this file or folder in place of a test runner's module."""
    module = name.removesuffix(".py")
    return module in _PYTHON_TOOLS or (module in sys.stdlib_module_names and module != "test")


def is_named_like_a_check(name: str) -> bool:
    """Whether a script's path, or its argument, has a word such as `check`, `test` or `ci`."""
    return any(_CHECK_WORD.fullmatch(word) for word in re.split(r"[-_./:]+", name.lower()))
