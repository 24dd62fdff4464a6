"""Decide whether the text around a random literal calls it a secret.

The statement that holds the literal usually says. So can the rest of its line, the header of its
column, or the table that it is in. In the examples, V is the literal.
"""

import re
from enum import Enum

from agentkit.core.secrets.literals import LINES_BEFORE
from agentkit.core.secrets.names import Label, is_filler, label_of
from agentkit.core.secrets.randomness import is_hex, is_id, is_object_id, share_of_words
from agentkit.core.secrets.statements import label_in_statement

_SHORTEST_UNLESS_SURE = 16
_LONGEST_IF_WEAK = 128
_LONGEST_NAME = 80
_MOST_WORDS_AT_A_DISTANCE = 0.42

# A diff's sign, or a line's number with a tab or an arrow.
_MARGIN = r"(?m)^(?:\+|-(?=  )| *\d+(?:\t|\xe2\x86\x92))"
_BEFORE_A_PASSWORD = r"""(?:["'`]|\s-\w |/ )$"""
# password = "V, ENV API_KEY V, <token>V
_DIRECT_NAME = r"""([\w.-]+)["'\]]{0,2} ?(?:[=:>,]|:=|=>)? ?["']?$"""
# A full line of base64 or hex just above, with no comma to end it.
_LINE_OF_A_BLOB = r"""[A-Za-z0-9+/]{48}["']?[ +\\\r]*\n[\s+]*b?["']?$"""
_NAMED_AFTERWARDS = (
    r"""["'`*)\],;]*\s+(?:"""
    r"(?:is|as|was|for) (?:the|your|an?|its|our|my) (?:[\w-]+ ){0,3}?"  # V is the password
    r"|(?:#|//|--|/\*) *(?:[\w-]+ ){0,2}?"  # V  # API key
    r"""|(?:name|key|for\w+) ?[=:] ?["']"""  # value="V" name="password"
    r"|\|.*?"  # echo V | docker login --password-stdin
    r")((?:[A-Za-z]+ )?[\w-]*(?i:password|passwd|secret|token|key)\b)(?! [a-z]{4}|\.\w)"
)
# (name, password) VALUES ('admin', '
_INSERT = r"""(?is)\(([\w\s,"`]+)\)\s*VALUES\s*(?:\(.*\),\s*)?\(((?:[^()]|\(\))*)$"""
# api_keys:, [passwords], const SECRETS = {
_TABLE_HEAD = r"""\s*(?:\w+ )?["'\[]?([\w.-]+[sS])["'\]]? ?[:=]? ?\{?\s*"""
# stripe: "
_TABLE_ENTRY = r"""(\s*)["']?[\w.@-]+["']? ?[:=]>? *["']?"""


class Verdict(Enum):
    ORDINARY = "ordinary"
    DOUBTFUL = "doubtful"
    SECRET = "secret"


def judge(before: str, value: str, after: str) -> Verdict:
    """`before` and `after` are the text on either side of the value."""
    label = _label(before, value, after.partition("\n")[0])
    if label <= Label.NONE or (label < Label.SURE and len(value) < _SHORTEST_UNLESS_SURE):
        return Verdict.ORDINARY
    if re.search(_LINE_OF_A_BLOB, before):
        return Verdict.DOUBTFUL  # its first line decides
    if not _is_random_enough(value, is_direct=_is_named_directly(before)):
        return Verdict.ORDINARY
    if label > Label.WEAK:
        return Verdict.SECRET
    if is_hex(value):
        return Verdict.ORDINARY if is_id(value) else Verdict.DOUBTFUL
    has_hash = re.search("[0-9a-f]{32}", value)
    if has_hash or is_id(value) or is_object_id(value) or len(value) > _LONGEST_IF_WEAK:
        return Verdict.ORDINARY
    # Code is full of symbols. A password that has some is quoted, or follows its option.
    is_plain = re.fullmatch(r"[\w+/=.:~-]+", value)
    return Verdict.SECRET if is_plain or re.search(_BEFORE_A_PASSWORD, before) else Verdict.DOUBTFUL


def _is_named_directly(before: str) -> bool:
    match = re.search(_DIRECT_NAME, before[-_LONGEST_NAME:])
    return match is not None and label_of(match[1]) > Label.WEAK


def _is_random_enough(value: str, *, is_direct: bool) -> bool:
    """The further a value is from its name, the less it may look like a name or a number itself."""
    if is_hex(value):
        return len(value) >= (16 if is_direct else 32)
    if is_direct or len(value) >= 32:
        return True
    return not value.isalpha() and share_of_words(value) <= _MOST_WORDS_AT_A_DISTANCE


def _label(before: str, value: str, rest_of_line: str) -> Label:
    before = re.sub(_MARGIN, " ", "\n".join(before.split("\n")[-LINES_BEFORE - 1 :]))
    starts_its_line = not before.rpartition("\n")[2].strip()
    if is_hex(value) and starts_its_line and re.match(r" +\*?\w", rest_of_line):
        return Label.HARMLESS  # a line of `git log` or `sha256sum`
    label = _label_of_column(before)
    if label is None:
        label = label_in_statement(before, value)
    if label in (Label.NONE, Label.WEAK):
        return max(label, _label_afterwards(rest_of_line), _label_of_table(before))
    return label


def _label_afterwards(rest_of_line: str) -> Label:
    match = re.match(_NAMED_AFTERWARDS, rest_of_line)
    label = label_of(match[1]) if match else Label.NONE
    return label if label > Label.WEAK else Label.NONE


def _label_of_column(before: str) -> Label | None:
    """For a row of SQL, CSV or Markdown that is close to its header. None if it is in no column."""
    insert = re.search(_INSERT, before)
    if insert:
        names = insert[1].split(",")
        column = re.sub("'[^']*'", "", insert[2]).count(",")
        name = names[column].strip() if column < len(names) else ""
        return None if is_filler(name) else label_of(name)
    *earlier, row = before.split("\n")
    for separator in filter(row.count, "|,\t"):
        column = row.count(separator)
        for line in earlier:
            names = [name.strip(' \r"*`+') for name in line.split(separator)]
            is_header = re.fullmatch(r"[A-Za-z_ -]*", "".join(names)) and not line[:2].isspace()
            if is_header and len(names) > column and label_of(names[column]) > Label.WEAK:
                return label_of(names[column])
    return None


def _label_of_table(before: str) -> Label:
    """For a value with a name of its own, in a table such as `api_keys:` or `[passwords]`."""
    *earlier, line = before.split("\n")
    entry = re.fullmatch(_TABLE_ENTRY, line)
    if entry is None:
        return Label.NONE
    for other in filter(str.strip, reversed(earlier)):
        indent = len(other) - len(other.lstrip())
        if indent < len(entry[1]) or other.lstrip().startswith("["):
            head = re.fullmatch(_TABLE_HEAD, other)
            return Label.LIKELY if head and label_of(head[1]) is Label.SURE else Label.NONE
    return Label.NONE
