"""Decide whether the text around a random literal calls it a secret.

Usually the statement that holds the literal decides. The rest of its line, the header of its
column, or the table that it is in can also decide. In the examples, V is the literal.
"""

import re
from enum import Enum

from agentkit.core.secrets.literals import LINES_BEFORE
from agentkit.core.secrets.names import Label, is_filler, label_name_in_code
from agentkit.core.secrets.randomness import is_hex, is_id, is_object_id, share_of_words
from agentkit.core.secrets.statements import label_in_statement

_SHORTEST_UNLESS_SURE = 16
_LONGEST_IF_WEAK = 128
_LONGEST_NAME = 80
_MAX_WORD_SHARE_AT_A_DISTANCE = 0.42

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
    """The literal is masked, but does not stop a task."""
    SECRET = "secret"


def judge_literal(before: str, value: str, after: str) -> Verdict:
    """Decide whether a random value is a secret, given the text before and after it."""
    label = _label_from_context(before, value, after.partition("\n")[0])
    if label <= Label.NONE or (label < Label.SURE and len(value) < _SHORTEST_UNLESS_SURE):
        return Verdict.ORDINARY
    if re.search(_LINE_OF_A_BLOB, before):
        return Verdict.DOUBTFUL  # the blob's first line decides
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
    if is_plain or re.search(_BEFORE_A_PASSWORD, before):
        return Verdict.SECRET
    return Verdict.DOUBTFUL


def _is_named_directly(before: str) -> bool:
    """Whether a secret's name comes just before the value, as in `password = "V"`."""
    match = re.search(_DIRECT_NAME, before[-_LONGEST_NAME:])
    return match is not None and label_name_in_code(match[1]) > Label.WEAK


def _is_random_enough(value: str, *, is_direct: bool) -> bool:
    """Whether a value is random enough. The bar is higher if its name is not just before it."""
    if is_hex(value):
        return len(value) >= (16 if is_direct else 32)
    if is_direct or len(value) >= 32:
        return True
    return not value.isalpha() and share_of_words(value) <= _MAX_WORD_SHARE_AT_A_DISTANCE


def _label_from_context(before: str, value: str, rest_of_line: str) -> Label:
    """Return the label of the name that the surrounding text gives to the value."""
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
    """Return the label of a name that follows the value, as in `V is the password`."""
    match = re.match(_NAMED_AFTERWARDS, rest_of_line)
    if match is None:
        return Label.NONE
    label = label_name_in_code(match[1])
    return label if label > Label.WEAK else Label.NONE


def _label_of_column(before: str) -> Label | None:
    """Return the label of the value's column in SQL, CSV or Markdown, or None if it has none.

    The header must be within the few lines of `before`.
    """
    insert = re.search(_INSERT, before)
    if insert:
        names = insert[1].split(",")
        column = re.sub("'[^']*'", "", insert[2]).count(",")
        name = names[column].strip() if column < len(names) else ""
        if is_filler(name):
            return None
        return label_name_in_code(name)
    *earlier, row = before.split("\n")
    for separator in filter(row.count, "|,\t"):
        column = row.count(separator)
        for line in earlier:
            names = [name.strip(' \r"*`+') for name in line.split(separator)]
            is_header = re.fullmatch(r"[A-Za-z_ -]*", "".join(names)) and not line[:2].isspace()
            if is_header and len(names) > column and label_name_in_code(names[column]) > Label.WEAK:
                return label_name_in_code(names[column])
    return None


def _label_of_table(before: str) -> Label:
    """Return LIKELY for an entry of a table such as `api_keys:` or `[passwords]`, or else NONE."""
    *earlier, line = before.split("\n")
    entry = re.fullmatch(_TABLE_ENTRY, line)
    if entry is None:
        return Label.NONE
    for other in filter(str.strip, reversed(earlier)):
        indent = len(other) - len(other.lstrip())
        if indent < len(entry[1]) or other.lstrip().startswith("["):
            head = re.fullmatch(_TABLE_HEAD, other)
            if head and label_name_in_code(head[1]) is Label.SURE:
                return Label.LIKELY
            break
    return Label.NONE
