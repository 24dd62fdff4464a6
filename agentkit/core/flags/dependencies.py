"""Read the names of the packages that a manifest depends on. Lock files are not manifests."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from agentkit.core.text import decode

UNKNOWN = "perhaps; the file cannot be parsed"

_Reader = Callable[[str], set[str]]

_REQUIREMENT = re.compile(r"\s*(?:-e\s+)?([\w+]+://\S+|\.\.?/\S+|[A-Za-z0-9][\w.-]*)")
_DEPENDENCY_KEY = re.compile(r"(?i).*dependencies|dependency-groups|requires?|require-dev")
_PYTHON_LIST = r"""\[((?:"[^"\n]*"|'[^'\n]*'|[^]["'])*)\]"""


def is_manifest(path: str) -> bool:
    return _reader_for(path) is not None


def dependencies(path: str, content: bytes) -> set[str]:
    """Return the packages that a manifest names. For a malformed one, return `UNKNOWN`."""
    reader = _reader_for(path)
    if reader is None:
        return set()
    try:
        return reader(decode(content, "replace").replace("\r\n", "\n"))
    except (ValueError, RecursionError):
        return {UNKNOWN}


def _python_names(requirements: list[str]) -> set[str]:
    """Return the names in requirements such as `Flask_Login[x]>=1`, as PyPI compares them."""
    names = (match[1] for match in map(_REQUIREMENT.match, requirements) if match)
    return {name if "/" in name else re.sub(r"[-_.]+", "-", name).lower() for name in names}


def _requirements_file(text: str) -> set[str]:
    return _python_names(text.splitlines())


def _setup_py(text: str) -> set[str]:
    lists = re.findall(rf"(?i)(?:requires?|requirements)\s*=\s*{_PYTHON_LIST}", text)
    for extras in re.findall(r"(?i)extras_require\s*=\s*\{([^}]*)", text):
        lists += re.findall(_PYTHON_LIST, extras)
    return _python_names([name for _, name in re.findall(r"""(["'])(.+?)\1""", "\n".join(lists))])


def _pipfile(text: str) -> set[str]:
    tables = tomllib.loads(text)
    return {name for key in ("packages", "dev-packages") for name in _names_in(tables.get(key))}


def _setup_cfg(text: str) -> set[str]:
    values = re.findall(r"(?m)^\w+_requires?\s*=(.*(?:\n[ \t].*)*)", text)
    for extras in re.findall(r"(?ms)^\[options\.extras_require\](.*?)(?=^\[|\Z)", text):
        values.append(re.sub(r"(?m)^\S+?\s*=", "", extras))
    return _python_names("\n".join(values).splitlines())


def _document(parse: Callable[[str], Any], text: str) -> set[str]:
    return set(_names_below(parse(text))) - {"python", "php"}


def _names_below(table: Any) -> Iterator[str]:
    """Yield the names in every table of dependencies, however deeply it is nested."""
    if not isinstance(table, dict):
        return
    for key, value in table.items():
        if _DEPENDENCY_KEY.fullmatch(key):
            yield from _names_in(value)
        else:
            yield from _names_below(value)


def _names_in(value: Any) -> Iterator[str]:
    """Yield the names in a list of requirements, a table of such lists, or a table by name."""
    if isinstance(value, list):
        yield from _python_names([item for item in value if isinstance(item, str)])
    elif isinstance(value, dict):
        for name, inner in value.items():
            is_group = isinstance(inner, list) and all(map(_is_in_group, inner))
            if is_group:
                yield from _names_in(inner)
            else:
                yield name


def _is_in_group(item: object) -> bool:
    """Whether a list's item is one of a group's. Poetry's lists have a package's constraints."""
    return not isinstance(item, dict) or "include-group" in item


def _matches(pattern: str, text: str) -> set[str]:
    return set(re.findall(pattern, text, re.MULTILINE))


def _pom(text: str) -> set[str]:
    blocks = re.findall(r"(?s)<dependency>.*?</artifactId>", text)
    return {name for block in blocks for name in re.findall(r"<artifactId>\s*([^<\s]+)", block)}


def _yaml(text: str) -> set[str]:
    blocks = re.findall(r"(?m)^(?:dev_)?dependencies:.*((?:\n(?:[ #-].*)?)*)", text)
    return _matches(r"^(?: *- +|  )([A-Za-z][\w.-]*)", "\n".join(blocks))


_READERS: dict[str, _Reader] = {
    r"(?:package|composer)\.json": partial(_document, json.loads),
    r"(?:pyproject|Cargo|pixi)\.toml": partial(_document, tomllib.loads),
    r"Pipfile": _pipfile,
    r"[^/]*requirements[^/]*\.(?:txt|in)|requirements/[^/]+\.(?:txt|in)": _requirements_file,
    r"setup\.py": _setup_py,
    r"setup\.cfg": _setup_cfg,
    r"go\.mod": partial(_matches, r"^(?:require\s|\s)\s*([\w.~/-]+) v\S+(?: //(?! indirect).*)?$"),
    r"Gemfile|Podfile|[^/]+\.gemspec": partial(
        _matches, r"""^\s*(?:gem|pod|\w+\.add_\w*dependency)[ (]+["']([^"']+)"""
    ),
    r"pom\.xml": _pom,
    r"build\.gradle(?:\.kts)?|libs\.versions\.toml": partial(
        _matches, r"""^(?!\s*(?://|#)).*?["']([A-Za-z][\w.-]+:[A-Za-z][\w.-]*)["':]"""
    ),
    r"[^/]+\.(?:cs|fs|vb)proj|Directory\.[^/]+\.props": partial(
        _matches, r'<Package(?:Reference|Version)\s+Include="([^"]+)"'
    ),
    r"mix\.exs": partial(_matches, r'\{:(\w+), *(?:"|git|path:)'),
    r"Package\.swift": partial(_matches, r'\.package\([^)]*?url: *"([^"]+)"'),
    r"pubspec\.yaml|environment\.ya?ml": _yaml,
    r"\.gitmodules": partial(_matches, r'^\[submodule "(.+)"\]'),
}


def _reader_for(path: str) -> _Reader | None:
    for name, reader in _READERS.items():
        if re.search(f"(?:^|/)(?:{name})$", path):
            return reader
    return None
