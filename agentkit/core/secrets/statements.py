"""Find the name that a statement or a sentence gives to the literal at its end.

No language is parsed. The names before the literal are read from right to left, until one says
what the literal is, or the statement ends. In the examples, V is the literal.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.core.secrets.names import Label, is_filler, label_name_in_code, words_of
from agentkit.core.secrets.randomness import is_hex, is_id, is_object_id

_MAX_NAMES_BETWEEN = {Label.WEAK: 4, Label.LIKELY: 7, Label.SURE: 9}
_LONGEST_KEY = 128
"""A longer value under a name such as `rsaKey` is more often a public key or a certificate."""

_NAME = (
    r"[A-Za-z0-9+/]{40,}"  # a line of base64, whose parts are no names
    r"|(?<![\w=])(?i:[a-z]+ (?:key|token)s?)\b(?![./-]\w|=)"  # API key
    r"|(?:</?|(?<![\w-])-{0,2})[A-Za-z_](?:[\w./-]*\w)?"  # db.password, --password, <password
)

# What stands between a name and the next:
# password = …, "password": …, config["password"] = …
_ASSIGNMENT = r"""["'`\]*]{0,2}[ \t]*(?::(?![:/])|[?+]?=(?!=))"""
# var apiKey string = V, KEY: &'static [u8] = V, the password for root@localhost: V
_WITHIN_A_DECLARATION = r"[ \t:&'`*?<>@\[\]]*"
# getenv("API_KEY") or V, config[KEY] || V, ${KEY} = V
_END_OF_A_LOOKUP = r"""["'`]?\]|["'`][),](?! =>)|\}|\)(?![ \t]*=[=>])|["']? ?[:=]"""
# A line that ends with an operator, an opening bracket or a code fence.
_UNFINISHED_LINE = r"(?:[=(\[{,:|>\\+?&]|[>|][-+]|```\w*)\s*\n"
# A line that begins with an operator, a dash or a tag.
_CONTINUED_LINE = r"\n[ \t+]*(?:[-.?|+:]|<\w)"

# What stands just before the literal:
# = V, "V, f(V, is V, --body V. A commit's hash in "fixed in V" has none of these.
_INTRODUCTION = r"""(?:[^\w\s`(]|\w\(|\b(?:is|was|to|as|now|be)| --?[\w-]+)[\s"'`*]*$"""
# -u admin:V, -U sa -P V
_USER_OPTION = r"(?:\s-[uU]|--user(?:name)?)\b.*(?: -[pP]|:)\W*$"
_COMPARISON = r"""(?:==|=>) *\w?["']?$"""
_JOINED_PASSWORD_OPTION = r"\b(?:mysql|mariadb|7z)\w* .*$"

_SIGNING_CALL = (
    r"(?i)jwt\.(?:sign|encode|decode|verify)$|hmac(?:\d*|\.new|ShaKeyFor)$|fernet$|SignedString$"
)
_LOGIN_CALL = r"(?i)(?:getConnection|\bPDO|Sequelize|mysqli(?:_connect)?|basic_?auth)$"
_LOOKUP_VERB = "get|fetch|find|load|read|list|describe|delete|remove|revoke|retrieve|lookup"
_SETTER_VERB = "set|from|with|use|add|start|init|put|api|access|bearer|token|secret|password"
_WORD_AFTER_A_SUBJECT = r"(?i)-.*|in|on|at|that|which|used?|i|we|you|should|will|must|had|are"


class _Name(NamedTuple):
    text: str
    gap: str
    """The text after the name, up to the next name or the literal."""

    @property
    def is_assigned(self) -> bool:
        is_tag = re.fullmatch(r"<\w+", self.text) and self.gap.startswith(">")
        return bool(is_tag or re.match(_ASSIGNMENT, self.gap))

    @property
    def is_end_tag(self) -> bool:
        return self.text.startswith("</")


class _Position:
    """Tracks where the current name is in relation to the literal, while reading leftwards."""

    def __init__(self) -> None:
        self.names_between = 0
        """The number of names between this one and the literal, except fillers like `value`."""
        self.next_name = ""
        self.is_callee = False
        """Whether the literal is inside this name's round brackets."""
        self._closed_brackets = 0
        self._quotes_passed = 0
        self._has_passed_comma = False
        self._is_given_to_a_filler = False
        self._is_given_to_another_name = False

    @property
    def is_in_closed_brackets(self) -> bool:
        return self._closed_brackets > 0

    @property
    def is_in_sibling(self) -> bool:
        """Whether this name is in another argument, attribute or line than the literal."""
        return self._has_passed_comma or self.is_in_closed_brackets

    def move_to(self, name: _Name) -> bool:
        """Move to the next name on the left. Return False if it is in another statement."""
        gap = name.gap
        if self._is_given_to_another_name and not re.fullmatch(_WITHIN_A_DECLARATION, gap):
            return False
        if "\n" in gap and not self._continues_after(name):
            return False
        ends_a_line = "\n" in gap and not re.search(_UNFINISHED_LINE, gap)
        ends_an_attribute = re.fullmatch("[\"'][ >]", gap)
        if ends_a_line or ends_an_attribute or name.is_end_tag:
            self._has_passed_comma = True
        if name.is_assigned:
            gap = gap.replace("]", "", 1)  # in config["password"] = V, the name is not a sibling
        return self._pass_punctuation(gap)

    def skip(self, name: _Name) -> None:
        """Record a name that does not say what the literal is."""
        self.next_name = name.text
        if is_filler(name.text):
            self._is_given_to_a_filler |= name.is_assigned or not self.names_between
            return
        self.names_between += 1
        is_user = name.gap == ":"  # admin:V
        if name.is_assigned and not self.is_in_sibling and not is_user:
            self._is_given_to_another_name = True

    def _continues_after(self, name: _Name) -> bool:
        """Whether the statement continues past the line break that follows a name."""
        if self._is_given_to_a_filler:
            return True
        if re.search(_UNFINISHED_LINE, name.gap) or re.search(_CONTINUED_LINE, name.gap):
            return True
        is_wrapped_sentence = name.gap.strip(" \t`\"'#") == "\n" and self.names_between <= 4
        return is_wrapped_sentence and (
            label_name_in_code(name.text) > Label.WEAK or is_filler(name.text)
        )

    def _pass_punctuation(self, gap: str) -> bool:
        """Track the brackets, commas and quotes in a gap. Return False if it ends a statement."""
        self.is_callee = False
        for sign in reversed(gap):
            if sign in ")]}":
                self._closed_brackets += 1
            elif self._closed_brackets:
                if sign in "([{":
                    self._closed_brackets -= 1
            elif sign in "([{":
                self._has_passed_comma = False
                self.is_callee = gap.startswith("(")
            elif sign == ",":
                self._has_passed_comma = True
            elif sign in "\"'":
                self._quotes_passed += 1
            elif sign == "\0" or (sign == ";" and self._ends_a_statement(gap)):
                return False
        return True

    def _ends_a_statement(self, gap: str) -> bool:
        """Whether a semicolon ends a statement. One in a string or a sentence does not."""
        is_in_string = self._quotes_passed > 0 and self._quotes_passed % 2 == 0
        is_in_sentence = gap == "; " and re.match(r"(?:the|its?|new|use)\b", self.next_name)
        return not (is_in_string and gap == ";") and not is_in_sentence


def label_in_statement(before: str, value: str) -> Label:
    """Return the label of the name that the text `before` a value gives to that value."""
    if value.startswith("-p") and re.search(_JOINED_PASSWORD_OPTION, before):
        return Label.SURE
    position = _Position()
    for name in _names_backwards(before):
        if not position.move_to(name):
            break
        has_own_value = name.is_assigned and position.is_in_sibling and "\n" not in name.gap
        if name.is_end_tag:
            continue
        if position.is_callee:
            label = _label_of_call(name, position, before, value)
        elif has_own_value:
            label = Label.NONE
        else:
            label = _label_of_name(name, position, before, value)
        if label is not Label.NONE:
            return label
        position.skip(name)
    return Label.NONE


def _label_of_call(callee: _Name, position: _Position, before: str, value: str) -> Label:
    """Return the label that a function's name gives to one of its arguments."""
    if not re.search("[\"'`]", before[-len(value) :]):
        return Label.HARMLESS  # without quotes, it is a variable
    is_first_argument = not position.names_between and "," not in callee.gap
    if re.search(_SIGNING_CALL, callee.text):
        return Label.LIKELY
    if re.search(_LOGIN_CALL, callee.text) and not is_first_argument:
        return Label.LIKELY
    function = callee.text.rpartition(".")[2]
    verb = next(iter(words_of(function)), "")
    is_setter = function[:1].isupper() or re.fullmatch(_SETTER_VERB, verb) or is_filler(function)
    if (is_id(value) or is_object_id(value)) and is_first_argument and not is_setter:
        return Label.HARMLESS  # reset_password(V) takes a user's id
    label = label_name_in_code(callee.text)
    if label <= Label.NONE or re.fullmatch(_LOOKUP_VERB, verb):
        return Label.NONE
    if label < Label.SURE and is_id(value) and not is_first_argument:
        return Label.NONE
    if label is Label.LIKELY and function.lower().endswith("key") and not is_setter:
        return Label.WEAK  # clone_key(V)
    if position.names_between <= _MAX_NAMES_BETWEEN[label]:
        return label
    return Label.NONE


def _label_of_name(name: _Name, position: _Position, before: str, value: str) -> Label:
    """Return a name's label, lowered if it may be about something else, or raised if it cannot."""
    label = label_name_in_code(name.text)
    if label is Label.HARMLESS:
        is_adjacent = not position.names_between and not re.search("[(]|,.*[\"']", name.gap)
        return label if name.is_assigned or is_adjacent else Label.NONE
    if label is Label.NONE or position.names_between > _MAX_NAMES_BETWEEN[label]:
        return Label.NONE
    if position.is_in_closed_brackets and not re.match(_END_OF_A_LOOKUP, name.gap):
        return Label.NONE  # sign(secret, text) == V
    if re.match(r"""\((?!\))|\[["']""", name.gap) and re.search(_COMPARISON, before):
        return Label.NONE  # hash_password("abc") == V, token["sub"] == V
    if name.text.startswith("-") and label is Label.WEAK:
        return _label_of_option(before, value)
    if label is Label.WEAK and re.search(f"[?&]{re.escape(name.text)}=$", before):
        return Label.LIKELY  # ?key=V
    if name.gap == " " and re.fullmatch("(?i)connect(?:ion)?|secrets|tokens|keys", name.text):
        return Label.NONE  # connection V closed; redact secrets V
    if name.text.lower() == "key" and name.is_assigned:
        return _label_of_bare_key(label, before)
    is_any_key = label is Label.LIKELY and re.search("[Kk]eys?(?:Hex)?$", name.text)
    is_path = "/" in name.text and not position.names_between
    if is_any_key and (is_id(value) or len(value) > _LONGEST_KEY):
        return Label.WEAK  # s3_key = V
    if is_path and is_hex(value):
        return Label.WEAK  # refs/heads/fix-token V
    if position.names_between:
        return _label_at_a_distance(label, name, position, before)
    return label


def _label_of_option(before: str, value: str) -> Label:
    """Return the label of an option such as `-p` or `-u`, which depends on the command."""
    user, colon, _ = value.partition(":")
    up_to_password = f"{before}{user}:" if colon else before
    if re.search(_USER_OPTION, up_to_password):
        return Label.SURE
    if re.search(r"\b(?:mkdir|cp|mktemp) -\w\W+$", before):
        return Label.NONE
    return Label.WEAK


def _label_of_bare_key(label: Label, before: str) -> Label:
    """Return the label of the name `key`, which depends on the names before it."""
    if re.search(r"""<\w[^<>]* key=\{?["']$""", before):
        return Label.HARMLESS  # <li key="V">
    names = re.findall(_NAME, before)
    if any(label_name_in_code(name) > Label.WEAK or name.lower() == "jwt" for name in names):
        return Label.LIKELY
    return label


def _label_at_a_distance(label: Label, name: _Name, position: _Position, before: str) -> Label:
    """Return the label of a name that has other names between it and the literal."""
    if name.gap == " " and not is_filler(position.next_name):
        if label is Label.WEAK or label_name_in_code(position.next_name) is Label.HARMLESS:
            return Label.NONE
        if not re.fullmatch(_WORD_AFTER_A_SUBJECT, position.next_name):
            return Label.WEAK  # "the password reset" is a reset
    if re.search(_INTRODUCTION, before):
        return label
    return Label.WEAK


def _names_backwards(text: str) -> Iterator[_Name]:
    end = len(text)
    for match in reversed(list(re.finditer(_NAME, text))):
        yield _Name(match[0], text[match.end() : end])
        end = match.start()
