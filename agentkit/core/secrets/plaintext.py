"""Recognise the content of an encrypted file in other text."""

import re
from collections.abc import Iterable, Set

from agentkit.core.escapes import encode
from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.secrets.known import secret_values_in_file
from agentkit.core.secrets.lookalikes import MARK, is_distinctive, is_location
from agentkit.core.secrets.names import is_secret_variable
from agentkit.core.secrets.randomness import is_random

_WORD = lazy_regex(rb"[A-Za-z0-9+/_-]{12,}")
_LONG_LINE = 40
_SHORTEST_QUOTE = 8
_SETTING = lazy_regex(rb"""(?:export |- )?["']?([\w.-]+)["']?\s*[=:]\s*(.*)""")
_STRUCTURE = lazy_regex(rb"[\[\]{},-]+|\[[\w.]+\]")
_COMMENT = lazy_regex(rb"#|;|//")
_PROSE_COMMENT = lazy_regex(rb"[#;/]+[A-Za-z .,;'()!?*#=-]*")
_USUAL_VALUE = lazy_regex(
    rb"|\{|production|development|staging|test|local|localhost|127\.0\.0\.1|0\.0\.0\.0|default"
    rb"|true|false|null|yes|no|on|off|[01]|debug|info|warn(ing)?|error|utf-?8(mb4)?|unicode"
    rb"|utc|https?|smtp|postgres(ql)?|mysql2?|sqlite3?|redis|mongodb",
    re.IGNORECASE,
)
_TUNING_NAME = lazy_regex(rb"(.*[_.-])?(port|pool|timeout|ttl|retries|workers|size)", re.IGNORECASE)


def secret_values_in_plaintext(content: bytes) -> set[str]:
    """Return the values of secret settings, and the whole content if it is a single word."""
    values = secret_values_in_file(content)
    words = content.decode(errors="replace").split(maxsplit=1)
    if len(words) == 1 and is_distinctive(words[0]):
        values.add(words[0])
    return values


class Plaintext:
    """The content of one encrypted file, cut into lines and secret values."""

    def __init__(self, content: bytes) -> None:
        self._lines = stripped_lines(content)
        self._usual = set(filter(_is_usual_setting, self._lines))
        self._boilerplate = self._usual | _boilerplate_of_settings(self._lines)
        self._values = set(map(encode, secret_values_in_plaintext(content)))
        words = {word.decode() for word in _WORD.findall(content)}
        self._words = {w.encode() for w in words if is_random(w) and not is_location(w)}

    def pieces_in(self, content: bytes, lines: Set[bytes]) -> set[bytes]:
        """Return this file's lines and values that occur in `content`, whose lines are `lines`."""
        pieces = self._lines & lines
        pieces |= {value for value in self._values if value in content}
        if self._words:
            pieces |= self._words.intersection(_WORD.findall(content))
        return pieces

    def is_revealed_by(self, pieces: Set[bytes]) -> bool:
        """Whether these pieces are a secret value, a long line, or most of the file.

        Short lines such as `NODE_ENV=development` are too common to count on their own. An example
        of a settings file may share its structure, comments and usual settings, if that is all.
        """
        if pieces & self._values or pieces & self._words:
            return True
        if pieces <= self._boilerplate:
            return False
        if any(len(piece) >= _LONG_LINE for piece in pieces):
            return True
        size = sum(map(len, pieces))
        return size >= _SHORTEST_QUOTE and size * 2 > sum(map(len, self._lines))

    def quotes(self) -> set[bytes]:
        """Return what to mask in committed text: the file's lines, values and random words."""
        lines = self._lines - self._usual
        values = {re.split(rb"[=:]", line, maxsplit=1)[-1].strip(b" \"',") for line in lines}
        pieces = lines | values | self._words
        return self._values | {piece for piece in pieces if len(piece) >= _SHORTEST_QUOTE}


def stripped_lines(content: bytes) -> set[bytes]:
    """Return the lines that are not blank, without their outer spaces."""
    return {line.strip() for line in content.splitlines()} - {b""}


def find_quotes(text: str, files: Iterable[Plaintext]) -> set[bytes]:
    """Return the pieces of these files that occur in `text`."""
    data = encode(text)
    return {quote for file in files for quote in file.quotes() if quote in data}


def mask_quotes(text: str, quotes: Set[bytes]) -> str:
    """Return the text with each of the quotes masked."""
    if not quotes:
        return text
    data = encode(text)
    for quote in sorted(quotes, key=len, reverse=True):
        data = data.replace(quote, MARK.encode())
    return data.decode(errors="replace")


def _is_usual_setting(line: bytes) -> bool:
    """Whether a line such as `NODE_ENV=production` or `port: 5432` could be from any project."""
    setting = _SETTING.fullmatch(line)
    if setting is None:
        return False
    name, value = setting[1], setting[2].strip(b" \"',")
    if value and is_secret_variable(name.decode()):
        return False
    is_tuning = value.isdigit() and _TUNING_NAME.fullmatch(name)
    return bool(is_tuning or _USUAL_VALUE.fullmatch(value))


def _boilerplate_of_settings(lines: Set[bytes]) -> set[bytes]:
    """Return the brackets, section names and prose comments, if the file is mostly settings."""
    structure = set(filter(_STRUCTURE.fullmatch, lines))
    rest = [line for line in lines - structure if not _COMMENT.match(line)]
    if sum(1 for line in rest if _SETTING.fullmatch(line)) * 2 <= len(rest):
        return set()
    comments = filter(_PROSE_COMMENT.fullmatch, lines)
    return structure | {line for line in comments if not re.search(rb"\w ?= ?\w", line)}
