"""Validate the value of each field, and set it on the task."""

import posixpath
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.plan.task import Task
from agentkit.core.race.lineup import parse_lineup
from agentkit.core.units import parse_duration
from agentkit.plans.ids import ID
from agentkit.plans.markdown.fields import ANY_KEY_OR_CODE, CODE_SPAN, Field
from agentkit.plans.markdown.keys import KEYS, QUOTED
from agentkit.plans.markdown.tests_field import near_miss
from agentkit.plans.markdown.value_fit import Fit, is_sentence, rate_value
from agentkit.plans.source import Source

_PLAIN_KEYS = ("provider", "account", "model", "effort", "owner")
"""The keys whose value is stored as it is written, in the task's attribute of that name."""
_EMPTY_VALUES = ("none", "n/a", "-", "—", "–")
_LIST_ENTRY = lazy_regex(r"(?:\{[^{}]*\}|\([^()]*\)|[^,;])+")
_ID = lazy_regex(rf"{ID}|\d+", re.I)
_DEPENDENCY_WORDS = ("depends", "deps", "after", "needs", "requires", "dependencies")
"""In a task's text, `prose` reads the ids after these as dependencies. Among fields it does not."""


class _Misspelling(NamedTuple):
    written: str
    intended: str
    value: str


def apply_field(source: Source, task: Task, field: Field) -> Task:
    """Return the task with the field set. Raises `UsageError` for an invalid value."""
    key, value = field
    if key == "check":
        _refuse_misspelt_keys(source, task, re.sub(QUOTED, "", value))
        if value and not task.done and is_sentence(value):
            advice = "if it is a description, put it in parentheses instead of after a dash"
            source.warn(task.line, f"check: {value!r} is run as a shell command; {advice}")
    else:
        value = _without_unknown_keys(source, task, value)
    if value:
        return _set_value(source, task, key, value)
    if key == "check":
        hint = "write the command on the same line, as in `— check: make test`"
        raise source.error("invalid-field", task.line, "check: has no command", hint)
    source.warn(task.line, f"{key}: has no value")
    return task


@lru_cache(maxsize=256)
def _intended_key(word: str) -> str | None:
    """Return the key that `word` is probably a misspelling or a synonym of."""
    word = word.lower()
    if word in _DEPENDENCY_WORDS:
        return "depends-on"
    return next(iter(get_close_matches(word, KEYS, n=1, cutoff=0.75)), None)


def _misspelt_keys(text: str) -> Iterator[_Misspelling]:
    for match in ANY_KEY_OR_CODE.finditer(text):
        word = match["key"]
        if not word or word.lower() in KEYS:
            continue
        if intended := _intended_key(word):
            yield _Misspelling(word, intended, text[match.end() :].partition(";")[0].strip())


def _misspelling_error(source: Source, task: Task, key: _Misspelling) -> UsageError:
    hint = f"did you mean {key.intended}? If it is ordinary text, put it in backticks"
    return source.error("invalid-field", task.line, f"{key.written}: is not a known field", hint)


def _refuse_misspelt_keys(source: Source, task: Task, fields: str) -> None:
    """Refuse a misspelt key among fields. The task would run without its check or its order."""
    for key in _misspelt_keys(fields):
        raise _misspelling_error(source, task, key)


def examine_misspelt_keys_in_title(source: Source, task: Task, fields: str) -> None:
    """Refuse a misspelt key whose value fits, or that `fields` continue. Warn of the others."""
    for key in _misspelt_keys(task.title):
        is_field = fields.startswith(";") or rate_value(key.intended, key.value) is Fit.YES
        if is_field and key.written.lower() not in _DEPENDENCY_WORDS:
            raise _misspelling_error(source, task, key)
        source.warn(task.line, f"{key.written}: is not a known field; did you mean {key.intended}?")


def warn_of_misspelt_tests_field(source: Source, task: Task, text: str) -> None:
    """Warn if an open task seems to be meant to say `tests: change`, but does not."""
    if task.done or task.changes_tests:
        return
    if written := near_miss(text):
        source.warn(
            task.line,
            f"{written} is not read as a field; to let task {task.id} change what the tests "
            'expect, end its first line with "— tests: change" (separate fields with ;)',
        )


def _without_unknown_keys(source: Source, task: Task, value: str) -> str:
    """Return a value up to its first unknown key, without backticks. Warn of each such key."""
    _refuse_misspelt_keys(source, task, value)
    unknown = [match for match in ANY_KEY_OR_CODE.finditer(value) if match["key"]]
    for match in unknown:
        if match["key"].lower() == "tests":
            source.warn(task.line, f"{match['key']}: is ignored, because its value is not `change`")
        elif match["key"].lower() == "race":
            source.warn(task.line, "race: is ignored; give a number, or providers with commas")
        else:
            source.warn(task.line, f"{match['key']}: is not a known field, and is ignored")
    if unknown:
        value = value[: unknown[0].start()]
    return value.replace("`", "").strip()


def _set_value(source: Source, task: Task, key: str, value: str) -> Task:
    match key:
        case "files":
            files = [_parse_path(source, task, entry) for entry in _split_list(value)]
            return replace(task, files=tuple(dict.fromkeys([*task.files, *files])))
        case "depends-on":
            names = _parse_dependencies(source, task, value)
            own_order = task.own_order or bool(names) or value.lower() in _EMPTY_VALUES
            return replace(task, depends_on=(*task.depends_on, *names), own_order=own_order)
        case "check":
            if re.fullmatch(CODE_SPAN, value):
                value = value[1:-1].strip()
            return replace(task, checks=(*task.checks, value))
        case "acceptance":
            return replace(task, acceptance=(*task.acceptance, *_split_list(value)))
        case "attempts" | "budget":
            return replace(task, attempts=_parse_attempts(source, task, key, value))
        case "tests":
            return replace(task, changes_tests=True)
        case "race":
            where = f"{source.location(task.line)}: race"
            return replace(task, race=parse_lineup([value], where))
        case "timeout":
            return replace(task, timeout=_parse_timeout(source, task, value))
        case _ if key in _PLAIN_KEYS:
            return replace(task, **{key: value})
        case _:  # `tier` and `external-contract` are accepted, and have no effect
            return task


def _split_list(value: str) -> list[str]:
    entries = (entry.strip() for entry in _LIST_ENTRY.findall(value))
    return [entry for entry in entries if entry and entry.lower() not in _EMPTY_VALUES]


def _parse_path(source: Source, task: Task, entry: str) -> str:
    """Return one entry of `files` as a normalised path. A folder keeps its final slash."""
    written = re.sub(r" \([^()]*\)$", "", entry).strip("\"'“”‘’ ")  # src/a.py (new)
    written = re.sub(r"\\(?=[_\[\]])", "", written).replace("\\", "/")
    path = posixpath.normpath(written)
    if re.match(r"/|~/|[A-Za-z]:/|\.\.(?:/|$)", path):
        raise source.error(
            "invalid-path",
            task.line,
            f"{task.id} names {entry}, which is not inside the repository",
            "use a path relative to the repository root, such as src/parse.py",
        )
    path_like_words = [word for word in path.split() if "/" in word or "." in word]
    if len(path_like_words) > 1:
        source.warn(task.line, f"{entry!r} is read as one path; put commas between paths")
    return path + "/" if written.endswith("/") else path


def _parse_dependencies(source: Source, task: Task, value: str) -> list[str]:
    names = []
    for entry in _split_list(value):
        words = [word.strip("*#[].") for word in entry.split() if word not in ("and", "&")]
        if all(map(_ID.fullmatch, words)):
            names += words
        elif "/" in entry and not _ID.fullmatch(entry.partition("/")[0]):
            source.warn(
                task.line,
                f"depends-on: {entry} is a path, not a task id, so it does not affect the order",
            )
        else:
            names.append(entry)
    return names


def _parse_attempts(source: Source, task: Task, key: str, value: str) -> int:
    if count := re.fullmatch(r"(?:attempts ?= ?)?([1-9][0-9]{0,2})", value):
        return int(count[1])
    example = "budget: attempts=3" if key == "budget" else "attempts: 3"
    message = f"{key}: {value!r} is not a number of attempts from 1 to 999"
    raise source.error("invalid-field", task.line, message, f"write it as {example}")


def _parse_timeout(source: Source, task: Task, value: str) -> float:
    where = f"{source.location(task.line)}: timeout"
    if limit := parse_duration(value, where):
        return limit
    raise UsageError(
        "invalid-duration",
        f"{where}: {value!r} must be longer than zero",
        "use a duration such as 20m",
    )
