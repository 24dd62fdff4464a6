"""Fields that are written into a task's text, as in `Add the parser (check: pytest)`.

Each key is read as a field, left as prose, or refused where it could be either. The text itself is
never changed, because a task without an id is recognised by its text.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Literal

from agentkit.core.plan.task import Task
from agentkit.plans.markdown.fields import Field, line_of, split_value, unclear_field
from agentkit.plans.markdown.keys import Key, find_keys, trimmed, value_end
from agentkit.plans.markdown.values import Fit, fit, is_command, mentions_command
from agentkit.plans.source import Source

Style = Literal["native", "guessed", "tool"]
"""Whose plan it is: agentkit's, of unknown origin, or in the folder of the tool that wrote it."""

_LINE_START = re.compile(r"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+(?:\[.\]\s+)?)?")
_LAST_WORD = re.compile(r"(?<![\w./])[A-Za-z][\w'-]*(?=[*_]*\s*$)")
_RUN_IT = re.compile(
    r"(?:^|[^\w ]|\band |\bthen )\s*(?:run|rerun|execute|perform)(?: [\w-]+){0,3} $", re.I
)
"""In "Run the Biome check: `pnpm check`", the command is an instruction to the worker."""
_DASHES = ("—", "–", "--")
_UNFINISHED = ("&&", "|", "\\", ",")
_DETERMINERS = "a an the this that these those its their each every any all no one new following"
_NAMES = {
    "check": "to please per double health liveness readiness",
    "files": "old empty test config source data log static temp stale create update delete remove",
    "timeout": "default request connection idle session read write lock cache http api set add",
    "attempts": "max maximum retry login reconnect reconnection",
    "model": "default data domain user language fallback add create",
    "provider": "default auth oauth identity payment cloud llm add",
    "account": "default user admin test service bank add create",
    "owner": "default code file repo repository",
    "effort": "best total",
}
"""Words that make a key part of a longer name, such as "health check"."""
_ABOUT_THE_TASK = ("check", "files", "depends-on")
"""The other keys are settings, and the same words may describe the product instead."""


class _Verdict(Enum):
    FIELD = "field"
    PROSE = "prose"
    PROSE_WITH_WARNING = "prose with a warning"
    UNCLEAR = "unclear"


def fields_in_text(
    source: Source, task: Task, lines: list[str], indexes: Iterable[int], style: Style
) -> Iterator[Field]:
    """Read those of the task's `lines` that `indexes` names."""
    for index in indexes:
        if any(mark in lines[index] for mark in ":：="):
            yield from _Line(source, task, lines, index, style).fields()


def _ends_in_word(text: str) -> bool:
    """Whether a key after this text could continue a phrase, as it cannot after a path."""
    word = _LAST_WORD.search(text)
    return word is not None and len(word[0]) > 1


class _Line:
    """One line of a task's text."""

    def __init__(
        self, source: Source, task: Task, lines: list[str], index: int, style: Style
    ) -> None:
        self._source = source
        self._task = task
        self._lines = lines
        self._index = index
        self._style = style
        self._text = re.sub(r"<!--(?:(?!<!--).)*-->\s*$", "", lines[index].replace("\xa0", " "))
        start = _LINE_START.match(self._text)
        self._indent = start.end() if start else 0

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
                value = trimmed(self._text[key.value_start : read_until])
                yield from self._read(key, value)
            elif verdict is _Verdict.UNCLEAR:
                self._refuse(key, later)
            elif verdict is _Verdict.PROSE_WITH_WARNING:
                self._warn_of_text(key)

    def _read(self, key: Key, value: str) -> list[Field]:
        """The field that a key starts and those that follow it, with a warning for each setting."""
        fields = list(split_value(self._source, self._task, Field(key.name, value)))
        if key.separator in _DASHES:
            return fields
        settings = [field for field in fields if field.key not in _ABOUT_THE_TASK]
        if settings == fields and any(fit(*field) is Fit.UNLIKELY for field in fields):
            self._warn_of_text(key)  # (model: gpt-4o, provider: openai)
            return []
        for name, setting in settings:
            self._warn(
                key,
                f"{name}: {setting} is read as a setting of task {self._task.id}; to keep it as "
                "text, put it in double quotes; to confirm it, write it after a dash",
            )
        return fields

    def _refuse(self, key: Key, later: list[Key]) -> None:
        """In a tool's plan, an unclear key is mostly about the product, and only gets a warning."""
        has_command = key.name == "check" and is_command(self._value(key, later)[0])
        if self._style != "tool" or key.written == "check" or has_command:
            raise unclear_field(self._source, self._task, key)
        self._warn_of_text(key)

    def _warn_of_text(self, key: Key) -> None:
        hint = unclear_field(self._source, self._task, key).hint
        self._warn(key, f"{key.written}: is read as text; {hint}")

    def _warn(self, key: Key, message: str) -> None:
        if not self._task.done:
            self._source.warn(line_of(self._source, self._task, key), message)

    def _judge(self, key: Key, later: list[Key]) -> _Verdict:
        if self._is_left_to_prose(key):
            return _Verdict.PROSE
        value, is_closed = self._value(key, later)
        is_label = key.written[0].isupper()
        if not value:
            return self._judge_empty(key)
        quality = fit(key.name, value, is_label=is_label)
        follows_dash = key.separator in _DASHES and not is_label
        if quality is Fit.NO:
            return _Verdict.FIELD if follows_dash and key.name == "tier" else _Verdict.PROSE
        if not self._is_set_apart(key):
            return self._judge_after_word(key, value, quality)

        is_cut_off = value.endswith(_UNFINISHED) or (key.is_bracketed and not is_closed)
        if not self._text[key.value_start].isspace() and self._text[key.value_start - 1] == ":":
            return _Verdict.UNCLEAR if quality is Fit.YES else _Verdict.PROSE  # check:types
        if (is_cut_off and quality is not Fit.UNLIKELY) or key.written.lower() == "checks":
            return _Verdict.UNCLEAR
        is_one_name = key.written == "files" and value.isidentifier()
        if (
            quality is Fit.YES
            or follows_dash
            or is_one_name
            or self._is_followed_by_field(key, later)
        ):
            return _Verdict.FIELD
        return _Verdict.PROSE_WITH_WARNING if quality is Fit.UNLIKELY else _Verdict.UNCLEAR

    def _is_left_to_prose(self, key: Key) -> bool:
        """Whether this is another tool's usual wording, which `prose` and `citations` read."""
        if key.name == "depends-on":
            return "-" not in key.written and not self._task.numbered
        if key.name == "check" or key.written[0].islower() or self._index == 0:
            return False
        is_under_heading = self._source.lines[(self._task.line or 1) - 1].startswith(("#", "**"))
        return self._style == "tool" or is_under_heading

    def _value(self, key: Key, following: list[Key]) -> tuple[str, bool]:
        """The words up to the next key, and whether the brackets around them are closed."""
        limit = following[0].start if following else len(self._text)
        end = value_end(self._text, key, limit)
        return trimmed(self._text[key.value_start : end]), end < len(self._text)

    def _is_set_apart(self, key: Key) -> bool:
        """Whether punctuation or a new line comes between the key and the words before it."""
        if key.start > self._indent:
            return bool(key.separator)
        if self._index == 0:
            return key.is_bracketed
        is_bullet = bool(self._text[: self._indent].strip())
        return is_bullet or not self._ends_in_name(self._lines[self._index - 1], key)

    def _ends_in_name(self, before: str, key: Key) -> bool:
        if re.search(r": a $", before[-4:]):  # files: a check: make
            return False
        word = _LAST_WORD.search(before[-40:])
        names = f"{_DETERMINERS} {_NAMES.get(key.name, '')}".split()
        return word is not None and word[0].lower() in names

    def _judge_after_word(self, key: Key, value: str, quality: Fit) -> _Verdict:
        """With only a space before it, a key is a word unless its value says otherwise."""
        before = self._text[max(0, key.start - 60) : key.start]
        if "-" in key.name and quality is Fit.YES and not key.closer:
            return _Verdict.FIELD
        if "`" in key.closer:
            return _Verdict.PROSE
        if key.name == "check":
            return self._judge_check_after_word(key, before, value)
        if self._ends_in_name(before, key) or self._index or key.start <= self._indent:
            return _Verdict.PROSE  # also a title such as "Model: users", or a wrapped sentence
        if not _ends_in_word(before):
            return _Verdict.UNCLEAR
        if quality is not Fit.YES or key.name == "owner":
            return _Verdict.PROSE
        if key.name == "files":  # Delete unused files: a.py, b.py
            return _Verdict.PROSE_WITH_WARNING if self._style == "native" else _Verdict.PROSE
        return _Verdict.UNCLEAR

    def _judge_check_after_word(self, key: Key, before: str, value: str) -> _Verdict:
        """`Add a disk check: …` is refused if a command follows. No command goes unmentioned."""
        starts_line = key.start <= self._indent
        is_in_phrase = (
            self._ends_in_name(before, key)
            or (starts_line and self._index > 0)
            or bool(_RUN_IT.search(before))
            # how tools write "Add a link check: `lychee docs/`"
            or (self._style == "tool" and value.startswith("`") and _ends_in_word(before))
        )
        if not is_in_phrase and (is_command(value) or not (starts_line or _ends_in_word(before))):
            return _Verdict.UNCLEAR
        is_one_word = not is_in_phrase and " " not in value
        if is_command(value) or mentions_command(value) or is_one_word:
            return _Verdict.PROSE_WITH_WARNING
        return _Verdict.PROSE

    def _judge_empty(self, key: Key) -> _Verdict:
        """A key at the end of a line may have its value on the next."""
        below = self._lines[self._index + 1 : self._index + 4]
        values = (_LINE_START.sub("", line, count=1).strip() for line in below)
        value = next((text for text in values if text and not text.startswith(("```", "~~~"))), "")
        is_meant = key.name == "check" or key.written[0].islower()
        fits = fit(key.name, value, is_label=True) is Fit.YES
        if key.name == "check":
            is_fenced = any(re.match(r"\s*(?:```|~~~)(?:ba|z)?sh", line) for line in below[:2])
            fits = is_fenced or is_command(value)
        if is_meant and self._is_set_apart(key) and fits:
            return _Verdict.UNCLEAR
        return _Verdict.PROSE

    def _is_followed_by_field(self, key: Key, later: list[Key]) -> bool:
        """One sure field makes its neighbour one too, as in `(files: src; check: make)`."""
        if not later or key.name == "check":
            return False
        is_adjacent = value_end(self._text, key, later[0].start) == later[0].start
        return is_adjacent and fit(later[0].name, self._value(later[0], later[1:])[0]) is Fit.YES
