"""Turn a worker's summary into the body of a commit message, in which it is only text.

Git, forges, CI services, release tools and agentkit itself all act on phrases in a commit message.
Such a phrase is reworded a little, so that a person reads the same and no program recognises it.
"""

import re
import textwrap

from agentkit.core.escapes import strip_controls
from agentkit.core.lazy_regex import lazy_regex

_WIDTH = 72
_MAX_CHARACTERS = 2000
_NO_BREAK = "\0"
"""Stands for a space at which a line must not be wrapped."""

_CLOSING_WORDS = (
    r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
    r"[:\s]+(?:issues?\s+)?(?:[a-z]\w+-\d+[,\s]+(?:and\s+)?)*?"
)
_ISSUE = (
    r"(?:<?https?://\S*?|[\w./\[-]*?)"
    r"(?:#|\bG[HL]-|\[issue:|/(?:issues|pull|work_items|incident)/)\d+[\]>]?"
)
_SKIP_CI = r"skip[\s-][\w\s-]+|[\w\s-]+[\s-]skip|(?:skip|no)[\s_-]*ci|ci_?skip"
_BREAKING = r"breaking[\s-]+changes?"

_REWORDINGS = (
    (r"(agentkit-\w+|signed-off-by|co-authored-by|skip-checks)\s*:", r"\1 -"),
    (r"(reverts)(\s+commit\s+[0-9a-f]{7})", r"\1 the\2"),
    (r'((?-i:Revert))(\s+")', r"\1 of\2"),
    (r"\*+(NO_CI)\*+", r"\1"),
    (rf"\[(\s*(?:{_SKIP_CI})\s*)\]", r"(\1)"),
    (rf"({_CLOSING_WORDS})({_ISSUE})", r"\1(\2)"),
    (r"(-\s*[>8%])((?<=>)[8%]|(?<=[8%])<)", r"\1 \2"),  # git's scissors, as in `-- >8 --`
    (r"(>(?=[8%])|[8%](?=<))(.\s*-)", r"\1 \2"),
)
"""Phrases that a program finds anywhere in a message, each with its replacement."""

_BREAKING_NOTE = lazy_regex(
    rf"(^[ |*-]*(?={_BREAKING})|(?=(?-i:BREAKING)|{_BREAKING}\s*:))({_BREAKING})",
    re.IGNORECASE | re.MULTILINE,
)
_SPECIAL_LINE_START = lazy_regex(
    rf"""
      [#;@!$%^&|:]                                # one of git's comment characters
    | --- | diff\ - | Index:                      # the start of a patch
    | (?:From|Subject|Date): | From\ \w{{40}} | \[PATCH  # a header, to `git am`
    | [\w-]+-(?:by\b|(?:id|as|on):)               # a trailer, to a program that searches lines
    | \w+(?:\(\S*\))?!: | [ *-]*{_BREAKING}       # a major release
    """,
    re.IGNORECASE | re.VERBOSE,
)
_INDENT_AND_BULLET = lazy_regex(r" {0,16}(?:(?:[-*+]|\d{1,3}[.)]) )?")


def commit_body(summary: str) -> str:
    """Return the summary as wrapped paragraphs. Mask it first, since this can disguise a secret."""
    lines = strip_controls(summary).expandtabs(4).strip().splitlines()
    text = _shortened("\n".join(re.sub(r"\s", " ", line).rstrip() for line in lines))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(_wrapped, reworded(text).split("\n"))))


def reworded(text: str) -> str:
    """Return the text without the phrases that a program acts on, such as `Fixes #12`."""
    for phrase, replacement in _REWORDINGS:
        text = re.sub(phrase, replacement, text, flags=re.IGNORECASE)
    return _BREAKING_NOTE.sub(lambda match: f'{match[1]}"{match[2].lower()}"', text)


def as_from_a_stranger(text: str) -> str:
    """Return `reworded` text that also notifies nobody."""
    return re.sub(r"(?<!\w)@(?=\w)", "@ ", reworded(text))


def _shortened(text: str) -> str:
    if len(text) <= _MAX_CHARACTERS:
        return text
    return text[:_MAX_CHARACTERS].rsplit(maxsplit=1)[0] + " …"


def _wrapped(line: str) -> str:
    """Wrap one line, so that none of the resulting lines starts with something special."""

    def space_before_word(space: re.Match[str]) -> str:
        is_special = _SPECIAL_LINE_START.match(line, space.end())
        return _NO_BREAK * len(space[0]) if is_special else space[0]

    unbreakable = re.sub(" +", space_before_word, line)
    if _SPECIAL_LINE_START.match(line):
        unbreakable = _NO_BREAK + unbreakable
    margin = _INDENT_AND_BULLET.match(line)
    assert margin is not None
    wrapped = textwrap.fill(
        unbreakable,
        _WIDTH,
        subsequent_indent=" " * margin.end(),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace(_NO_BREAK, " ")
