"""Decide whether the text around a random literal calls it a secret.

No language is parsed. The names before the literal are read from right to left, until one says
what the literal is, or the statement ends. A few other places can name it too: the rest of its
line, the head of its column, and the table that it is in.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.core.randomness import is_hex
from agentkit.core.secret_literals import LINES_BEFORE
from agentkit.core.secret_names import Label, is_carrier, label_of, words_of

_SHORTEST = {Label.WEAK: 16, Label.LIKELY: 16, Label.SURE: 12}
_LONGEST_IF_WEAK = 128
_MOST_NAMES_BETWEEN = {Label.WEAK: 4, Label.LIKELY: 7, Label.SURE: 9}
_OBJECT_ID = "[a-z]{2,8}_[A-Za-z0-9]+"

_MARGIN = r"(?m)^(?:\+|-(?=  )| *\d+(?:\t|\xe2\x86\x92))"
"""A diff's sign, or a line's number with a tab or an arrow."""
_TWO_WORDS = r"(?<![\w=])(?i:[a-z]+ (?:key|token)s?)\b(?![./-]\w|=)"
_NAME = rf"[A-Za-z0-9+/]{{40,}}|{_TWO_WORDS}|(?:</?|(?<![\w-])-{{0,2}})[A-Za-z_](?:[\w./-]*\w)?"
_ASSIGNS = r"""["'`\]*]{0,2}[ \t]*(?::(?![:/])|[?+]?=(?!=))"""
_WITHIN_A_DECLARATION = r"[ \t:&'`*?<>\[\]]*"
_LEADS_ON = r"(?:[=(\[{,:|>\\+?&]|[>|][-+]|```\w*)\s*\n"
_CONTINUES = r"\n[ \t+]*(?:[-.?|+:]|<\w)"
_LINKS = r"""(?:[^\w\s`(]|\w\(|\b(?:is|was|to|as|now|be)| --?[\w-]+)[\s"'`*]*$"""
_WHOLE_ARGUMENT = r"""["'`]?\]|["'`][),](?! =>)|\}|\)(?![ \t]*=[=>])|["']? ?[:=]"""
_LOOKS_UP = "get|fetch|find|load|read|list|describe|delete|remove|revoke|retrieve|lookup"
_SIGNS = r"(?i)jwt\.(?:sign|encode|decode|verify)$|hmac(?:\d*|\.new)$|fernet$"
_FOLLOWS_A_SUBJECT = r"(?i)-.*|in|on|at|that|which|used?|i|we|you|should|will|must|had|are"
_USER_OPTION = r"(?:\s-[uU]|--user(?:name)?)\b.*(?: -[pP]|:)\W*$"
_NAMED_AFTERWARDS = (
    r"""["'`*)\],;]*\s+(?:(?:is|as|was|for) (?:the|your|an?|its|our|my) (?:[\w-]+ ){0,3}?"""
    r"""|(?:#|//|--|/\*) *(?:[\w-]+ ){0,2}?|(?:name|key|for\w+) ?[=:] ?["']|\|.*?)"""
    r"""((?:[A-Za-z]+ )?[\w-]*(?i:password|passwd|secret|token|key)\b)(?! [a-z]{4}|\.\w)"""
)
_TABLE_HEAD = r"""\s*(?:\w+ )?["'\[]?([\w.-]+[sS])["'\]]? ?[:=]? ?\{?\s*"""
_INSERT = r"""(?is)\(([\w\s,"`]+)\)\s*VALUES\s*(?:\(.*\),\s*)?\(((?:[^()]|\(\))*)$"""


def is_called_a_secret(before: str, value: str, after: str) -> bool:
    """`before` and `after` are the text on either side of the value."""
    before = re.sub(_MARGIN, " ", "\n".join(before.split("\n")[-LINES_BEFORE - 1 :]))
    label = _label_of_column(before)
    if label is None:
        label = _label_before(before, value)
    if label in (Label.NONE, Label.WEAK):
        label = max(label, _label_after(after.partition("\n")[0]), _label_of_table(before))
    if label <= Label.NONE or len(value) < _SHORTEST[label]:
        return False
    if label is Label.WEAK:
        is_id = is_hex(value) or re.fullmatch(_OBJECT_ID, value)
        return not is_id and len(value) <= _LONGEST_IF_WEAK
    return True


class _Name(NamedTuple):
    text: str
    gap: str
    """What follows it, up to the next name or the literal."""

    @property
    def is_assigned(self) -> bool:
        is_tag = re.fullmatch(r"<\w+", self.text) and self.gap.startswith(">")
        return bool(is_tag or re.match(_ASSIGNS, self.gap))

    @property
    def is_end_tag(self) -> bool:
        return self.text.startswith("</")


class _Reader:
    """Reads leftwards from a literal, and keeps track of what it has passed."""

    def __init__(self, before: str) -> None:
        self.before = before
        self.names_between = 0
        """Apart from carriers such as `value`."""
        self.next_name = ""
        self.has_carrier = False
        self.has_owner = False
        """Whether the literal is given to a name that says nothing about it."""
        self.is_at_call = False
        """Whether the literal is an argument of the present name."""
        self._closed_brackets = 0
        self._has_passed_comma = False

    @property
    def is_in_brackets(self) -> bool:
        """Whether this is inside brackets that close before the literal."""
        return self._closed_brackets > 0

    @property
    def is_in_sibling(self) -> bool:
        """Whether this is another argument, attribute or line than the literal's own."""
        return self._has_passed_comma or self.is_in_brackets

    def reach(self, name: _Name) -> bool:
        """Move to the next name on the left. False if that is not part of the same statement."""
        gap = name.gap
        if self.has_owner and not re.fullmatch(_WITHIN_A_DECLARATION, gap):
            return False
        if "\n" in gap and not self._spans_lines(name):
            return False
        is_complete_line = "\n" in gap and not re.search(_LEADS_ON, gap)
        if is_complete_line or name.is_end_tag or re.fullmatch("[\"'][ >]", gap):
            self._has_passed_comma = True
        self.is_at_call = False
        for sign in reversed(gap.replace("]", "", 1) if name.is_assigned else gap):
            if sign in ")]}":
                self._closed_brackets += 1
            elif self._closed_brackets:
                self._closed_brackets -= sign in "([{"
            elif sign in "([{":
                self._has_passed_comma, self.is_at_call = False, gap.startswith("(")
            elif sign == ",":
                self._has_passed_comma = True
            elif sign == ";":
                return False
        return True

    def skip(self, name: _Name) -> None:
        """Note a name that has not settled the matter."""
        self.next_name = name.text
        if is_carrier(name.text):
            self.has_carrier = self.has_carrier or name.is_assigned or not self.names_between
            return
        self.names_between += 1
        is_user = name.gap == ":"  # as in admin:PASSWORD
        if name.is_assigned and not self.is_in_sibling and not is_user:
            self.has_owner = True

    def _spans_lines(self, name: _Name) -> bool:
        if self.has_carrier or re.search(_LEADS_ON, name.gap) or re.search(_CONTINUES, name.gap):
            return True
        is_wrapped_sentence = name.gap.strip(" \t`\"'#") == "\n" and self.names_between <= 4
        return is_wrapped_sentence and (label_of(name.text) > Label.WEAK or is_carrier(name.text))


def _label_before(before: str, value: str) -> Label:
    if value.startswith("-p") and re.search(r"\b(?:mysql|mariadb|7z)\w* .*$", before):
        return Label.SURE
    is_quoted = before.endswith(('"', "'", "`"))
    reader = _Reader(before)
    for name in _names_backwards(before):
        if not reader.reach(name):
            break
        if reader.is_at_call and not is_quoted and not re.search("[\"'`]", before[-len(value) :]):
            break  # an argument without quotes is a variable
        if name.is_end_tag:
            continue
        label = label_of(name.text)
        has_own_value = name.is_assigned and reader.is_in_sibling and "\n" not in name.gap
        is_adjacent = not reader.names_between and not re.search("[(]|,.*[\"']", name.gap)
        if label is Label.HARMLESS and not has_own_value and (name.is_assigned or is_adjacent):
            return label
        if reader.is_at_call and re.search(_SIGNS, name.text):
            return Label.LIKELY
        if label > Label.NONE and not has_own_value:
            if reader.names_between > _MOST_NAMES_BETWEEN[label]:
                break
            if label := _as_it_applies(label, name, reader):
                return label
        reader.skip(name)
    return Label.NONE


def _as_it_applies(label: Label, name: _Name, reader: _Reader) -> Label:
    """Lower a name's label where it may be about something else, or raise it where it cannot."""
    if reader.is_at_call:
        verb = words_of(name.text.rpartition(".")[2])[:1]
        return Label.NONE if verb and re.fullmatch(_LOOKS_UP, verb[0]) else label
    if reader.is_in_brackets and not re.match(_WHOLE_ARGUMENT, name.gap):
        return Label.NONE  # `sign(secret, text) == V` is a result; `getenv("KEY") or V` is not
    if name.text.startswith("-") and label is Label.WEAK:
        return Label.SURE if re.search(_USER_OPTION, reader.before) else label
    if name.text.lower() == "key" and name.is_assigned:
        return Label.LIKELY if _mentions_a_secret(reader.before) else label
    if not reader.names_between:
        return label
    if name.gap == " " and not is_carrier(reader.next_name):
        if label is Label.WEAK or label_of(reader.next_name) is Label.HARMLESS:
            return Label.NONE
        if not re.fullmatch(_FOLLOWS_A_SUBJECT, reader.next_name):
            return Label.WEAK  # "the password reset" is a reset
    return label if re.search(_LINKS, reader.before) else Label.WEAK


def _mentions_a_secret(text: str) -> bool:
    names = re.findall(_NAME, text)
    return any(label_of(name) > Label.WEAK or name.lower() == "jwt" for name in names)


def _names_backwards(text: str) -> Iterator[_Name]:
    end = len(text)
    for match in reversed(list(re.finditer(_NAME, text))):
        yield _Name(match[0], text[match.end() : end])
        end = match.start()


def _label_after(after: str) -> Label:
    """For `V is the password`, `V  # API key` and `echo V | docker login --password-stdin`."""
    match = re.match(_NAMED_AFTERWARDS, after)
    label = label_of(match[1]) if match else Label.NONE
    return label if label > Label.WEAK else Label.NONE


def _label_of_column(before: str) -> Label | None:
    """For a row of SQL, CSV or Markdown that is close to its header. None if it is in no column."""
    if insert := re.search(_INSERT, before):
        names, column = insert[1].split(","), re.sub("'[^']*'", "", insert[2]).count(",")
        return label_of(names[column].strip()) if column < len(names) else None
    *earlier, row = before.split("\n")
    for sign in "|,\t":
        column = row.count(sign)
        for line in earlier if column else ():
            names = [name.strip(' \r"*`+') for name in line.split(sign)]
            is_header = re.fullmatch(r"[A-Za-z_ -]*", "".join(names)) and not line[:2].isspace()
            if is_header and len(names) > column and label_of(names[column]) > Label.WEAK:
                return label_of(names[column])
    return None


def _label_of_table(before: str) -> Label:
    """For a value with a name of its own, in a table such as `api_keys:` or `[passwords]`."""
    *earlier, line = before.split("\n")
    entry = re.fullmatch(r"""(\s*)["']?[\w.@-]+["']? ?[:=]>? *["']?""", line)
    if entry is None:
        return Label.NONE
    for other in reversed(earlier):
        indent = len(other) - len(other.lstrip())
        if other.strip() and (indent < len(entry[1]) or other.lstrip().startswith("[")):
            head = re.fullmatch(_TABLE_HEAD, other)
            return Label.LIKELY if head and label_of(head[1]) is Label.SURE else Label.NONE
    return Label.NONE
