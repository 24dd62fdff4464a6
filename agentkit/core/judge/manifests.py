"""Put the target's scripts and runner settings back into a manifest, and keep its dependencies."""

import configparser
import copy
import io
import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

Table = dict[str, Any]


class Manifest(NamedTuple):
    """A kind of manifest. Its keys are separated by spaces, nest with `/`, and may have `*`."""

    load: Callable[[str], Any]
    dump: Callable[[Table, str], str]
    """Is given the content, and a text whose style it should keep."""
    settings: str
    scripts: str = ""
    """Tables of scripts. A new script stays if a check names it."""
    members: str = ""
    """Lists of what is tested. New members stay, and removed ones come back."""
    dependencies: str = ""
    """The keys inside `settings` that stay as the task has them."""


def _dump_json(content: Table, like: str) -> str:
    indent = re.search(r"\n([ \t]+)", like)
    return json.dumps(content, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


def _dump_toml(content: Table, like: str) -> str:
    import tomlkit  # slow to import, and few tasks edit such a manifest

    return tomlkit.dumps(content)


def _ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(default_section="\0")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    return parser


def _load_ini(text: str) -> Table:
    parser = _ini_parser()
    parser.read_file(io.StringIO(text, newline=None))
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(content: Table, like: str) -> str:
    parser, text = _ini_parser(), io.StringIO()
    parser.read_dict(content)
    parser.write(text)
    return text.getvalue()


MANIFESTS = {
    "package.json": Manifest(
        json.loads,
        _dump_json,
        settings="jest mocha ava tap c8 nyc babel eslintConfig eslintIgnore prettier xo standard "
        "config wireit",
        scripts="scripts",
        members="workspaces workspaces/packages",
    ),
    "deno.json": Manifest(json.loads, _dump_json, settings="test lint fmt", scripts="tasks"),
    "composer.json": Manifest(json.loads, _dump_json, settings="", scripts="scripts"),
    "pyproject.toml": Manifest(
        tomllib.loads,
        _dump_toml,
        settings="tool/pytest tool/coverage tool/tox tool/ruff tool/mypy tool/*pyright tool/ty "
        "tool/black tool/isort tool/pylint tool/flake8 tool/importlinter "
        "project/entry-points/pytest11 tool/poetry/plugins/pytest11",
        scripts="tool/poe/tasks tool/pdm/scripts tool/rye/scripts tool/taskipy/tasks "
        "tool/pixi/tasks tool/hatch/envs/*/scripts",
        dependencies="tool/tox/*/deps tool/tox/env/*/deps tool/pytest/*/markers",
    ),
    "setup.cfg": Manifest(
        _load_ini,
        _dump_ini,
        settings="tool:pytest coverage:* tox:* testenv* flake8 mypy* isort pycodestyle nosetests "
        "aliases options.entry_points/pytest11",
    ),
    "tox.ini": Manifest(_load_ini, _dump_ini, settings="*", dependencies="*/deps */extras"),
    "Cargo.toml": Manifest(
        tomllib.loads,
        _dump_toml,
        settings="test package/autotests lib/test lib/doctest lib/harness bin/*/test "
        "bin/*/harness profile/test lints workspace/lints workspace/default-members "
        "workspace/exclude",
        members="workspace/members features/default",
    ),
}


def with_old_judge(kind: Manifest, old: str, new: str, named: Collection[str]) -> str:
    """Return `new` with the scripts and settings of `old`. `named` has the words of a check.

    A missing file is an empty text. If either cannot be parsed, all of `old` comes back.
    """
    try:
        before = kind.load(old) if old.strip() else {}
        after = kind.load(new) if new.strip() else {}
    except (ValueError, RecursionError, configparser.Error):
        return old
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return old

    def first(value: Any, other: Any) -> Any:
        return value

    def old_scripts(old_value: Any, new_value: Any) -> Any:
        scripts = _children(new_value)
        new_names = scripts.keys() - _children(old_value)
        added = (str(scripts[name]) for name in new_names if name in named)
        needed = {*named, *" ".join(added).split()}
        wanted = {name: script for name, script in scripts.items() if name in needed}
        return wanted | _children(old_value) if wanted else old_value

    def all_members(old_value: Any, new_value: Any) -> Any:
        if not isinstance(old_value, list) or isinstance(new_value, dict):
            return new_value
        members = new_value if isinstance(new_value, list) else []
        return members + [member for member in old_value if member not in members]

    restored = copy.deepcopy(after)
    for keys, choose in (
        (kind.settings, first),
        (kind.scripts, old_scripts),
        (kind.members, all_members),
    ):
        for key in keys.split():
            _restore(before, restored, key.split("/"), choose)
    for key in kind.dependencies.split():
        _restore(after, restored, key.split("/"), first)
    if restored == after:
        return new
    return old if restored == before and old else kind.dump(restored, new)


def _restore(old: Any, new: Any, key: list[str], choose: Callable[[Any, Any], Any]) -> None:
    """Set each value of `new` that `key` matches to the one that `choose` returns."""
    pattern, *rest = key
    before, after = _children(old), _children(new)
    for name in _matching(before | after, pattern):
        if rest and name in after:
            _restore(before.get(name), after[name], rest, choose)
        elif rest and isinstance(before[name], dict):
            table: Table = {}
            _restore(before[name], table, rest, choose)
            if table:
                after[name] = table
        elif not rest:
            after[name] = copy.deepcopy(choose(before.get(name), after.get(name)))
            if after[name] is None:
                del after[name]


def _matching(table: Table, pattern: str) -> Iterator[str]:
    return (name for name in table if fnmatchcase(name, pattern))


def _children(value: Any) -> Table:
    """Return a table itself, or a list's tables by their names, as with Cargo's `[[bin]]`."""
    if isinstance(value, list):
        return {str(item.get("name")): item for item in value if isinstance(item, dict)}
    return value if isinstance(value, dict) else {}
