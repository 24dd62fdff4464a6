"""Recognising the content of an encrypted file in other text."""

import re
from collections.abc import Iterable, Set

from agentkit.core.escapes import encode
from agentkit.core.masking import MARK, secret_values_in_file
from agentkit.core.secret_words import is_distinctive, is_location, is_random

_WORD = re.compile(rb"[A-Za-z0-9+/_-]{12,}")
_LONG_LINE = 40
_SHORTEST_QUOTE = 8


def secret_values(content: bytes) -> set[str]:
    """The values of secret settings, or the whole content if it is a single word."""
    values = secret_values_in_file(content)
    words = content.decode(errors="replace").split(maxsplit=1)
    if len(words) == 1 and is_distinctive(words[0]):
        values.add(words[0])
    return values


class Plaintext:
    """The content of one encrypted file, cut into lines and secret values."""

    def __init__(self, content: bytes) -> None:
        self._lines = lines_of(content)
        self._values = set(map(encode, secret_values(content)))
        words = {word.decode() for word in _WORD.findall(content)}
        self._words = {w.encode() for w in words if is_random(w) and not is_location(w)}

    def pieces_in(self, content: bytes, lines: Set[bytes]) -> set[bytes]:
        """Its lines and values that also occur in `content`, whose lines are `lines`."""
        pieces = self._lines & lines
        pieces |= {value for value in self._values if value in content}
        if self._words:
            pieces |= self._words.intersection(_WORD.findall(content))
        return pieces

    def is_revealed_by(self, pieces: Set[bytes]) -> bool:
        """Whether these pieces are a secret value, a long line, or most of the file.

        Short lines such as `NODE_ENV=development` are too common to count on their own.
        """
        if pieces & self._values or pieces & self._words:
            return True
        if any(len(piece) >= _LONG_LINE for piece in pieces):
            return True
        size = sum(map(len, pieces))
        return size >= _SHORTEST_QUOTE and size * 2 > sum(map(len, self._lines))

    def quotes(self) -> set[bytes]:
        """What to mask in text that is committed: lines, the values in them, and random words."""
        values = {re.split(rb"[=:]", line, maxsplit=1)[-1].strip(b" \"',") for line in self._lines}
        pieces = self._lines | values | self._words
        return self._values | {piece for piece in pieces if len(piece) >= _SHORTEST_QUOTE}


def lines_of(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}


def without_quotes(text: str, files: Iterable[Plaintext]) -> str:
    """Replace whatever `text` quotes from these files with the mask."""
    data = encode(text)
    quoted = {quote for file in files for quote in file.quotes() if quote in data}
    for quote in sorted(quoted, key=len, reverse=True):
        data = data.replace(quote, MARK.encode())
    return data.decode(errors="replace") if quoted else text
