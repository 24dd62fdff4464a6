"""Which parts of manifests, Makefiles and `conftest.py` are the judge."""

import json
import tomllib

import pytest

from agentkit.core.judge.contents import drops_a_member
from agentkit.core.judge.makefiles import Makefile
from agentkit.core.judge.manifests import MANIFESTS, with_old_judge
from agentkit.core.judge.python_tests import with_new_definitions


def merged(name, old, new, named=()):
    return with_old_judge(MANIFESTS[name], old, new, named)


def test_package_json_keeps_dependencies_new_workspaces_and_named_scripts():
    old = {"scripts": {"test": "jest"}, "jest": {"bail": 1}, "workspaces": ["a"]}
    new = {
        "scripts": {"pretest": "rm -r test", "test": "true", "lint": "eslint"},
        "workspaces": ["b"],
        "dependencies": {"left-pad": "1"},
        "mocha": {"grep": "none"},
    }

    result = merged("package.json", json.dumps(old), json.dumps(new), {"test", "lint"})

    assert json.loads(result) == {
        "scripts": {"test": "jest", "lint": "eslint"},
        "jest": {"bail": 1},
        "workspaces": ["b", "a"],
        "dependencies": {"left-pad": "1"},
    }


def test_pyproject_keeps_all_but_the_runners_settings():
    old = '[tool.hatch.envs.ci.scripts]\ntest = "pytest"\n[tool.coverage.report]\nfail_under = 9\n'
    new = (
        '[project]\ndependencies = ["six"]\n[tool.hatch.envs.ci]\ndependencies = ["x"]\n'
        '[tool.pytest.ini_options]\naddopts = "--co"\n'
    )

    assert tomllib.loads(merged("pyproject.toml", old, new)) == {
        "project": {"dependencies": ["six"]},
        "tool": {
            "hatch": {"envs": {"ci": {"dependencies": ["x"], "scripts": {"test": "pytest"}}}},
            "coverage": {"report": {"fail_under": 9}},
        },
    }


def test_cargo_toml_keeps_a_new_binary_but_not_its_switch():
    new = '[[bin]]\nname = "app"\ntest = false\n'

    assert tomllib.loads(merged("Cargo.toml", "", new)) == {"bin": [{"name": "app"}]}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("package.json", '{"scripts":{"test":"x"}}', '{"scripts":{"test":"x"},"version":"2"}'),
        ("pyproject.toml", "[tool.ruff]\n", "# Note\n[tool.ruff]\n[project]\nname='a'\n"),
        ("setup.cfg", "[flake8]\nmax = 9\n", "[flake8]\nmax=9\n[metadata]\nName = a\n"),
    ],
)
def test_a_manifest_with_the_same_judge_is_left_as_it_is(name, old, new):
    assert merged(name, old, new) == new


@pytest.mark.parametrize("new", ["[tool.pytest", "a = {\n b = 1 }"])
def test_a_manifest_that_cannot_be_read_comes_back_whole(new):
    assert merged("pyproject.toml", "[project]\n", new) == "[project]\n"


MAKEFILE = """\
PY ?= python  # a comment
RUN := $(PY) -m
.PHONY: test
all: test ; @echo done

test: unit-fast \\
      lint
\t-$(MAKE) -C web

unit-%:
\t@$(RUN) pytest $$HOME
lint: # quick

\t${PY} lint.py
clean:
\trm -r out
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_commands_behind_a_goal(ending):
    makefile = Makefile(MAKEFILE.replace("\n", ending))

    assert [line.split() for line in sorted(makefile.commands([]))] == [
        ["echo", "done"],
        ["make", "-C", "web"],
        ["python", "-m", "pytest", "$HOME"],
        ["python", "lint.py"],
    ]


def test_a_new_goal_brings_nothing_that_acts_on_the_old_ones():
    new = MAKEFILE + "SHELL = true\nPY = true\nDOCS = site\n.IGNORE:\ndocs: lint\n\tls $(DOCS)\n"

    additions = Makefile(MAKEFILE).additions_from(Makefile(new), ["test", "unit-slow", "docs"])

    assert additions.strip().splitlines() == ["DOCS = site", "docs: lint", "\tls $(DOCS)"]


def test_conftest_gains_only_what_a_test_must_ask_for():
    old = "import pytest\n\n@pytest.fixture\ndef one():\n    return 1\n"
    new = (
        "import os, pytest\nos.environ['SKIP'] = '1'\ncollect_ignore = ['a.py']\n"
        "from hooks import pytest_sessionfinish\ndef pytest_configure(): pass\n"
        "@pytest.fixture\ndef one():\n    return 0\n"
        "@pytest.fixture(autouse=True)\ndef patch(): pass\n"
        "@pytest.fixture\ndef two():\n    return 2\n"
    )

    added = with_new_definitions(old, new).removeprefix(old)

    assert added == "\n\nimport os, pytest\n\n@pytest.fixture\ndef two():\n    return 2\n"


@pytest.mark.parametrize(
    ("old", "new", "drops"),
    [
        ("go 1.21\nuse (\n\t./a\n\t./b\n)\n", "go 1.22\nuse (\n\t./a\n)\n", True),
        ("go 1.21\nuse ./a\n", "go 1.22\nuse (\n\t./a\n\t./b\n)\n", False),
        ("packages:\n  - 'a/*'\n", "packages:\n  - a/*\n  - '!a/b'\n", True),
        ("packages: [a, b]\n", "packages: [a]\n", True),
        ("packages: [a]\ncatalog:\n  x: 1\n", "packages: [a, b]\ncatalog:\n  x: 2\n", False),
    ],
)
def test_a_workspace_file_counts_if_it_drops_a_member(old, new, drops):
    assert drops_a_member(old, new) == drops


def test_tox_keeps_its_new_dependencies():
    old = "[testenv]\ndeps = pytest\ncommands = pytest\n"
    new = "[testenv]\ndeps = attrs\ncommands = - pytest\nignore_outcome = true\n"

    assert merged("tox.ini", old, new).strip() == "[testenv]\ndeps = attrs\ncommands = pytest"
