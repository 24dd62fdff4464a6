"""Fields that are written into a task's text, as in `Add the parser (check: pytest)`.

Each key is read as a field, left as prose, or refused where it could be either. The text itself is
never changed, because a task without an id is recognised by its text.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Literal

from agentkit.core.task import Task
from agentkit.plans.fields import Field, split_value, unclear_field
from agentkit.plans.keys import Key, find_keys, trimmed, value_end
from agentkit.plans.source import Source
from agentkit.plans.values import Fit, fit, looks_like_shell

Style = Literal["native", "guessed", "tool"]
"""Whose plan it is: agentkit's, of unknown origin, or in the folder of the tool that wrote it."""

_LINE_START = re.compile(r"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+(?:\[.\]\s+)?)?")
_LAST_WORD = re.compile(r"(?<![\w./])[A-Za-z][\w'-]*(?=[*_]*\s*$)")
_RUN_IT = re.compile(r"\b(?:run|rerun|execute|perform)(?: [\w-]+){0,3} $", re.I)
"""In "Run the Biome check: `pnpm check`", the command is an instruction to the worker."""
_UNFINISHED = ("&&", "|", "\\", ",")
_DETERMINERS = "a an the this that these those its their each every any all no one new following"
_NAMES = {
    "check": """to please per double health sanity safety security type null bounds
        range length size version lint style format spell smoke status liveness readiness access
        auth permission validation integrity consistency runtime ci build final quick manual""",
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


class _Verdict(Enum):
    FIELD = "field"
    PROSE = "prose"
    UNCLEAR = "unclear"


def fields_in_text(
    source: Source, task: Task, lines: list[str], indexes: Iterable[int], style: Style
) -> Iterator[Field]:
    """Read those of the task's `lines` that `indexes` names."""
    for index in indexes:
        if ":" in lines[index] or "：" in lines[index]:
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
                yield from split_value(self._source, self._task, Field(key.name, value))
            elif verdict is _Verdict.UNCLEAR:
                self._refuse(key, later)

    def _refuse(self, key: Key, later: list[Key]) -> None:
        """In a tool's plan, an unclear key is mostly about the product, and only gets a warning."""
        error = unclear_field(self._source, self._task, key)
        is_command = key.name == "check" and fit("check", self._value(key, later)[0]) is Fit.YES
        if self._style != "tool" or key.written == "check" or is_command:
            raise error
        self._source.warn(self._task.line, f"{key.written}: is read as text; {error.hint}")

    def _judge(self, key: Key, later: list[Key]) -> _Verdict:
        if self._is_left_to_prose(key):
            return _Verdict.PROSE
        value, is_closed = self._value(key, later)
        is_label = key.written[0].isupper()
        if not value:
            return self._judge_empty(key)
        quality = fit(key.name, value, is_label=is_label)
        follows_dash = key.separator in ("—", "–", "--") and not is_label
        if quality is Fit.NO:
            return _Verdict.FIELD if follows_dash and key.name == "tier" else _Verdict.PROSE
        if not self._is_set_apart(key):
            return self._judge_after_word(key, value, quality)

        is_cut_off = value.endswith(_UNFINISHED) or (key.is_bracketed and not is_closed)
        if not self._text[key.value_start].isspace() and self._text[key.value_start - 1] == ":":
            return _Verdict.UNCLEAR if quality is Fit.YES else _Verdict.PROSE  # check:types
        if is_cut_off or key.written.lower() == "checks":
            return _Verdict.UNCLEAR
        is_one_name = key.written == "files" and value.isidentifier()
        if (
            quality is Fit.YES
            or follows_dash
            or is_one_name
            or self._is_followed_by_field(key, later)
        ):
            return _Verdict.FIELD
        return _Verdict.UNCLEAR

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
        if "`" in key.closer or self._ends_in_name(before, key):
            return _Verdict.PROSE
        if key.start <= self._indent:  # a title such as "Model: users", or a wrapped sentence
            is_likely = not self._index and quality is Fit.YES and key.name == "check"
        elif key.name == "check":
            is_likely = self._may_be_check(before, value)
        elif self._index:
            is_likely = False
        elif key.name == "owner" or (key.name == "files" and self._style != "native"):
            is_likely = not _ends_in_word(before)
        else:
            is_likely = quality is Fit.YES or not _ends_in_word(before)
        return _Verdict.UNCLEAR if is_likely else _Verdict.PROSE

    def _may_be_check(self, before: str, value: str) -> bool:
        if _RUN_IT.search(before):
            return False
        if self._style == "tool" and value.startswith("`") and _ends_in_word(before):
            return False  # how tools write "Add a link check: `lychee docs/`"
        return looks_like_shell(value) or not _ends_in_word(before)

    def _judge_empty(self, key: Key) -> _Verdict:
        """A key at the end of a line may have its value on the next."""
        below = self._lines[self._index + 1 : self._index + 4]
        values = (_LINE_START.sub("", line, count=1).strip() for line in below)
        value = next((text for text in values if text and not text.startswith(("```", "~~~"))), "")
        is_meant = key.name == "check" or key.written[0].islower()
        if is_meant and self._is_set_apart(key) and fit(key.name, value, is_label=True) is Fit.YES:
            return _Verdict.UNCLEAR
        return _Verdict.PROSE

    def _is_followed_by_field(self, key: Key, later: list[Key]) -> bool:
        """One sure field makes its neighbour one too, as in `(files: src; check: make)`."""
        if not later or key.name == "check":
            return False
        is_adjacent = value_end(self._text, key, later[0].start) == later[0].start
        return is_adjacent and fit(later[0].name, self._value(later[0], later[1:])[0]) is Fit.YES
