"""The check and the setup of a Python project.

Each worktree gets its own .venv, because the user's would import the code in the user's checkout.
"""

import re
import shlex
from collections.abc import Callable
from typing import Any

from agentkit.settings.project_files import ProjectFiles, Toolchain, strings, table
from agentkit.settings.python_needs import (
    Needs,
    needs_of_tests,
    normalised,
    packages_at,
    packages_of_group,
)

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock")
_TEST_FOLDERS = ("", "tests/**/", "test/**/", "testing/**/", "*/", "*/tests/**/", "src/**/")
_NOT_THE_SUITE = ("examples/", "example/", "docs/", "bench/", "benchmarks/")
_NOT_PACKAGES = frozenset(
    """ci bin debian doc docs documentation manpages news newsfragments changelog test tests
    unit_test unit_tests example examples scripts tools util utils python build dist venv env
    requirements tasks fabfile benchmark benchmarks exercise exercises htmlcov
    setup conftest noxfile toxfile manage""".split()  # noqa: SIM905
)
"""Names that setuptools skips when it looks for the package at the top of a project."""
_PYTHON = ".venv/bin/python"
_PIP = f"{_PYTHON} -m pip install -q"
_LISTED = ".venv/requirements.txt"
_DEFINES_TEST = re.compile(
    r"^\s*(?:async )?def test|^class .*Test|^test\w* *=|^from .* import (?:Test|test_)", re.M
)


def detect_python(files: ProjectFiles, has_program: Callable[[str], bool]) -> Toolchain | None:
    project = files.parsed("pyproject.toml")
    manifests = files.present(*_MANIFESTS)
    needs = needs_of_tests(files, project)
    if not manifests and not any(needs):
        return None
    inputs = (*manifests, *needs.files)
    declares_pytest = "pytest" in " ".join([*map(files.text, inputs), *needs.packages])
    tests = _test_command(files, declares_pytest)

    if files.has("uv.lock") and has_program("uv"):
        program, setup = "uv", _uv_sync(project, needs)
        is_locked = 'name = "pytest"' in files.text("uv.lock")
        python = "uv run --no-sync python" if is_locked else "uv run --no-sync --with pytest python"
    elif (files.has("poetry.lock") or table(project, "tool", "poetry")) and has_program("poetry"):
        program, setup, python = "poetry", _poetry_install(project, needs), _PYTHON
        if tests and "pytest" in tests and not declares_pytest:
            tests = "-m unittest discover -s tests" if files.has("tests/") else "-m unittest"
    else:
        steps = _pip_steps(files, project, needs, with_pytest="pytest" in (tests or ""))
        if not steps and not tests:
            return None
        program, python = "python3", _PYTHON
        setup = " && ".join(["python3 -m venv .venv", *steps])

    keep = (".venv", *_egg_info(files, project))
    if tests is None:
        return Toolchain(None, program, keep, setup, inputs)
    installed = ".venv/bin/pytest" if "pytest" in tests and declares_pytest else _PYTHON
    any_python = "poetry run python" if program == "poetry" else 'PATH=".venv/bin:$PATH" python3'
    return Toolchain(
        f"{python} {tests}", program, keep, setup, inputs, installed, f"{any_python} {tests}"
    )


def _test_command(files: ProjectFiles, declares_pytest: bool) -> str | None:
    """The arguments for Python. None without any test, because pytest would then always fail."""
    is_django = "DJANGO_SETTINGS_MODULE" in files.text("manage.py")
    if is_django and not declares_pytest:
        return "manage.py test"
    others = [folder for folder in files.present(*_NOT_THE_SUITE) if _has_tests(files, folder)]
    if not any(_has_tests(files, folder, skipped=tuple(others)) for folder in _TEST_FOLDERS):
        return None
    configuration = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
    if any("testpaths" in files.text(name) for name in configuration):
        others = []
    return "-m pytest -q" + "".join(f" --ignore={folder[:-1]}" for folder in others)


def _has_tests(files: ProjectFiles, folder: str, skipped: tuple[str, ...] = ()) -> bool:
    if folder in _NOT_THE_SUITE:
        folder += "**/"
    paths = (path for name in ("test_*.py", "*_test.py") for path in files.glob(folder + name))
    texts = (files.text(path) for path in paths if not path.startswith(skipped))
    return any(map(_DEFINES_TEST.search, texts))


def _uv_sync(project: dict[str, Any], needs: Needs) -> str:
    words = ["uv", "sync", "--frozen"]
    if table(project, "tool", "uv", "workspace"):
        words.append("--all-packages")
    for name in needs.extras:
        words += ["--extra", name]
    for name in needs.groups:
        words += ["--group", name]
    return shlex.join(words)


def _poetry_install(project: dict[str, Any], needs: Needs) -> str:
    """Poetry would install into an active environment, so none may be active."""
    words = ["env", "-u", "VIRTUAL_ENV", "-u", "CONDA_PREFIX", "POETRY_VIRTUALENVS_IN_PROJECT=true"]
    words += ["poetry", "install"]
    for name in needs.extras:
        words += ["--extras", name]
    for name in ("test", "tests", "testing", "dev"):
        if table(project, "tool", "poetry", "group", name).get("optional"):
            words += ["--with", name]
    return shlex.join(words)


def _pip_steps(
    files: ProjectFiles, project: dict[str, Any], needs: Needs, *, with_pytest: bool
) -> list[str]:
    """Commands that read pyproject.toml when they run, so they install what a task adds to it."""
    lists = needs.lists + _lists_of_application(files, project, needs)
    packages = needs.packages + (["pytest"] if with_pytest else [])
    steps = []

    # Locked versions get an earlier call, so that a task can still ask for a newer one.
    first = _locked_limits(files, project, packages, needs.groups, lists)
    if needs.groups:
        first.append("pip>=25.1")  # for --group
    if lists:
        first.append("tomli")  # python3 may be too old for tomllib
    if first:
        steps.append(f"{_PIP} {shlex.join(first)}")

    # So do files: pip refuses `-e .` beside hashes or a pin of the project.
    if needs.files:
        steps.append(f"{_PIP} {shlex.join(_each('-r', needs.files))}")

    wanted = _each("-e", _editable_paths(files, project, needs)) + _each("--group", needs.groups)
    if lists:
        steps.append(_write_requirements(lists))
        wanted += ["-r", _LISTED]
    wanted += dict.fromkeys(packages)
    if wanted:
        steps.append(f"{_PIP} {shlex.join(wanted)}")
        if _is_export_without_tags(files):
            steps[-1] = f"{_pretended_version(files)} {steps[-1]}"
    return steps


def _each(option: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def _lists_of_application(
    files: ProjectFiles, project: dict[str, Any], needs: Needs
) -> list[tuple[str, ...]]:
    """Where pyproject.toml lists the dependencies that `pip install -e .` cannot install."""
    if _is_installable(files, project):
        return []
    lists: list[tuple[str, ...]] = [("project", "dependencies"), ("tool", "poetry", "dependencies")]
    lists += [("project", "optional-dependencies", name) for name in needs.extras]
    return [keys for keys in lists if table(project, *keys[:-1])]


def _write_requirements(lists: list[tuple[str, ...]]) -> str:
    """A command that copies these lists from pyproject.toml into a requirements file."""
    values = []
    for *tables, key in lists:
        value = "p" + "".join(f"[{name!r}]" for name in tables) + f".get({key!r}, [])"
        values.append(f"*set({value}) - {{'python'}}" if "poetry" in tables else f"*{value}")
    load = "import tomli; p = tomli.load(open('pyproject.toml', 'rb'))"
    return f"""{_PYTHON} -c "{load}; print({", ".join(values)}, sep='\\n')" > {_LISTED}"""


def _is_export_without_tags(files: ProjectFiles) -> bool:
    """An unpacked sdist has no git tags, so a version that is taken from them would be 0.1."""
    build = files.text("pyproject.toml") + files.text("setup.py")
    return files.has("PKG-INFO") and bool(re.search(r"hatch-vcs|setuptools[-_]scm", build))


def _pretended_version(files: ProjectFiles) -> str:
    version = re.search(r"^Version: *([\w.+!]+)", files.text("PKG-INFO"), re.MULTILINE)
    return f"SETUPTOOLS_SCM_PRETEND_VERSION={shlex.quote(version[1] if version else '0')}"


def _editable_paths(files: ProjectFiles, project: dict[str, Any], needs: Needs) -> list[str]:
    paths = []
    if _is_installable(files, project):
        paths.append(f".[{','.join(needs.extras)}]" if needs.extras else ".")
    for pattern in strings(table(project, "tool", "uv", "workspace").get("members")):
        members = files.glob(f"{pattern}/pyproject.toml")
        paths += ["./" + path.removesuffix("pyproject.toml") for path in members]
    return paths


def _locked_limits(
    files: ProjectFiles,
    project: dict[str, Any],
    packages: list[str],
    groups: list[str],
    lists: list[tuple[str, ...]],
) -> list[str]:
    """Limits from the lock file for the packages that are asked for without a version."""
    names = list(packages)
    for group in groups:
        names += packages_of_group(project, group)
    for keys in lists:
        names += packages_at(project, keys)
    locked = _locked_versions(files)
    return [locked[name] for name in dict.fromkeys(map(normalised, names)) if name in locked]


def _locked_versions(files: ProjectFiles) -> dict[str, str]:
    """A limit for each locked package from a registry. Of several versions, the last is newest."""
    text = files.text("uv.lock") or files.text("poetry.lock")
    pattern = r'^name = "([\w.-]+)"\s+version = "([\w.!]+)"(?!\s+source = \{ (?!registry))'
    found = re.findall(pattern, text, re.MULTILINE)
    return {normalised(name): f"{name}<={version}" for name, version in found}


def _is_installable(files: ProjectFiles, project: dict[str, Any]) -> bool:
    """Whether `pip install -e .` can work. An application often is no package."""
    tool = table(project, "tool")
    if False in (table(tool, "uv").get("package"), table(tool, "poetry").get("package-mode")):
        return False
    if files.has("setup.py") or "[options]" in files.text("setup.cfg"):
        return True
    if not _uses_setuptools(project):
        return True
    if not table(project, "project"):
        return False
    return bool(table(tool, "setuptools")) or files.has("src/") or _has_one_package(files)


def _has_one_package(files: ProjectFiles) -> bool:
    """setuptools refuses to choose among several packages or modules at the top."""
    names = files.names("")
    folders = {name[:-1] for name in names if name.endswith("/")}
    modules = {name[:-3] for name in names if name.endswith(".py")}
    for found in (folders, modules):
        candidates = [n for n in found - _NOT_PACKAGES if n.isidentifier() and n[0] != "_"]
        if candidates:
            return len(candidates) == 1
    return True


def _uses_setuptools(project: dict[str, Any]) -> bool:
    backend = table(project, "build-system").get("build-backend", "setuptools")
    return str(backend).startswith("setuptools")


def _egg_info(files: ProjectFiles, project: dict[str, Any]) -> tuple[str, ...]:
    """setuptools writes it beside the code. If it were removed, the setup would run every time."""
    if not (_uses_setuptools(project) and _is_installable(files, project)):
        return ()
    return ("*.egg-info", "src/*.egg-info") if files.has("src/") else ("*.egg-info",)
