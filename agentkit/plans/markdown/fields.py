"""Split text such as `— files: a, b; check: make` into a task's fields."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.core.errors import UsageError
from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.plan.task import Task
from agentkit.plans.markdown.keys import (
    KEY_PATTERN,
    Key,
    find_keys,
    key_name,
    trim_value,
    value_end,
)
from agentkit.plans.markdown.tests_field import is_wrapped_sentence
from agentkit.plans.markdown.value_fit import Fit, rate_value
from agentkit.plans.source import Source

_DASH = r"(?:[—–]|(?<!\S)--?(?=\s))"
_KEY = rf"\s*\*{{0,2}}(?P<key>{KEY_PATTERN})(?:\*\*)? ?:(?:\*\*(?=\s))?"
_ANY_KEY = r"\s*(?P<key>[a-z][\w-]{1,30}) ?:(?!\S)"
CODE_SPAN = r"`[^`]*`"

_FIELDS_START = lazy_regex(rf"{CODE_SPAN}|{_DASH}{_KEY}", re.I)
_NEXT_FIELD = lazy_regex(rf"(?:^|;|{_DASH}){_KEY}", re.I)
_NEXT_AFTER_COMMAND = lazy_regex(
    rf"""\\.|"(?:\\.|[^"\\])*"|'[^']*'|{CODE_SPAN}|(?:;|{_DASH}){_KEY}""", re.I
)
ANY_KEY_OR_CODE = lazy_regex(rf"{CODE_SPAN}|(?:;|{_DASH}){_ANY_KEY}", re.I)


class Field(NamedTuple):
    key: str
    value: str


def has_fields(line: str) -> bool:
    """Whether a line has fields in the usual form: after a dash."""
    return ":" in line and _first_key(_FIELDS_START, line) is not None


def split_lead(lead: list[str]) -> tuple[list[str], str]:
    """Split a task's first paragraph into its text and the fields that follow a dash."""
    for index, line in enumerate(lead):
        start = _fields_start(line)
        if start is None or is_wrapped_sentence(line[start:], lead[index + 1 :]):
            continue
        text = lead[:index]
        if index == 0 or line[:start].strip():  # the title stays, even if it is empty
            text.append(line[:start].rstrip())
        fields, rest = _join_wrapped(_without_comment(line[start:]), lead[index + 1 :])
        return text + rest, fields
    return lead, ""


def fields_after_dash(source: Source, task: Task, fields: str) -> Iterator[Field]:
    """Yield the fields in the text that `split_lead` split off."""
    match = _first_key(_NEXT_FIELD, fields)
    while match:
        key, start = key_name(match["key"]), match.end()
        is_bold = match[0].count("**") == 1  # **check: make**
        next_key = _NEXT_AFTER_COMMAND if key == "check" else _NEXT_FIELD
        match = _first_key(next_key, fields, start)
        end = match.start() if match else len(fields)
        value = fields[start:end].strip()
        if not value.endswith("\\;"):
            value = value.rstrip("; ")
        if is_bold:
            value = value.removesuffix("**")
        yield from split_value(source, task, Field(key, value))


def split_value(source: Source, task: Task, field: Field) -> Iterator[Field]:
    """Yield the field, and any others that its value runs into, as in `files: a | check: make`."""
    text = field.value
    keys = find_keys(text)
    if not keys:
        yield field
        return
    limits = [key.start for key in keys[1:]] + [len(text)]
    current = field.key
    previous = None
    for key, limit in zip(keys, limits, strict=True):
        if current == "check" and _is_part_of_command(text, key):
            continue
        value = trim_value(text[key.value_start : value_end(text, key, limit)])
        if not _starts_field(source, task, current, key, value):
            continue
        if previous:
            yield _field_at(source, task, text, previous, key.start)
        else:
            yield Field(field.key, trim_value(text[: key.start]))
        current, previous = key.name, key
    if previous:
        yield _field_at(source, task, text, previous, len(text))
    else:
        yield field


def unclear_field_error(source: Source, task: Task, key: Key) -> UsageError:
    """Return the error for a key that could be either a field or a part of the text around it."""
    value = {"check": "`COMMAND`", "tests": "change"}.get(key.name, "VALUE")
    return source.error(
        "invalid-field",
        line_of_key(source, task, key),
        f"cannot tell whether {key.written}: is a field of task {task.id} or plain text",
        f'if it is a field, end the task\'s first line with "— {key.name}: {value}" '
        "(separate fields with ;). If it is text, reword it or put it in double quotes",
    )


def _is_part_of_command(text: str, key: Key) -> bool:
    """Whether a key inside a check is plainly shell: `npm run check:types`, `timeout=5 make`."""
    has_space_after = text[key.value_start : key.value_start + 1].isspace()
    if not has_space_after and not key.separator:
        return True
    return key.name != "check" and text[key.value_start - 1] == "="


def _starts_field(source: Source, task: Task, current: str, key: Key, value: str) -> bool:
    """Whether a key in the value of the field `current` starts another field."""
    fit = rate_value(key.name, value)
    if key.written.lower() == "checks":
        fit = min(fit, Fit.MAYBE)
    has_usual_separator = key.separator in (";", "—", "–") and key.name != "check"
    if current == "check" and not has_usual_separator:
        if fit is Fit.NO:
            return False
        if fit is Fit.YES and key.separator:
            return True
        raise unclear_field_error(source, task, key)
    if fit is Fit.NO and (key.is_bracketed or current in ("acceptance", "external-contract")):
        return has_usual_separator
    if key.name == "check" and (fit is Fit.NO or key.written.lower() == "checks"):
        raise unclear_field_error(source, task, key)
    return True


def _field_at(source: Source, task: Task, text: str, key: Key, limit: int) -> Field:
    """Return the field that `key` starts.

    Raises if words after its closing bracket would be lost, as `b` in `files: a (check: make), b`.
    """
    end = value_end(text, key, limit)
    if re.search(r"[^\W_]", text[end:limit]):
        raise unclear_field_error(source, task, key)
    return Field(key.name, trim_value(text[key.value_start : end]))


def line_of_key(source: Source, task: Task, key: Key) -> int | None:
    """Return the first line of the task that has this key, for a message."""
    first = task.line or 1
    for number, line in enumerate(source.lines[first - 1 : first + 200], first):
        for other in find_keys(line):
            if (other.written, other.separator) == (key.written, key.separator):
                return number
    return task.line


def _first_key(pattern: re.Pattern[str], text: str, start: int = 0) -> re.Match[str] | None:
    """Return the first match with a key. The patterns also match quoted text, only to skip it."""
    return next((match for match in pattern.finditer(text, start) if match["key"]), None)


def _fields_start(line: str) -> int | None:
    """Return the column where a line's fields start, or None if it has none."""
    known = _first_key(_FIELDS_START, line)
    end = known.start() if known else len(line)
    other = _first_key(ANY_KEY_OR_CODE, line[:end])
    if other and not other[0].startswith(";"):  # `— note: a; check: b` still has its check
        known = _first_key(_NEXT_FIELD, line, other.end())
    return known.start() if known else None


def _without_comment(fields: str) -> str:
    """Return the fields without an HTML comment at their end."""
    fields = fields.rstrip()
    if not fields.endswith("-->"):
        return fields
    before_comment = fields.rpartition("<!--")[0].rstrip()
    return before_comment or fields


def _join_wrapped(fields: str, lines: list[str]) -> tuple[str, list[str]]:
    """Add the lines that continue `fields` to it. Return the result and the remaining lines."""
    for index, line in enumerate(lines):
        is_prose = is_wrapped_sentence(line, lines[index + 1 :])
        if is_prose or not _is_continuation(fields, line.strip()):
            return fields, lines[index:]
        more = _without_comment(line.strip())
        separator = "; " if re.match(_KEY, more, re.I) else " "
        fields += separator + more
    return fields, []


def _is_continuation(fields: str, line: str) -> bool:
    return fields.endswith((",", ":", "&&", "|")) or bool(_NEXT_FIELD.match(line))
