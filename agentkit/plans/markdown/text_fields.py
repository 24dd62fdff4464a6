"""Find the fields that are written into a task's text, as in `Add the parser (check: pytest)`.

Each key is read as a field, left as prose, or refused where it could be either. The text itself is
never changed, because a task without an id is recognised by its text.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Literal

from agentkit.core.plan.task import Task
from agentkit.plans.markdown.fields import Field, line_of_key, split_value, unclear_field_error
from agentkit.plans.markdown.keys import Key, find_keys, trim_value, value_end
from agentkit.plans.markdown.tests_field import is_tests_field
from agentkit.plans.markdown.value_fit import Fit, is_command, mentions_command, rate_value
from agentkit.plans.source import Source

Origin = Literal["native", "unknown", "tool"]
"""Whom a plan was written for: agentkit, an unknown reader, or the tool whose folder it is in."""

_LINE_START = re.compile(r"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+(?:\[.\]\s+)?)?")
_LAST_WORD = re.compile(r"(?<![\w./])[A-Za-z][\w'-]*(?=[*_]*\s*$)")
_RUN_INSTRUCTION = re.compile(
    r"(?:^|[^\w ]|\band |\bthen )\s*(?:run|rerun|execute|perform)(?: [\w-]+){0,3} $", re.I
)
"""In "Run the Biome check: `pnpm check`", the command is an instruction to the worker."""
_DASHES = ("—", "–", "--")
_UNFINISHED_ENDINGS = ("&&", "|", "\\", ",")
_DETERMINERS = "a an the this that these those its their each every any all no one new following"
_COMPOUND_WORDS = {
    "check": "to please per double health liveness readiness",
    "files": "old empty test config source data log static temp stale create update delete remove",
    "timeout": "default request connection idle session read write lock cache http api set add",
    "attempts": "max maximum retry login reconnect reconnection",
    "model": "default data domain user language fallback add create",
    "provider": "default auth oauth identity payment cloud llm add",
    "account": "default user admin test service bank add create",
    "owner": "default code file repo repository",
    "effort": "best total",
    "race": "data fix",
}
"""Words that make a key part of a longer name, such as "health check"."""
_TASK_KEYS = ("check", "files", "depends-on", "tests")
"""The keys that can only be about the task. The others may describe the user's product instead."""


class _Verdict(Enum):
    FIELD = "field"
    PROSE = "prose"
    PROSE_WITH_WARNING = "prose with a warning"
    UNCLEAR = "unclear"


def fields_in_text(
    source: Source, task: Task, lines: list[str], indexes: Iterable[int], origin: Origin
) -> Iterator[Field]:
    """Yield the fields in those of the task's `lines` whose index is in `indexes`."""
    for index in indexes:
        if any(mark in lines[index] for mark in ":：="):
            yield from _LineReader(source, task, lines, index, origin).fields()


def _ends_in_word(text: str) -> bool:
    """Whether a key after this text could continue a phrase, which it cannot after a path."""
    word = _LAST_WORD.search(text)
    return word is not None and len(word[0]) > 1


class _LineReader:
    """Judges each key in one line of a task's text. `later` holds the keys that follow a key."""

    def __init__(
        self, source: Source, task: Task, lines: list[str], index: int, origin: Origin
    ) -> None:
        self._source = source
        self._task = task
        self._lines = lines
        self._index = index
        self._origin = origin
        self._text = re.sub(r"<!--(?:(?!<!--).)*-->\s*$", "", lines[index].replace("\xa0", " "))
        start = _LINE_START.match(self._text)
        self._indent = start.end() if start else 0
        """The column after the line's bullet and box."""

    def fields(self) -> Iterator[Field]:
        keys = find_keys(self._text)
        read_until = 0
        for index, key in enumerate(keys):
            if key.value_start <= read_until:
                continue
            later = keys[index + 1 : index + 3]
            verdict = self._judge(key, later)
            if verdict is _Verdict.FIELD:
                read_until = value_end(self._text, key, len(self._text))
                value = trim_value(self._text[key.value_start : read_until])
                yield from self._read_fields(key, value)
            elif verdict is _Verdict.UNCLEAR:
                self._handle_unclear(key, later)
            elif verdict is _Verdict.PROSE_WITH_WARNING:
                self._warn_read_as_text(key)

    def _read_fields(self, key: Key, value: str) -> list[Field]:
        """Return the field that a key starts and those after it, and warn of each setting."""
        fields = list(split_value(self._source, self._task, Field(key.name, value)))
        if key.separator in _DASHES:
            return fields
        settings = [field for field in fields if field.key not in _TASK_KEYS]
        if settings == fields and any(rate_value(*field) is Fit.UNLIKELY for field in fields):
            self._warn_read_as_text(key)  # (model: gpt-4o, provider: openai)
            return []
        for name, setting in settings:
            self._warn(
                key,
                f"{name}: {setting} is read as a setting of task {self._task.id}; if you meant "
                "that, write it after a dash; if it is plain text, put it in double quotes",
            )
        return fields

    def _handle_unclear(self, key: Key, later: list[Key]) -> None:
        """Raise for an unclear key. In a tool's plan it is mostly about the product: only warn."""
        has_command = key.name == "check" and is_command(self._value(key, later)[0])
        if self._origin != "tool" or key.written == "check" or has_command:
            raise unclear_field_error(self._source, self._task, key)
        self._warn_read_as_text(key)

    def _warn_read_as_text(self, key: Key) -> None:
        hint = unclear_field_error(self._source, self._task, key).hint
        self._warn(key, f"{key.written}: is read as text; {hint}")

    def _warn(self, key: Key, message: str) -> None:
        if not self._task.done:
            self._source.warn(line_of_key(self._source, self._task, key), message)

    def _judge(self, key: Key, later: list[Key]) -> _Verdict:
        if key.name == "tests":
            is_field = self._is_set_apart(key) and is_tests_field(self._lines, self._index, key)
            return _Verdict.FIELD if is_field else _Verdict.PROSE
        if self._is_left_to_prose(key):
            return _Verdict.PROSE
        value, is_closed = self._value(key, later)
        is_label = key.written[0].isupper()
        if not value:
            return self._judge_empty(key)
        fit = rate_value(key.name, value, is_label=is_label)
        follows_dash = key.separator in _DASHES and not is_label
        if fit is Fit.NO:
            is_tier = follows_dash and key.name == "tier"  # `tier` takes any value
            return _Verdict.FIELD if is_tier else _Verdict.PROSE
        if not self._is_set_apart(key):
            return self._judge_after_word(key, value, fit)
        if self._has_no_space_after_colon(key):  # check:types
            return _Verdict.UNCLEAR if fit is Fit.YES else _Verdict.PROSE

        is_cut_off = value.endswith(_UNFINISHED_ENDINGS) or (key.is_bracketed and not is_closed)
        if (is_cut_off and fit is not Fit.UNLIKELY) or key.written.lower() == "checks":
            return _Verdict.UNCLEAR
        is_one_name = key.written == "files" and value.isidentifier()
        if fit is Fit.YES or follows_dash or is_one_name or self._is_followed_by_field(key, later):
            return _Verdict.FIELD
        return _Verdict.PROSE_WITH_WARNING if fit is Fit.UNLIKELY else _Verdict.UNCLEAR

    def _has_no_space_after_colon(self, key: Key) -> bool:
        return self._text[key.value_start - 1] == ":" and not self._text[key.value_start].isspace()

    def _is_left_to_prose(self, key: Key) -> bool:
        """Whether the key is another tool's wording, which `prose.py` and `citations.py` read."""
        if key.name == "depends-on":
            return "-" not in key.written and not self._task.numbered
        if key.name == "check" or key.written[0].islower() or self._index == 0:
            return False
        is_under_heading = self._source.lines[(self._task.line or 1) - 1].startswith(("#", "**"))
        return self._origin == "tool" or is_under_heading

    def _value(self, key: Key, later: list[Key]) -> tuple[str, bool]:
        """Return the words up to the next key, and whether anything on the line ends them."""
        limit = later[0].start if later else len(self._text)
        end = value_end(self._text, key, limit)
        return trim_value(self._text[key.value_start : end]), end < len(self._text)

    def _is_set_apart(self, key: Key) -> bool:
        """Whether punctuation or a new line comes between the key and the words before it."""
        if key.start > self._indent:
            return bool(key.separator)
        if self._index == 0:
            return key.is_bracketed
        is_bullet = bool(self._text[: self._indent].strip())
        return is_bullet or not self._forms_compound(self._lines[self._index - 1], key)

    def _forms_compound(self, before: str, key: Key) -> bool:
        """Whether the last word of `before` and the key form a phrase, such as "health check"."""
        if re.search(r": a ?$", before[-4:]):  # in `files: a check: make`, "a" is a value
            return False
        word = _LAST_WORD.search(before[-40:])
        names = f"{_DETERMINERS} {_COMPOUND_WORDS.get(key.name, '')}".split()
        return word is not None and word[0].lower() in names

    def _judge_after_word(self, key: Key, value: str, fit: Fit) -> _Verdict:
        """Judge a key with only a space before it. It is prose unless its value says otherwise."""
        before = self._text[max(0, key.start - 60) : key.start]
        if "-" in key.name and fit is Fit.YES and not key.closer:
            return _Verdict.FIELD
        if "`" in key.closer:
            return _Verdict.PROSE
        if key.name == "check":
            return self._judge_check_after_word(key, before, value)
        if self._forms_compound(before, key) or self._index > 0 or key.start <= self._indent:
            return _Verdict.PROSE  # also a title such as "Model: users", or a wrapped sentence
        if not _ends_in_word(before):
            return _Verdict.UNCLEAR
        if fit is not Fit.YES or key.name == "owner":
            return _Verdict.PROSE
        if key.name == "files":  # Delete unused files: a.py, b.py
            return _Verdict.PROSE_WITH_WARNING if self._origin == "native" else _Verdict.PROSE
        return _Verdict.UNCLEAR

    def _judge_check_after_word(self, key: Key, before: str, value: str) -> _Verdict:
        """Judge a `check:` with only a space before it, as in `Add a disk check: …`.

        If a command follows, the user always hears of it, through an error or a warning.
        """
        starts_line = key.start <= self._indent
        is_in_phrase = (
            self._forms_compound(before, key)
            or (starts_line and self._index > 0)
            or bool(_RUN_INSTRUCTION.search(before))
            # how tools write "Add a link check: `lychee docs/`"
            or (self._origin == "tool" and value.startswith("`") and _ends_in_word(before))
        )
        could_be_a_word = starts_line or _ends_in_word(before)
        if not is_in_phrase and (is_command(value) or not could_be_a_word):
            return _Verdict.UNCLEAR
        is_one_word = not is_in_phrase and " " not in value
        if is_command(value) or mentions_command(value) or is_one_word:
            return _Verdict.PROSE_WITH_WARNING
        return _Verdict.PROSE

    def _judge_empty(self, key: Key) -> _Verdict:
        """Judge a key at the end of a line. It is unclear if a value follows on the next line."""
        below = self._lines[self._index + 1 : self._index + 4]
        texts = (_LINE_START.sub("", line, count=1).strip() for line in below)
        value = next((text for text in texts if text and not text.startswith(("```", "~~~"))), "")
        if key.name == "check":
            is_shell_fence = any(re.match(r"\s*(?:```|~~~)(?:ba|z)?sh", line) for line in below[:2])
            has_value = is_shell_fence or is_command(value)
        else:
            fits = rate_value(key.name, value, is_label=True) is Fit.YES
            has_value = fits and key.written[0].islower()
        if has_value and self._is_set_apart(key):
            return _Verdict.UNCLEAR
        return _Verdict.PROSE

    def _is_followed_by_field(self, key: Key, later: list[Key]) -> bool:
        """Whether a clear field follows, which confirms this one: `(files: src; check: make)`."""
        if not later or key.name == "check":
            return False
        next_key, *others = later
        is_adjacent = value_end(self._text, key, next_key.start) == next_key.start
        next_value, _ = self._value(next_key, others)
        return is_adjacent and rate_value(next_key.name, next_value) is Fit.YES
