"""Find the random-looking literals in text of any language, without parsing it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.core.secrets.lookalikes import is_placeholder, is_public
from agentkit.core.secrets.names import CUE, FILLERS, label_of
from agentkit.core.secrets.patterns import compiled
from agentkit.core.secrets.randomness import (
    PIECE,
    SHORTEST,
    UUID,
    is_random,
    is_readable,
    share_of_words,
)

BEFORE = 320
LINES_BEFORE = 5
AFTER = 80
"""How far from a literal its name may be, in bytes and in lines."""
JUDGED = 256
"""A value is judged by this many of its first bytes."""

_LONGEST_WORD = 2048
_USUAL_PASSWORD, _LONGEST_PASSWORD = 32, 128
_MOST_WORDS_IN_A_PASSWORD = 0.45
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
    """At most `JUDGED` characters of it."""


def near_a_name(data: bytes) -> Iterator[Literal]:
    """The random literals that have a word such as `key` or `password` within reach.

    The searches for a word and for a literal skip ahead to each other, so text that lacks either
    one runs no Python. A literal keeps the search going, for the rest of a long list.
    """
    position = reach = 0
    while True:
        if position >= reach:
            cue = compiled(CUE).search(data, max(position - BEFORE, 0))
            if cue is None:
                return
            position = max(position, cue.start() - AFTER - JUDGED)
            reach = cue.end() + BEFORE
        hit = compiled(_MAYBE_RANDOM).search(data, position)
        if hit is None:
            return
        inside = hit.start()
        if inside >= reach:
            position = inside
            continue
        start, position = _word_around(data, inside, position)
        for literal in _in_word(data, start, position):
            reach = max(reach, literal.end + AFTER)
            yield literal


def has_any(data: bytes) -> bool:
    """Whether there is a random literal, with or without a name."""
    position = 0
    while hit := compiled(_MAYBE_RANDOM).search(data, position):
        start, position = _word_around(data, hit.start(), position)
        if any(_in_word(data, start, position)):
            return True
    return False


def _word_around(data: bytes, inside: int, done: int) -> tuple[int, int]:
    """The text between two spaces. Minified code has few of those, so it is cut at a comma."""
    start = inside - _length(rb"[!-~]*", data[max(inside - JUDGED, 0) : inside][::-1])
    if start < done <= inside and data[done - 1] == ord(","):
        start = done
    end = inside + _length(rb"[!-~]*", data[inside : inside + _LONGEST_WORD])
    if end - inside == _LONGEST_WORD:
        comma = data.rfind(b",", inside, end)
        end = comma + 1 if comma > inside else _end_of_token(data, end)
    return start, end


def _length(pattern: bytes, data: bytes) -> int:
    match = re.match(pattern, data)
    return match.end() if match else 0


def _end_of_token(data: bytes, inside: int) -> int:
    match = re.compile(rb"[\w+/=.-]*").match(data, inside)
    return match.end() if match else inside


def _in_word(data: bytes, start: int, end: int) -> Iterator[Literal]:
    if end - start < SHORTEST:
        return
    word = data[start:end].decode("latin-1")
    for part in _between_names(word):
        for first, last in _values(word, *part):
            text = word[first : min(last, first + JUDGED)]
            follows_a_string = re.search(_CLOSING_QUOTE, word[max(first - 4, 0) : first])
            if follows_a_string and not re.fullmatch(_TOKEN, text):
                continue
            lead = re.split("[\"'`;&]", word[max(first - 80, 0) : first])[-1]
            is_quoted = _is_quoted(word, first, last)
            if _is_generated(text, lead) and not _is_code(text, lead, is_quoted=is_quoted):
                yield Literal(start + first, start + last, text)


def _between_names(word: str) -> Iterator[tuple[int, int]]:
    """Cut `user=app;password=V;` at its names. By chance, a password can hold `xq=` too."""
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
    return name.lower() in FILLERS or is_readable(name) or bool(label_of(name))


def _values(word: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where the long values in a part of a word are, without their quotes and punctuation."""
    if end - start < SHORTEST:
        return
    for match in re.compile(_LITERAL).finditer(word, start, end):
        first, last = match.span(match.lastindex or 0)
        value = word[first:last]
        if len(value) < SHORTEST:
            continue
        if any(value.count(quote) > 1 for quote in _QUOTES):
            yield from _values(word, first, last)
        elif _is_quoted(word, first, last):
            yield first, last
        elif re.fullmatch(_ROW, value) and re.search(r"[\w+/=-]{20}", value):
            yield from (cell.span() for cell in re.compile("[^,|]+").finditer(word, first, last))
        elif token := re.match(_TOKEN_AND_MORE, value):
            yield first + token.start(1), first + token.start(1) + len(token[1].rstrip("."))
        else:
            yield first, first + len(value.rstrip(".,;:&?/<>)]}"))


def _is_quoted(word: str, start: int, end: int) -> bool:
    return start > 0 and end < len(word) and word[start - 1] == word[end] and word[end] in _QUOTES


def _is_generated(value: str, lead: str) -> bool:
    """`lead` is the text that is joined to the value's front."""
    if not is_random(value) or is_public(value, lead) or is_placeholder(value):
        return False
    if re.search(_PATTERN_OR_FORMAT, value) or re.match(r"\w{2,8}://", lead[-6:] + value):
        return False
    if re.search(UUID, value) and re.search(r"[(\[/]", value):
        return False  # a path or a message with an id in it
    folders = re.split(r"[/\\]", value)[:-1]
    return "+" in value or not any(re.match("[a-z]{4}", f) and is_readable(f) for f in folders)


def _is_code(value: str, lead: str, *, is_quoted: bool) -> bool:
    """Whether the value is a name or an expression. Minified code has those between quotes too."""
    if re.fullmatch(_TOKEN, value):
        is_member = not is_quoted and re.fullmatch(_MEMBER, value)
        return bool(is_member) or (_is_identifier(value) and not (is_quoted and "_" in value))
    if len(value) > _LONGEST_PASSWORD or re.search(_EXPRESSION, value):
        return True
    if is_quoted and len(value) <= _USUAL_PASSWORD:
        return False
    is_argument = not is_quoted and re.search(r"\w[(\[]$", lead.removesuffix("CDATA["))
    is_call = not is_quoted and re.match(r"\w{8,}\(", value)
    if is_argument or is_call:
        return True
    if re.search(_SYMBOL_THAT_CODE_LACKS, value):
        return False
    has_call_or_member = re.search(r"\w\(|\w\.\w", value)
    if has_call_or_member and share_of_words(value) > _MOST_WORDS_IN_A_PASSWORD:
        return True
    return len(re.findall(_CHANGE_THAT_NAMES_LACK, value)) < 2


def _is_identifier(value: str) -> bool:
    """For names that look random, such as `IBMDb2Settings` or `MLDSA44Ed25519PublicKey`."""
    if not value.replace(".", "_").isidentifier():
        return False
    words = [piece for piece in PIECE.findall(value) if len(piece) > 4 and is_readable(piece)]
    phrases = re.findall("(?:^[a-z]{3,}|[A-Z][a-z]{2,})(?:[A-Z][a-z]{2,})+", value)
    sizes = [len(phrase) for phrase in phrases if share_of_words(phrase) == 1]
    return max([sum(map(len, words)), *sizes]) >= max(0.36 * len(value), 7)
