"""Find each place in a line where the key of a field is followed by a colon or an equals sign."""

import re
from typing import NamedTuple

from agentkit.core.lazy_regex import lazy_regex

KEYS = (
    *("files", "depends-on", "check", "attempts", "timeout", "acceptance"),
    *("provider", "account", "model", "effort", "owner", "budget", "tier", "external-contract"),
)
_ANY_VALUE_KEYS = "|".join(KEYS).replace("-", "[-_ ]")
BUILT_IN_PROVIDERS = "claude|codex|gemini|grok|opencode|copilot|pi"
_END_OF_FIELD = (
    r"\.?[\s;|]*+(?:$|<!--)|\s*[)\]}）]|\s*(?:[;—–]|--?\s)\s*[\w-]+ ?:\s"
    rf"|\W{{1,12}}(?:{_ANY_VALUE_KEYS})[*_`]{{0,3}} ?[:：=]"
)
_TESTS_KEY = (
    r"""tests(?=[*_`]{0,3}\s{0,3}[:：=][*_`"'\s]{0,9}change[*_`"']{0,3}""" rf"(?:{_END_OF_FIELD}))"
)
"""`tests` is a key only when its whole value is `change`. Plans are full of "Tests: add some"."""
_ENTRANT = r"[\w.:/@+-]{1,80}+"
_LINEUP = rf"{_ENTRANT}(?:`? ?,[ `]{{0,3}}(?:{_ENTRANT})?){{0,20}}?[*_`]{{0,3}}(?:{_END_OF_FIELD})"
_RACE_KEY = (
    r"race(?=[*_`]{0,3}\s{0,3}[:：=][*_`\s]{0,9}" rf"(?:(?:{BUILT_IN_PROVIDERS})\b|{_LINEUP}))"
)
"""`race` is a key only before what looks like entrants. A plan may well describe a data race."""
KEY_PATTERN = f"{_ANY_VALUE_KEYS}|{_TESTS_KEY}|{_RACE_KEY}"

_KEY = (
    r"(?<![\w/])(?<!\w[-.])(?<!\W--)(?P<open>[*_`]{0,3})"
    rf"(?P<key>{KEY_PATTERN}|checks)(?P<close>[*_`]{{0,3}})\s{{0,3}}(?:[:：](?!:|//)|=(?![=>]))"
)
QUOTED = r"""\\.|`[^`]*`|(?<!\w)"(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|“[^“”]*+”"""
_KEY_OR_QUOTED = lazy_regex(rf"{_KEY}|{QUOTED}|<!--(?:(?!-->).)*", re.I)
_BRACKET_OR_QUOTED = lazy_regex(rf"{QUOTED}|[()\[\]{{}}（）]")
_SEPARATOR = lazy_regex(r"(?:[;,|(\[{—–―−·•→；，（]|(?<!\S)(?:--?|->|=>|[/+&]|//)|--|\s-)\s*$")
_WIDE_GAP = lazy_regex(r"(?:[\w)][.!?:]\s+|\s\s|\t)$")
_OPENING = ("(", "[", "{", "（")
_CLOSING = (")", "]", "}", "）")
_BEFORE_ASSIGNMENT = lazy_regex(r"(?:[—–;|]|(?<!\S)(?:--?|[(\[*]))\s*$")
_MAX_SEPARATOR_LENGTH = 12


class Key(NamedTuple):
    """A key in a line. It may start a field, or be an ordinary word."""

    name: str
    """The key as the manual spells it."""
    written: str
    """The key as the plan spells it."""
    separator: str
    """The punctuation before the key. "." for a sentence's end or a wide gap; "" for a space."""
    start: int
    """The column where the separator starts."""
    value_start: int
    closer: str
    """The Markdown mark that ends the field, as in `**check: make**`."""

    @property
    def is_bracketed(self) -> bool:
        return self.separator in _OPENING


def key_name(written: str) -> str:
    """Return a key as the manual spells it: "depends-on" for `Depends on`."""
    return re.sub("[_ ]", "-", written.lower())


def find_keys(line: str) -> list[Key]:
    """Return the keys in a line, except those inside quotes, code and comments."""
    keys = []
    position = 0
    while match := _KEY_OR_QUOTED.search(line, position):
        position = match.end()
        if not match["key"]:
            continue
        if match[0].endswith("=") and not _is_field_assignment(line, match):
            continue
        closer = "" if match["close"] else match["open"][::-1]
        if closer and line.startswith(closer, position):  # **check:** make
            position += len(closer)
            closer = ""
        separator, start = _separator_before(line, match.start())
        name = "check" if match["key"].lower() == "checks" else key_name(match["key"])
        keys.append(Key(name, match["key"], separator, start, position, closer))
        if "`" in closer:  # the whole field is code: skip to its closing backtick, if any
            position = max(position, line.find("`", position) + 1)
    return keys


def values_of_key(text: str, name: str) -> list[str]:
    """Return the first word of each value of the key `name`, where punctuation precedes the key."""
    words = []
    for line in text.split("\n"):
        for key in find_keys(line):
            if key.name == name and key.separator not in ("", "."):
                words += re.findall(r"[\w-]+(?:[.:][\w-]+)*", line[key.value_start :])[:1]
    return words


def value_end(line: str, key: Key, limit: int) -> int:
    """Return the column where the brackets or the emphasis around a key end, or else `limit`."""
    if key.closer:
        if "_" in key.closer:  # underscores are also common inside values, so take the last
            found = line.rfind(key.closer, key.value_start, limit)
        else:
            found = line.find(key.closer, key.value_start, limit)
        if found >= 0:
            return found
    depth = 0
    for match in _BRACKET_OR_QUOTED.finditer(line, key.value_start, limit):
        if match[0] in _OPENING:
            depth += 1
        elif match[0] in _CLOSING:
            depth -= 1
            if depth < 0:
                return match.start()
    return limit


def trim_value(value: str) -> str:
    """Return a value without the punctuation that ends its sentence or its table cell."""
    value = value.strip()
    if not value.endswith("\\;"):
        value = re.sub(r"(?<![|\s])\s*[;|]$", "", value)
    return re.sub(r"(?<=[\w`])\.$|(?<=\w/)\.$", "", value)


def _is_field_assignment(line: str, key: re.Match[str]) -> bool:
    """Whether `key=value` can be a field. Without a separator it is code: `run(x, check=True)`."""
    earliest = max(0, key.start() - _MAX_SEPARATOR_LENGTH)
    return "`" not in key["open"] and bool(_BEFORE_ASSIGNMENT.search(line, earliest, key.start()))


def _separator_before(line: str, position: int) -> tuple[str, int]:
    """Return `Key.separator` and `Key.start` for a key at `position`."""
    earliest = max(0, position - _MAX_SEPARATOR_LENGTH)
    if separator := _SEPARATOR.search(line, earliest, position):
        return separator[0].strip(), separator.start()
    if _WIDE_GAP.search(line, earliest, position):
        return ".", position
    return "", position
