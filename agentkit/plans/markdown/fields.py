"""A task's fields, such as `files: a, b; check: make`: where each ends, and what it sets."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Task
from agentkit.core.units import seconds
from agentkit.plans.ids import ID
from agentkit.plans.markdown.keys import (
    KEY_PATTERN,
    KEYS,
    Key,
    find_keys,
    key_name,
    trimmed,
    value_end,
)
from agentkit.plans.markdown.values import Fit, fit, is_sentence
from agentkit.plans.source import Source

_WORDS = ("provider", "account", "model", "effort", "owner")
_NOTHING = ("none", "n/a", "-", "—", "–")

_DASH = r"(?:[—–]|(?<!\S)--?(?=\s))"
_KEY = rf"\s*\*{{0,2}}(?P<key>{KEY_PATTERN})(?:\*\*)? ?:(?:\*\*(?=\s))?"
_ANY_KEY = r"\s*(?P<key>[a-z][\w-]{1,30}) ?:(?!\S)"
_CODE = r"`[^`]*`"

_FIELDS_START = re.compile(rf"{_CODE}|{_DASH}{_KEY}", re.I)
_NEXT_FIELD = re.compile(rf"(?:^|;|{_DASH}){_KEY}", re.I)
_NEXT_AFTER_COMMAND = re.compile(
    rf"""\\.|"(?:\\.|[^"\\])*"|'[^']*'|{_CODE}|(?:;|{_DASH}){_KEY}""", re.I
)
_OTHER_KEY = re.compile(rf"{_CODE}|(?:;|{_DASH}){_ANY_KEY}", re.I)
_LIST_ENTRY = re.compile(r"(?:\{[^{}]*\}|\([^()]*\)|[^,;])+")
_ID = re.compile(rf"{ID}|\d+", re.I)


class Field(NamedTuple):
    key: str
    value: str


def has_fields(line: str) -> bool:
    """Whether a line has fields in the usual form: after a dash."""
    return ":" in line and _first_key(_FIELDS_START, line) is not None


def split_lead(lead: list[str]) -> tuple[list[str], str]:
    """Split a task's first paragraph into its text and the fields that follow a dash."""
    for index, line in enumerate(lead):
        if (start := _fields_start(line)) is not None:
            fields, rest = _without_comment(line[start:]), lead[index + 1 :]
            wrapped = 0
            while wrapped < len(rest) and _continues(fields, rest[wrapped].strip()):
                more = _without_comment(rest[wrapped].strip())
                fields += ("; " if re.match(_KEY, more, re.I) else " ") + more
                wrapped += 1
            before = [line[:start].rstrip()] if line[:start].strip() or not index else []
            return [*lead[:index], *before, *rest[wrapped:]], fields
    return lead, ""


def fields_after_dash(source: Source, task: Task, fields: str) -> Iterator[Field]:
    """Read the second result of `split_lead`."""
    match = _first_key(_NEXT_FIELD, fields)
    while match:
        key, start = key_name(match["key"]), match.end()
        is_bold = match[0].count("**") == 1  # **check: make**
        match = _first_key(_NEXT_AFTER_COMMAND if key == "check" else _NEXT_FIELD, fields, start)
        value = fields[start : match.start() if match else None].strip()
        if not value.endswith("\\;"):
            value = value.rstrip("; ")
        if is_bold:
            value = value.removesuffix("**")
        yield from split_value(source, task, Field(key, value))


def split_value(source: Source, task: Task, field: Field) -> Iterator[Field]:
    """The field, and any others that its value runs into, as in `files: a | check: make`."""
    text = field.value
    keys = find_keys(text)
    last = None
    for index, key in enumerate(keys):
        limit = keys[index + 1].start if index + 1 < len(keys) else len(text)
        value = trimmed(text[key.value_start : value_end(text, key, limit)])
        is_spaced = text[key.value_start : key.value_start + 1].isspace()
        inside = last.name if last else field.key
        if inside == "check" and not (is_spaced or key.separator):
            continue  # npm run check:types
        if inside == "check" and key.name != "check" and text[key.value_start - 1] == "=":
            continue  # cd web; timeout=5 make
        if _starts_field(source, task, inside, key, value):
            if last:
                yield _field_at(source, task, text, last, key.start)
            else:
                yield Field(field.key, trimmed(text[: key.start]))
            last = key
    yield _field_at(source, task, text, last, len(text)) if last else field


def unclear_field(source: Source, task: Task, key: Key) -> UsageError:
    """The error for a key that could be a field or a part of the text around it."""
    value = "`COMMAND`" if key.name == "check" else "VALUE"
    return source.error(
        "invalid-field",
        line_of(source, task, key),
        f"cannot tell whether {key.written}: is a field of task {task.id} or plain text",
        f'for a field, end the task\'s first line with "— {key.name}: {value}", with ; between '
        "fields; for text, reword it or put it in double quotes",
    )


def with_field(source: Source, task: Task, field: Field) -> Task:
    key, value = field
    if key == "check":
        warn_of_near_keys(source, task, value)
        if value and not task.done and is_sentence(value):
            advice = "if it is a description, put it in brackets instead of after a dash"
            source.warn(task.line, f"check: {value!r} is run as a shell command; {advice}")
    else:
        value = _without_unknown_keys(source, task, value)
    if value:
        return _with_value(source, task, key, value)
    if key == "check":
        hint = "write the command on the same line, as in `— check: make test`"
        raise source.error("invalid-field", task.line, "check: has no command", hint)
    source.warn(task.line, f"{key}: has no value")
    return task


def _starts_field(source: Source, task: Task, inside: str, key: Key, value: str) -> bool:
    """Whether a key in the value of the field `inside` starts another field."""
    quality = fit(key.name, value)
    if key.written.lower() == "checks":
        quality = min(quality, Fit.MAYBE)
    is_usual = key.separator in (";", "—", "–") and key.name != "check"
    if inside == "check" and not is_usual:
        if quality is Fit.NO:
            return False
        if quality is Fit.YES and key.separator:
            return True
        raise unclear_field(source, task, key)
    if quality is Fit.NO and (key.is_bracketed or inside in ("acceptance", "external-contract")):
        return is_usual
    if key.name == "check" and (quality is Fit.NO or key.written.lower() == "checks"):
        raise unclear_field(source, task, key)
    return True


def _field_at(source: Source, task: Task, text: str, key: Key, limit: int) -> Field:
    """Refuses words that would be lost after a bracket, as `b` in `files: a (check: make), b`."""
    end = value_end(text, key, limit)
    if re.search(r"[^\W_]", text[end:limit]):
        raise unclear_field(source, task, key)
    return Field(key.name, trimmed(text[key.value_start : end]))


def line_of(source: Source, task: Task, key: Key) -> int | None:
    """The first line of the task that has this key."""
    first = task.line or 1
    for number, line in enumerate(source.lines[first - 1 : first + 200], first):
        if any(other[:3] == key[:3] for other in find_keys(line)):
            return number
    return task.line


def _first_key(pattern: re.Pattern[str], text: str, start: int = 0) -> re.Match[str] | None:
    """The patterns also match quoted spans, with no key, in order to step over them."""
    return next((match for match in pattern.finditer(text, start) if match["key"]), None)


def _fields_start(line: str) -> int | None:
    known = _first_key(_FIELDS_START, line)
    end = known.start() if known else len(line)
    other = _first_key(_OTHER_KEY, line[:end])
    if other and not other[0].startswith(";"):  # `— fiels: a; check: b` still has its check
        known = _first_key(_NEXT_FIELD, line, other.end())
    return known.start() if known else None


def _without_comment(fields: str) -> str:
    fields = fields.rstrip()
    return fields.rpartition("<!--")[0].rstrip() or fields if fields.endswith("-->") else fields


def _continues(fields: str, line: str) -> bool:
    return fields.endswith((",", ":", "&&", "|")) or bool(_NEXT_FIELD.match(line))


@lru_cache(maxsize=256)
def _near_key(word: str) -> str | None:
    from difflib import get_close_matches

    word = word.lower()
    if word in ("deps", "after", "needs", "requires", "dependencies"):
        return "depends-on"
    return next(iter(get_close_matches(word, KEYS, n=1, cutoff=0.75)), None)


def warn_of_near_keys(source: Source, task: Task, text: str) -> None:
    for match in _OTHER_KEY.finditer(text):
        if (word := match["key"]) and word.lower() not in KEYS and (near := _near_key(word)):
            source.warn(task.line, f"{word}: is not a key; did you mean {near}?")


def _without_unknown_keys(source: Source, task: Task, value: str) -> str:
    unknown = [match for match in _OTHER_KEY.finditer(value) if match["key"]]
    for match in unknown:
        near = _near_key(match["key"])
        advice = f"did you mean {near}?" if near else "it is ignored"
        source.warn(task.line, f"{match['key']}: is not a key; {advice}")
    return (value[: unknown[0].start()] if unknown else value).replace("`", "").strip()


def _with_value(source: Source, task: Task, key: str, value: str) -> Task:
    match key:
        case "files":
            files = [_path(source, task, entry) for entry in _entries(value)]
            files = list(dict.fromkeys([*task.files, *files]))
            return replace(task, files=tuple(files))
        case "depends-on":
            names = _dependencies(source, task, value)
            own_order = task.own_order or bool(names) or value.lower() in _NOTHING
            return replace(task, depends_on=(*task.depends_on, *names), own_order=own_order)
        case "check":
            command = value[1:-1].strip() if re.fullmatch(_CODE, value) else value
            return replace(task, checks=(*task.checks, command))
        case "acceptance":
            return replace(task, acceptance=(*task.acceptance, *_entries(value)))
        case "attempts" | "budget":
            return replace(task, attempts=_attempts(source, task, key, value))
        case "timeout":
            return replace(task, timeout=_timeout(source, task, value))
        case _:
            return replace(task, **{key: value}) if key in _WORDS else task


def _entries(value: str) -> list[str]:
    entries = (entry.strip() for entry in _LIST_ENTRY.findall(value))
    return [entry for entry in entries if entry and entry.lower() not in _NOTHING]


def _path(source: Source, task: Task, entry: str) -> str:
    written = re.sub(r" \([^()]*\)$", "", entry).strip("\"'“”‘’ ")  # src/a.py (new)
    written = re.sub(r"\\(?=[_\[\]])", "", written).replace("\\", "/")
    path = posixpath.normpath(written)
    if re.match(r"/|~/|[A-Za-z]:/|\.\.(?:/|$)", path):
        raise source.error(
            "invalid-path",
            task.line,
            f"{task.id} names {entry}, which is not inside the repository",
            "write paths from the repository's root, such as src/parse.py",
        )
    if sum("/" in word or "." in word for word in path.split()) > 1:
        source.warn(task.line, f"{entry!r} is read as one path; put commas between paths")
    return path + "/" if written.endswith("/") else path


def _dependencies(source: Source, task: Task, value: str) -> list[str]:
    names = []
    for entry in _entries(value):
        words = [word.strip("*#[].") for word in entry.split() if word not in ("and", "&")]
        if all(map(_ID.fullmatch, words)):
            names += words
        elif "/" in entry and not _ID.fullmatch(entry.partition("/")[0]):
            source.warn(
                task.line, f"depends-on: {entry} is a path, not a task, so it sets no order"
            )
        else:
            names.append(entry)
    return names


def _attempts(source: Source, task: Task, key: str, value: str) -> int:
    if count := re.fullmatch(r"(?:attempts ?= ?)?([1-9][0-9]{0,2})", value):
        return int(count[1])
    example = "budget: attempts=3" if key == "budget" else "attempts: 3"
    message = f"{key}: {value!r} is not a number of attempts from 1 to 999"
    raise source.error("invalid-field", task.line, message, f"write it as {example}")


def _timeout(source: Source, task: Task, value: str) -> float:
    where = f"{source.where(task.line)}: timeout"
    if limit := seconds(value, where):
        return limit
    raise UsageError("invalid-duration", f"{where}: {value!r} is no time at all", "write it as 20m")
