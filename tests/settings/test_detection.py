"""The checks and the setup that are detected for ordinary projects."""

import json
import subprocess
import sys

import pytest

from agentkit.settings.detect import combine_toolchains, detect_toolchains
from agentkit.settings.project_files import FilesOnDisk

A_TEST = "def test_a(): pass"
TESTS = {"tests/test_a.py": A_TEST}
PROJECT = "[project]\nname = 'a'\n"
PYTEST = ".venv/bin/python -m pytest -q"
PLACEHOLDER = 'echo "Error: no test specified" && exit 1'
GROUPS = """
[dependency-groups]
tests = ["pytest", {include-group = "Mock_Tools"}]
mock-tools = ["respx; python_version > '3'", {include-group = "tests"}]
dev = ["ruff"]
"""
UV_LOCK = '[[package]]\nname = "pytest"\nversion = "8.3.5"\nsource = { registry = "r" }\n'
TOX = """[testenv]
deps =
    -r{toxinidir}/ci/pins.txt
    freezegun  # the clock
    lint: ruff
extras =
    tests: fast
    docs: docs
"""


@pytest.fixture
def detect(tmp_path):
    def detect(files, programs=()):
        for name, text in {**files, **{f".bin/{name}": "" for name in programs}}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        return combine_toolchains(detect_toolchains(FilesOnDisk(tmp_path), str(tmp_path / ".bin")))

    return detect


def package(test=None, **more):
    return json.dumps({"scripts": {"test": test} if test else {}, **more})


@pytest.mark.parametrize(
    ("files", "installs"),
    [
        ({"pyproject.toml": PROJECT}, ["-e . pytest"]),
        (
            {"setup.py": "", "requirements/tests.txt": "", "requirements/dev.txt": ""},
            ["-r requirements/tests.txt", "-e . pytest"],
        ),
        (
            {"requirements/base.txt": "", "requirements/dev.txt": "", "requirements/docs.txt": ""},
            ["-r requirements/base.txt -r requirements/dev.txt", "pytest"],
        ),
        (
            {"requirements.txt": "", "test_requirements.txt": "", "tests/requirements.txt": ""},
            ["-r requirements.txt -r test_requirements.txt -r tests/requirements.txt", "pytest"],
        ),
        (
            {"pyproject.toml": PROJECT + GROUPS},
            ["'pip>=25.1'", "-e . --group tests pytest"],
        ),
        (
            {"pyproject.toml": PROJECT + "optional-dependencies = {tests = [], dev = []}"},
            ["-e '.[tests]' pytest"],
        ),
        (
            {"setup.py": "", "setup.cfg": "[options.extras_require]\ntesting = mock"},
            ["-e '.[testing]' pytest"],
        ),
        ({"setup.py": "setup(extras_require={'test': []})"}, ["-e '.[test]' pytest"]),
        (
            {"setup.py": "", "tox.ini": TOX, "ci/pins.txt": ""},
            ["-r ci/pins.txt", "-e '.[fast]' freezegun pytest"],
        ),
        (
            {"pyproject.toml": PROJECT + GROUPS + "[tool.tox.env_run_base]\ndeps = ['mock']"},
            ["'pip>=25.1'", "-e . --group tests mock pytest"],
        ),
        ({"pyproject.toml": PROJECT, "uv.lock": UV_LOCK}, ["'pytest<=8.3.5'", "-e . pytest"]),
        ({"pyproject.toml": "[tool.ruff]"}, ["pytest"]),
    ],
)
def test_pip_installs_what_the_tests_need(detect, files, installs):
    found = detect(files | TESTS)

    assert found.checks == (PYTEST,)
    assert found.setup.split(" && .venv/bin/python -m pip install -q ")[1:] == installs


@pytest.mark.parametrize(
    ("template", "others"),
    [
        (PROJECT + "dependencies = [{}]", []),
        (PROJECT + "dependencies = ['flask']\noptional-dependencies.test = [{}]", ["flask"]),
        (PROJECT + "[tool.uv]\ndev-dependencies = ['mock', {}]", ["mock"]),
        ("[tool.poetry.dependencies]\npython = '3'\n{} = '*'", []),
    ],
)
def test_the_setup_of_an_application_installs_what_is_added_later(
    detect, tmp_path, template, others
):
    application = {"pyproject.toml": template.format("'old'"), "app.py": "", "db.py": ""}
    setup = detect(application | TESTS).setup.removeprefix("python3 -m venv .venv && ")
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\n[ "$1" = -c ] && exec {sys.executable} "$@"\necho "$@"')
    python.chmod(0o755)
    (tmp_path / "tomli.py").write_text("from tomllib import load")
    (tmp_path / "pyproject.toml").write_text(template.format("'six'"))

    calls = subprocess.check_output(["/bin/sh", "-c", setup], cwd=tmp_path, env={}, text=True)

    assert calls.splitlines()[-1] == "-m pip install -q -r .venv/requirements.txt pytest"
    assert (tmp_path / ".venv/requirements.txt").read_text().split() == [*others, "six"]


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"tests/conftest.py": "import pytest", "tests/__init__.py": ""}, ()),
        ({"tests/test_a.py": "", "app/test_settings.py": "from .settings import *"}, ()),
        ({"tests/test_a.py": "class Parser(unittest.TestCase, Shared): ..."}, (PYTEST,)),
        ({"tests/test_a.py": "class A(Base):\r\n\tasync def test_a(self): ..."}, (PYTEST,)),
    ],
)
def test_pytest_is_a_check_only_if_it_would_find_a_test(detect, files, checks):
    assert detect({"setup.py": ""} | files).checks == checks


def test_an_unpacked_sdist_keeps_its_version(detect):
    build = "[build-system]\nrequires = ['hatch-vcs']\nbuild-backend = 'hatchling.build'"
    found = detect({"pyproject.toml": PROJECT + build, "PKG-INFO": "Name: a\nVersion: 2.1\n"})

    assert "SETUPTOOLS_SCM_PRETEND_VERSION=2.1 .venv/bin/python" in found.setup


@pytest.mark.parametrize(
    ("files", "check", "setup"),
    [
        (
            {"uv.lock": UV_LOCK, "pyproject.toml": GROUPS, **TESTS},
            "uv run --no-sync python -m pytest -q",
            "uv sync --frozen --group tests",
        ),
        ({"poetry.lock": "pytest", **TESTS}, PYTEST, "poetry install"),
        ({"requirements.txt": "flask"}, None, "-r requirements.txt"),
        ({"setup.py": "", "examples/a/tests/test_a.py": A_TEST}, None, "-e ."),
        (
            {"setup.py": "", "examples/test_b.py": A_TEST, **TESTS},
            f"{PYTEST} --ignore=examples",
            "-e .",
        ),
        (
            {"requirements.txt": "django", "manage.py": "DJANGO_SETTINGS_MODULE"},
            ".venv/bin/python manage.py test",
            "-r requirements.txt",
        ),
        (
            {"package.json": package("jest"), "package-lock.json": ""},
            "CI=1 npm test",
            "(npm ci || npm install --no-save)",
        ),
        ({"package.json": package("jest"), "pnpm-lock.yaml": ""}, "CI=1 pnpm test", "--frozen"),
        (
            {"package.json": package("jest"), "yarn.lock": "", ".yarnrc.yml": ""},
            "CI=1 yarn test",
            "--immutable",
        ),
        ({"package.json": package(PLACEHOLDER)}, None, "--no-package-lock"),
        ({"package.json": "[", "pyproject.toml": "=", "tox.ini": "?"}, None, "npm install"),
        ({"Cargo.toml": "", "Makefile": "test:\n"}, "cargo test", None),
        ({"go.mod": ""}, "go test ./...", None),
        ({"Makefile": "test := 1\ncheck: all\n"}, "make check", None),
    ],
)
def test_the_check_fits_the_project(detect, files, check, setup):
    found = detect(files, ("uv", "poetry", "pnpm", "yarn"))

    assert found.checks == ((check,) if check else ())
    if setup is None:
        assert found.setup is None
    else:
        assert setup in found.setup


MEMBERS = {
    "packages/a/package.json": package("jest"),
    "packages/b/package.json": package(),
    "packages/a/node_modules/c/package.json": package(PLACEHOLDER),
}
ROOT = {"package.json": package(PLACEHOLDER, workspaces=["packages/**", "!packages/old"])}


@pytest.mark.parametrize(
    ("files", "check"),
    [
        (ROOT, "CI=1 npm test --workspaces --if-present"),
        (
            ROOT | {"packages/old/package.json": package(PLACEHOLDER)},
            "CI=1 npm test --workspaces --if-present",
        ),
        (
            ROOT | {"packages/new/package.json": package(PLACEHOLDER)},
            "CI=1 npm --workspace=packages/a test",
        ),
        (ROOT | {"yarn.lock": ""}, "CI=1 yarn --cwd=packages/a test"),
        (
            {
                "package.json": "{}",
                "pnpm-workspace.yaml": "packages:\n  # all\n  - 'packages/*'\ncatalog:\n  a: 1",
                "pnpm-lock.yaml": "lockfileVersion: '6.0'",
            },
            "CI=1 npm exec --yes --package=pnpm@8 -- pnpm --recursive test",
        ),
    ],
)
def test_workspaces_are_tested_where_the_root_has_no_tests(detect, files, check):
    found = detect(MEMBERS | files, ("yarn",))

    assert (found.checks, found.keep) == ((check,), ("**/node_modules",))
    assert {"packages/a/package.json", "packages/b/package.json"} <= set(found.setup_inputs)


def test_workspaces_that_import_build_output_are_built_first(detect):
    found = detect(
        {
            "package.json": package(scripts={"build": "tsc", "test": "jest"}, workspaces=["*"]),
            "a/package.json": package(dependencies={"b": "*"}),
            "b/package.json": package(name="b", main="./dist/index.js"),
        }
    )

    assert found.checks == ("CI=1 npm run build && CI=1 npm test",)
