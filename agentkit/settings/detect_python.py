"""Detect the check and the setup of a Python project.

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
    normalise_name,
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
_GENERATED_REQUIREMENTS = ".venv/requirements.txt"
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
    tests = _test_arguments(files, declares_pytest)
    uses_poetry = files.has("poetry.lock") or table(project, "tool", "poetry")

    if files.has("uv.lock") and has_program("uv"):
        program, setup = "uv", _uv_sync(project, needs)
        python = "uv run --no-sync python"
        if 'name = "pytest"' not in files.text("uv.lock"):
            python = "uv run --no-sync --with pytest python"
    elif uses_poetry and has_program("poetry"):
        program, setup, python = "poetry", _poetry_install(project, needs), _PYTHON
        if tests and "pytest" in tests and not declares_pytest:
            tests = "-m unittest discover -s tests" if files.has("tests/") else "-m unittest"
    else:
        steps = _pip_steps(files, project, needs, with_pytest="pytest" in (tests or ""))
        if not steps and not tests:
            return None
        program, python = "python3", _PYTHON
        setup = " && ".join(["python3 -m venv .venv", *steps])

    keep = (".venv", *_egg_info_patterns(files, project))
    if tests is None:
        return Toolchain(None, program, keep, setup, inputs)
    installed = _PYTHON
    if "pytest" in tests and declares_pytest:
        installed = ".venv/bin/pytest"
    any_python = "poetry run python" if program == "poetry" else 'PATH=".venv/bin:$PATH" python3'
    return Toolchain(
        check=f"{python} {tests}",
        program=program,
        keep=keep,
        setup=setup,
        inputs=inputs,
        installed=installed,
        check_after_other_setup=f"{any_python} {tests}",
    )


def _test_arguments(files: ProjectFiles, declares_pytest: bool) -> str | None:
    """Return Python's arguments to run the tests. None if there are none: pytest would fail."""
    is_django = "DJANGO_SETTINGS_MODULE" in files.text("manage.py")
    if is_django and not declares_pytest:
        return "manage.py test"
    ignored = [folder for folder in files.present(*_NOT_THE_SUITE) if _has_tests(files, folder)]
    if not any(_has_tests(files, folder, skipped=tuple(ignored)) for folder in _TEST_FOLDERS):
        return None
    configuration = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
    if any("testpaths" in files.text(name) for name in configuration):
        ignored = []
    return "-m pytest -q" + "".join(f" --ignore={folder[:-1]}" for folder in ignored)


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
    words += _repeat_option("--extra", needs.extras)
    words += _repeat_option("--group", needs.groups)
    return shlex.join(words)


def _poetry_install(project: dict[str, Any], needs: Needs) -> str:
    """Return the install command. It unsets an active environment, which Poetry would use."""
    words = ["env", "-u", "VIRTUAL_ENV", "-u", "CONDA_PREFIX", "POETRY_VIRTUALENVS_IN_PROJECT=true"]
    words += ["poetry", "install", *_repeat_option("--extras", needs.extras)]
    for name in ("test", "tests", "testing", "dev"):
        if table(project, "tool", "poetry", "group", name).get("optional"):
            words += ["--with", name]
    return shlex.join(words)


def _pip_steps(
    files: ProjectFiles, project: dict[str, Any], needs: Needs, *, with_pytest: bool
) -> list[str]:
    """Return the commands that install the project with pip.

    They read pyproject.toml when they run, so they also install what a task has added to it.
    """
    lists = needs.lists + _application_lists(files, project, needs)
    packages = list(needs.packages)
    if with_pytest:
        packages.append("pytest")
    steps = []

    # Locked versions are installed first, so that a task can still ask for a newer one.
    first = _locked_limits(files, project, packages, needs.groups, lists)
    if needs.groups:
        first.append("pip>=25.1")  # for --group; it needs Python 3.9 or later
    if lists:
        first.append("tomli")  # python3 may be too old for tomllib
    if first:
        steps.append(f"{_PIP} {shlex.join(first)}")

    # Files get their own call: pip refuses `-e .` beside hashes or a pin of the project.
    if needs.files:
        steps.append(f"{_PIP} {shlex.join(_repeat_option('-r', needs.files))}")

    wanted = _repeat_option("-e", _editable_paths(files, project, needs))
    wanted += _repeat_option("--group", needs.groups)
    if lists:
        steps.append(_requirements_command(lists))
        wanted += ["-r", _GENERATED_REQUIREMENTS]
    wanted += dict.fromkeys(packages)
    if wanted:
        install = f"{_PIP} {shlex.join(wanted)}"
        if _is_export_without_tags(files):
            install = f"{_version_variable(files)} {install}"
        steps.append(install)
    return steps


def _repeat_option(option: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def _application_lists(
    files: ProjectFiles, project: dict[str, Any], needs: Needs
) -> list[tuple[str, ...]]:
    """Return the keys of the dependency lists that `pip install -e .` cannot install."""
    if _is_installable(files, project):
        return []
    lists: list[tuple[str, ...]] = [("project", "dependencies"), ("tool", "poetry", "dependencies")]
    lists += [("project", "optional-dependencies", name) for name in needs.extras]
    return [keys for keys in lists if table(project, *keys[:-1])]


def _requirements_command(lists: list[tuple[str, ...]]) -> str:
    """Return a command that copies these lists from pyproject.toml into a requirements file."""
    values = []
    for *tables, key in lists:
        value = "p" + "".join(f"[{name!r}]" for name in tables) + f".get({key!r}, [])"
        if "poetry" in tables:  # Poetry lists Python itself among the dependencies
            value = f"set({value}) - {{'python'}}"
        values.append(f"*{value}")
    load = "import tomli; p = tomli.load(open('pyproject.toml', 'rb'))"
    script = f"{load}; print({', '.join(values)}, sep='\\n')"
    return f'{_PYTHON} -c "{script}" > {_GENERATED_REQUIREMENTS}'


def _is_export_without_tags(files: ProjectFiles) -> bool:
    """Whether this is an unpacked sdist whose version comes from git tags, and so would be 0.1."""
    build = files.text("pyproject.toml") + files.text("setup.py")
    return files.has("PKG-INFO") and bool(re.search(r"hatch-vcs|setuptools[-_]scm", build))


def _version_variable(files: ProjectFiles) -> str:
    """Return the shell assignment that gives the build the version in PKG-INFO."""
    version = re.search(r"^Version: *([\w.+!]+)", files.text("PKG-INFO"), re.MULTILINE)
    return f"SETUPTOOLS_SCM_PRETEND_VERSION={shlex.quote(version[1] if version else '0')}"


def _editable_paths(files: ProjectFiles, project: dict[str, Any], needs: Needs) -> list[str]:
    """Return the arguments for `pip install -e`: the project and its uv workspace members."""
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
    """Return `name<=version` from the lock file for each package that is named with no version."""
    names = list(packages)
    for group in groups:
        names += packages_of_group(project, group)
    for keys in lists:
        names += packages_at(project, keys)
    locked = _locked_versions(files)
    return [locked[name] for name in dict.fromkeys(map(normalise_name, names)) if name in locked]


def _locked_versions(files: ProjectFiles) -> dict[str, str]:
    """Return `name<=version` by name for each locked package from a registry. The newest wins."""
    text = files.text("uv.lock") or files.text("poetry.lock")
    pattern = r'^name = "([\w.-]+)"\s+version = "([\w.!]+)"(?!\s+source = \{ (?!registry))'
    found = re.findall(pattern, text, re.MULTILINE)
    return {normalise_name(name): f"{name}<={version}" for name, version in found}


def _is_installable(files: ProjectFiles, project: dict[str, Any]) -> bool:
    """Whether `pip install -e .` can work. An application is often not a package."""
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
    """Whether the top folder has at most one package or module. setuptools refuses several."""
    names = files.names("")
    folders = {name[:-1] for name in names if name.endswith("/")}
    modules = {name[:-3] for name in names if name.endswith(".py")}
    for found in (folders, modules):
        candidates = [
            name for name in found - _NOT_PACKAGES if name.isidentifier() and name[0] != "_"
        ]
        if candidates:
            return len(candidates) == 1
    return True


def _uses_setuptools(project: dict[str, Any]) -> bool:
    backend = table(project, "build-system").get("build-backend", "setuptools")
    return str(backend).startswith("setuptools")


def _egg_info_patterns(files: ProjectFiles, project: dict[str, Any]) -> tuple[str, ...]:
    """Return the metadata that setuptools writes beside the code. Keeping it saves a new setup."""
    if not (_uses_setuptools(project) and _is_installable(files, project)):
        return ()
    if files.has("src/"):
        return ("*.egg-info", "src/*.egg-info")
    return ("*.egg-info",)
