"""Find the random-looking literals in text of any language, without parsing it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.core.secrets.lookalikes import is_placeholder, is_public
from agentkit.core.secrets.names import CUE, FILLERS, label_name_in_code
from agentkit.core.secrets.patterns import compiled
from agentkit.core.secrets.randomness import (
    PIECE,
    SHORTEST_RANDOM,
    UUID,
    is_random,
    is_readable,
    share_of_words,
)

BYTES_BEFORE = 320
LINES_BEFORE = 5
BYTES_AFTER = 80
"""How far from a literal its name may be, in bytes and in lines."""
JUDGED_BYTES = 256
"""A value is judged by this many of its first bytes."""

_LONGEST_WORD = 2048
_USUAL_PASSWORD, _LONGEST_PASSWORD = 32, 128
_MAX_WORD_SHARE_IN_A_PASSWORD = 0.45
_QUOTES = "\"'`"

# Neighbours that words seldom have: 7k, k7, k#, #k, aB3, AbC, qz.
_UNUSUAL = (
    rb"(?:[0-9][A-Za-z\[{(<]|[A-Za-z][0-9]|[A-Za-z0-9][!#$%&+?@^|~;]|[!#$%&*?@^|~\])}][A-Za-z0-9]"
    rb"|[a-z][A-Z][^a-z]|[A-Z][a-z][A-Z]|[jqvz][b-df-hj-np-sv-z]|[JQVZ][B-DF-HJ-NP-SV-Z])"
)
# Nearly all random text has two of those in one word, and little code does.
_MAYBE_RANDOM = _UNUSUAL + rb"[!-~]+?" + _UNUSUAL
# name=, "name":, name(, <name>, </name>
_NAME_AND_SIGN = (
    r"""(?<![A-Za-z0-9])([A-Za-z][\w.-]{0,80})["'\]]{0,2}(?:=>|:=|:-|[=:>(\[])"""
    r"|</[A-Za-z:]{1,40}>"
)
# A quote that neither opens nor closes anything, and so is part of a password.
_LONE_QUOTE = r"""(?<![(=:,\[{+|?>])(?:'(?![^']*')|`(?![^`]*`))(?![,;:)\]}.>/+|])"""
_CLOSING_QUOTE = r"""(?:\w{3}|[^"'`]["'`])["'`]$"""
_LITERAL = rf""""([^"]+)"|'([^']+)'|`([^`]+)`|([^"'`]{{3,}}(?:{_LONE_QUOTE}[^"'`]+)*)"""
_TOKEN = r"[\w+/.~-]{12,}=*"
# (TOKEN), req=TOKEN, TOKEN&page=2, TOKEN@host
_TOKEN_AND_MORE = rf"[(\[{{<*,|]*(?:[a-z]+=)?({_TOKEN})(?:[;&,@][\w.-]+(?:[=:/]|$)|\W*$)"
# admin,TOKEN,owner
_ROW = r"[\w+/=@.:-]*(?:[,|][\w+/=@.:-]*)+"
_PATTERN_OR_FORMAT = (
    r"[aA]-[zZfF]\W*\w?-?\w?\]|\[\^?[aA0]-[zZfF9]|\(\?[:=!]|\{\d+,\d*\}"  # a regular expression
    r"|(?:\\[bdfswx0-9].*){2}|\\u[0-9a-fA-F]{4}|&#x?\w+;&|[({]0x"  # escapes and numbers
    r"|^%[A-Z]+%|^\d{2,5}/#|\.\.\.<"  # %APPDATA%, the rest of a URL, a shortened example
    r"|<[a-z_]{4,}>|\$\{[a-z]{3}|(?:%[a-zA-Z]\W*){3}|%[sdv]\W.*%[sdv]\b"  # a template
)
_MEMBER = r"[A-Za-z_]{3,}(?:\.[A-Za-z_]\w{0,19})+"
_EXPRESSION = r"^\+\w+\(.*\+$|\(%s\)|[=!]==|\.[a-z][A-Za-z]{2,}[(?]|;[a-z-]{5,}:"
_SYMBOL_THAT_CODE_LACKS = r"[#@^~\\]|\w[%!]\w"
_CHANGE_THAT_NAMES_LACK = "(?=[0-9][A-Za-z]|[a-z][A-Z][^a-z]|[A-Z][a-z]?[A-Z0-9])"


class Literal(NamedTuple):
    start: int
    end: int
    text: str
    """The literal's first `JUDGED_BYTES` characters."""


def literals_near_a_name(data: bytes) -> Iterator[Literal]:
    """Yield the random literals that are near a word such as `key` or `password`.

    The searches for a word and for a literal skip ahead to each other, so text that lacks either
    one runs no Python. Each literal extends the search, to cover the rest of a long list.
    """
    position = reach = 0
    while True:
        if position >= reach:
            cue = compiled(CUE).search(data, max(position - BYTES_BEFORE, 0))
            if cue is None:
                return
            position = max(position, cue.start() - BYTES_AFTER - JUDGED_BYTES)
            reach = cue.end() + BYTES_BEFORE
        hit = compiled(_MAYBE_RANDOM).search(data, position)
        if hit is None:
            return
        inside = hit.start()
        if inside >= reach:
            position = inside
            continue
        start, position = _word_around(data, inside, position)
        for literal in _literals_in_word(data, start, position):
            reach = max(reach, literal.end + BYTES_AFTER)
            yield literal


def has_random_literal(data: bytes) -> bool:
    """Whether the data has a random literal, with or without a name."""
    position = 0
    while hit := compiled(_MAYBE_RANDOM).search(data, position):
        start, position = _word_around(data, hit.start(), position)
        if any(_literals_in_word(data, start, position)):
            return True
    return False


def _word_around(data: bytes, inside: int, searched_to: int) -> tuple[int, int]:
    """Return the span between the two spaces around the position `inside`.

    Minified code has few spaces, so a very long span is cut at a comma.
    """
    start = inside - _match_length(rb"[!-~]*", data[max(inside - JUDGED_BYTES, 0) : inside][::-1])
    if start < searched_to <= inside and data[searched_to - 1] == ord(","):
        start = searched_to
    end = inside + _match_length(rb"[!-~]*", data[inside : inside + _LONGEST_WORD])
    if end - inside == _LONGEST_WORD:
        comma = data.rfind(b",", inside, end)
        end = comma + 1 if comma > inside else _end_of_token(data, end)
    return start, end


def _match_length(pattern: bytes, data: bytes) -> int:
    match = re.match(pattern, data)
    return match.end() if match else 0


def _end_of_token(data: bytes, inside: int) -> int:
    match = re.compile(rb"[\w+/=.-]*").match(data, inside)
    return match.end() if match else inside


def _literals_in_word(data: bytes, start: int, end: int) -> Iterator[Literal]:
    if end - start < SHORTEST_RANDOM:
        return
    word = data[start:end].decode("latin-1")
    for part in _spans_between_names(word):
        for first, last in _value_spans(word, *part):
            text = word[first : min(last, first + JUDGED_BYTES)]
            follows_a_string = re.search(_CLOSING_QUOTE, word[max(first - 4, 0) : first])
            if follows_a_string and not re.fullmatch(_TOKEN, text):
                continue
            prefix = re.split("[\"'`;&]", word[max(first - 80, 0) : first])[-1]
            is_quoted = _is_quoted(word, first, last)
            if _is_generated(text, prefix) and not _is_code(text, prefix, is_quoted=is_quoted):
                yield Literal(start + first, start + last, text)


def _spans_between_names(word: str) -> Iterator[tuple[int, int]]:
    """Yield the spans between the names in a word such as `user=app;password=V;`.

    Only real names count, since a password can hold `xq=` by chance.
    """
    start = 0
    for match in re.finditer(_NAME_AND_SIGN, word):
        name = match[1]
        if name is None or _is_name(name):
            yield start, match.start()
            start = match.end()
    yield start, len(word)


def _is_name(name: str) -> bool:
    if len(name) < 3 or is_random(name):
        return False
    return name.lower() in FILLERS or is_readable(name) or bool(label_name_in_code(name))


def _value_spans(word: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of the long values in a part of a word, without quotes and punctuation."""
    if end - start < SHORTEST_RANDOM:
        return
    for match in re.compile(_LITERAL).finditer(word, start, end):
        first, last = match.span(match.lastindex or 0)
        value = word[first:last]
        if len(value) < SHORTEST_RANDOM:
            continue
        if any(value.count(quote) > 1 for quote in _QUOTES):
            yield from _value_spans(word, first, last)
        elif _is_quoted(word, first, last):
            yield first, last
        elif re.fullmatch(_ROW, value) and re.search(r"[\w+/=-]{20}", value):
            yield from (cell.span() for cell in re.compile("[^,|]+").finditer(word, first, last))
        elif token := re.match(_TOKEN_AND_MORE, value):
            token_start = first + token.start(1)
            yield token_start, token_start + len(token[1].rstrip("."))
        else:
            yield first, first + len(value.rstrip(".,;:&?/<>)]}"))


def _is_quoted(word: str, start: int, end: int) -> bool:
    return start > 0 and end < len(word) and word[start - 1] == word[end] and word[end] in _QUOTES


def _is_generated(value: str, prefix: str) -> bool:
    """Whether a value is random, and is not a hash, a placeholder, a pattern or a path.

    `prefix` is the text that is joined to the value's front.
    """
    if not is_random(value) or is_public(value, prefix) or is_placeholder(value):
        return False
    if re.search(_PATTERN_OR_FORMAT, value) or re.match(r"\w{2,8}://", prefix[-6:] + value):
        return False
    if re.search(UUID, value) and re.search(r"[(\[/]", value):
        return False  # a path or a message with an id in it
    if "+" in value:
        return True  # base64, whose slashes do not separate folders
    folders = re.split(r"[/\\]", value)[:-1]
    return not any(re.match("[a-z]{4}", folder) and is_readable(folder) for folder in folders)


def _is_code(value: str, prefix: str, *, is_quoted: bool) -> bool:
    """Whether the value is a name or an expression. Minified code has those between quotes too."""
    if re.fullmatch(_TOKEN, value):
        if is_quoted:
            return "_" not in value and _is_identifier(value)
        return bool(re.fullmatch(_MEMBER, value)) or _is_identifier(value)
    if len(value) > _LONGEST_PASSWORD or re.search(_EXPRESSION, value):
        return True
    if is_quoted and len(value) <= _USUAL_PASSWORD:
        return False
    is_argument = not is_quoted and re.search(r"\w[(\[]$", prefix.removesuffix("CDATA["))
    is_call = not is_quoted and re.match(r"\w{8,}\(", value)
    if is_argument or is_call:
        return True
    if re.search(_SYMBOL_THAT_CODE_LACKS, value):
        return False
    has_call_or_member = re.search(r"\w\(|\w\.\w", value)
    if has_call_or_member and share_of_words(value) > _MAX_WORD_SHARE_IN_A_PASSWORD:
        return True
    return len(re.findall(_CHANGE_THAT_NAMES_LACK, value)) < 2


def _is_identifier(value: str) -> bool:
    """Whether a value is a name that looks random, such as `MLDSA44Ed25519PublicKey`."""
    if not value.replace(".", "_").isidentifier():
        return False
    words = [piece for piece in PIECE.findall(value) if len(piece) > 4 and is_readable(piece)]
    phrases = re.findall("(?:^[a-z]{3,}|[A-Z][a-z]{2,})(?:[A-Z][a-z]{2,})+", value)
    sizes = [len(phrase) for phrase in phrases if share_of_words(phrase) == 1]
    return max([sum(map(len, words)), *sizes]) >= max(0.36 * len(value), 7)
