"""Find what a Python project's tests need installed, wherever the project declares it."""

import configparser
import posixpath
import re
from typing import Any, NamedTuple, TypeVar

from agentkit.settings.project_files import ProjectFiles, strings, table

_TEST_NAMES = ("test", "tests", "testing")
_DEV_NAMES = ("dev", "develop", "development", "local", "ci")
_BASE_NAMES = ("", "base", "main", "common", "default", "runtime")
_REQUIREMENT_FILES = ("*requirements*.txt", "requirements/*.txt", "test*/requirements.txt")
_TOX_CONDITION = re.compile(r"([\w{},.!-]+):\s+(.*)")

_T = TypeVar("_T")


class Needs(NamedTuple):
    """The sources of packages to install."""

    files: list[str]
    """Requirements files."""
    extras: list[str]
    groups: list[str]
    """Names in `[dependency-groups]`."""
    packages: list[str]
    """The packages that tox names directly."""
    lists: list[tuple[str, ...]]
    """The keys of other lists of packages in pyproject.toml."""


def needs_of_tests(files: ProjectFiles, project: dict[str, Any]) -> Needs:
    """Return the project's base requirements, and those for its tests.

    Lists named `dev` often hold much more, so they count only if there is no list for tests.
    """
    found = _merge(_needs_from_tox(files, project), _needs_named(files, project, _TEST_NAMES))
    if not any(found):
        found = _needs_named(files, project, _DEV_NAMES)
    base = Needs(_requirement_files(files, _BASE_NAMES), [], [], [], [])
    return _merge(base, found)


def packages_of_group(project: dict[str, Any], name: str) -> list[str]:
    """Return a dependency group's requirements, with those of the groups that it includes."""
    declared = table(project, "dependency-groups")
    groups = {normalise_name(key): value for key, value in declared.items()}
    packages: list[str] = []
    waiting = [name]
    while waiting:
        items = groups.pop(normalise_name(waiting.pop(0)), None)
        if isinstance(items, list):
            packages += strings(items)
            waiting += strings([table(item).get("include-group") for item in items])
    return packages


def packages_at(project: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    """Return the requirements in the list at `keys`, or the names in one of Poetry's tables."""
    value = table(project, *keys[:-1]).get(keys[-1])
    return list(value) if isinstance(value, dict) else strings(value)


def normalise_name(name: str) -> str:
    """Return a package's or a group's name in the form in which PEP 503 compares names."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _merge(first: Needs, second: Needs) -> Needs:
    """Join two `Needs` field by field, without duplicates."""
    return Needs(
        files=_union(first.files, second.files),
        extras=_union(first.extras, second.extras),
        groups=_union(first.groups, second.groups),
        packages=_union(first.packages, second.packages),
        lists=_union(first.lists, second.lists),
    )


def _union(first: list[_T], second: list[_T]) -> list[_T]:
    return list(dict.fromkeys(first + second))


def _needs_named(files: ProjectFiles, project: dict[str, Any], names: tuple[str, ...]) -> Needs:
    """Return the requirements files, extras, groups and lists that have one of these names."""
    extras = [name for name in names if name in _extras(files, project)]
    groups = [name for name in names if name in table(project, "dependency-groups")]
    lists: list[tuple[str, ...]] = []
    for name in names:
        lists.append(("tool", "pdm", "dev-dependencies", name))
        lists.append(("tool", "hatch", "envs", name, "dependencies"))
        lists.append(("tool", "poetry", "group", name, "dependencies"))
    if "test" in names:
        lists.append(("tool", "hatch", "envs", "hatch-test", "dependencies"))
        lists.append(("tool", "hatch", "envs", "hatch-test", "extra-dependencies"))
    else:
        lists.append(("tool", "uv", "dev-dependencies"))
        lists.append(("tool", "hatch", "envs", "default", "dependencies"))
        lists.append(("tool", "poetry", "dev-dependencies"))
    lists = [keys for keys in lists if packages_at(project, keys)]
    return Needs(_requirement_files(files, names), extras, groups, [], lists)


def _requirement_files(files: ProjectFiles, names: tuple[str, ...]) -> list[str]:
    """Return the files with one of the names: `requirements-test.txt`, `requirements/test.txt`."""
    paths = (path for pattern in _REQUIREMENT_FILES for path in files.glob(pattern))
    return [path for path in paths if re.sub(r"requirements|\.txt$|[-_./]", "", path) in names]


def _extras(files: ProjectFiles, project: dict[str, Any]) -> set[str]:
    """Return the names of the extras that the project may define."""
    names = {
        *table(project, "project", "optional-dependencies"),
        *table(project, "tool", "setuptools", "dynamic", "optional-dependencies"),
        *table(project, "tool", "poetry", "extras"),
        *_ini_section(files.text("setup.cfg"), "options.extras_require"),
    }
    script = files.text("setup.py")
    if "extras_require" in script:  # pip only warns of an extra that does not exist
        names.update(re.findall(r"""["'](\w+)["'](?:\s*:|\]\s*=)""", script))
    return names


def _needs_from_tox(files: ProjectFiles, project: dict[str, Any]) -> Needs:
    settings = _tox_environment(files, project)
    defined = set(map(normalise_name, table(project, "dependency-groups")))
    named = _tox_names(settings, "dependency_groups")
    groups = [name for name in named if normalise_name(name) in defined]
    needs = Needs([], _tox_names(settings, "extras"), groups, [], [])
    for line in strings(settings.get("deps")):
        line = re.sub(r"\{tox(?:inidir|_root)\}/", "", line)
        if line.startswith(("-r", "--requirement")):
            path = posixpath.normpath(re.sub(r"^(?:-r|--requirement)[ =]*", "", line))
            needs.files.extend(files.present(path))
        elif not line.startswith("-") and "{" not in line:
            needs.packages.append(line)
    return needs


def _tox_names(settings: dict[str, Any], key: str) -> list[str]:
    """Return the names in a tox setting, except on lines that have a substitution."""
    lines = (line for line in strings(settings.get(key)) if "{" not in line)
    return [name for line in lines for name in re.findall(r"[\w.-]+", line)]


def _tox_environment(files: ProjectFiles, project: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that tox's environments share, each as a list of lines."""
    tox = table(project, "tool", "tox")
    for text in (files.text("tox.ini"), files.text("setup.cfg"), str(tox.get("legacy_tox_ini"))):
        if section := _ini_section(text, "testenv"):
            return {key: _tox_lines(value) for key, value in section.items()}
    return table(tox, "env_run_base") or table(files.parsed("tox.toml"), "env_run_base")


def _tox_lines(value: str) -> list[str]:
    """Return a tox value's lines, except those only for environments other than the tests."""
    lines = []
    for line in value.splitlines():
        condition = _TOX_CONDITION.fullmatch(line)
        if condition is None:
            lines.append(line)
        elif set(condition[1].split(",")) & set(_TEST_NAMES):
            lines.append(condition[2])
    return lines


def _ini_section(text: str, name: str) -> dict[str, str]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#",)
    )
    try:
        parser.read_file(text.splitlines())
    except configparser.Error:
        return {}
    return dict(parser[name]) if name in parser else {}
