"""What a Python project's tests need installed, from wherever the project says so."""

import configparser
import posixpath
import re
from typing import Any, NamedTuple

from agentkit.settings.project_files import ProjectFiles, strings, table

_TEST_NAMES = ("test", "tests", "testing")
_DEV_NAMES = ("dev", "develop", "development", "local", "ci")
_BASE_NAMES = ("", "base", "main", "common", "default", "runtime")
_REQUIREMENT_FILES = ("*requirements*.txt", "requirements/*.txt", "test*/requirements.txt")
_TOX_CONDITION = re.compile(r"([\w{},.!-]+):\s+(.*)")


class Needs(NamedTuple):
    files: list[str]
    """Requirements files."""
    extras: list[str]
    groups: list[str]
    """Names in `[dependency-groups]`."""
    packages: list[str]
    """Those that tox names."""
    lists: list[tuple[str, ...]]
    """The keys of other lists of packages in pyproject.toml."""


def needs_of_tests(files: ProjectFiles, project: dict[str, Any]) -> Needs:
    """Lists named `dev` count only if there is no list for tests: they often hold much more."""
    found = _joined(_from_tox(files, project), _named(files, project, _TEST_NAMES))
    if not any(found):
        found = _named(files, project, _DEV_NAMES)
    base = Needs(_requirement_files(files, _BASE_NAMES), [], [], [], [])
    return _joined(base, found)


def packages_of_group(project: dict[str, Any], name: str) -> list[str]:
    """A dependency group's requirements, with those of the groups that it includes."""
    groups = {normalised(key): value for key, value in table(project, "dependency-groups").items()}
    packages: list[str] = []
    waiting = [name]
    while waiting:
        items = groups.pop(normalised(waiting.pop(0)), None)
        if isinstance(items, list):
            packages += strings(items)
            waiting += strings([table(item).get("include-group") for item in items])
    return packages


def packages_at(project: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    """The requirements in a list, or the names in one of Poetry's tables."""
    value = table(project, *keys[:-1]).get(keys[-1])
    return list(value) if isinstance(value, dict) else strings(value)


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _joined(*parts: Needs) -> Needs:
    merged = (
        [item for items in same_kind for item in items] for same_kind in zip(*parts, strict=True)
    )
    return Needs(*(list(dict.fromkeys(items)) for items in merged))


def _named(files: ProjectFiles, project: dict[str, Any], names: tuple[str, ...]) -> Needs:
    """The requirements files, extras and groups that have one of these names."""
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
    """Such as `requirements-test.txt`, `test_requirements.txt` and `requirements/test.txt`."""
    paths = (path for pattern in _REQUIREMENT_FILES for path in files.glob(pattern))
    return [path for path in paths if re.sub(r"requirements|\.txt$|[-_./]", "", path) in names]


def _extras(files: ProjectFiles, project: dict[str, Any]) -> set[str]:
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


def _from_tox(files: ProjectFiles, project: dict[str, Any]) -> Needs:
    settings = _tox_environment(files, project)
    defined = set(map(normalised, table(project, "dependency-groups")))
    groups = [name for name in _names(settings, "dependency_groups") if normalised(name) in defined]
    needs = Needs([], _names(settings, "extras"), groups, [], [])
    for line in strings(settings.get("deps")):
        line = re.sub(r"\{tox(?:inidir|_root)\}/", "", line)
        if line.startswith(("-r", "--requirement")):
            path = posixpath.normpath(re.sub(r"^(?:-r|--requirement)[ =]*", "", line))
            needs.files.extend(files.present(path))
        elif not line.startswith("-") and "{" not in line:
            needs.packages.append(line)
    return needs


def _names(settings: dict[str, Any], key: str) -> list[str]:
    lines = (line for line in strings(settings.get(key)) if "{" not in line)
    return [name for line in lines for name in re.findall(r"[\w.-]+", line)]


def _tox_environment(files: ProjectFiles, project: dict[str, Any]) -> dict[str, Any]:
    """The settings that tox's environments share, each as a list of lines."""
    tox = table(project, "tool", "tox")
    for text in (files.text("tox.ini"), files.text("setup.cfg"), str(tox.get("legacy_tox_ini"))):
        if section := _ini_section(text, "testenv"):
            return {key: _tox_lines(value) for key, value in section.items()}
    return table(tox, "env_run_base") or table(files.parsed("tox.toml"), "env_run_base")


def _tox_lines(value: str) -> list[str]:
    """Leaves out the lines for particular environments, unless those are the tests."""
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
