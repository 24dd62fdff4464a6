"""Tell the field `tests: change` from prose about tests, and notice a typo in it.

The field is a permission, so whatever could be prose is read as prose, and is never an error.
"""

import re
from difflib import SequenceMatcher

from agentkit.core.lazy_regex import lazy_regex
from agentkit.plans.markdown.keys import KEY_PATTERN, QUOTED, Key, find_keys

_LAST_ON_LINE = lazy_regex(r"\W*tests\W*change\s*", re.I)
_SENTENCE_REST = lazy_regex(rf"\s*(?!\W*(?i:{KEY_PATTERN})\W*:)[a-z`\"']")
_SIMILAR_KEY = lazy_regex(r"t[a-z]{3,5}[*_]{0,3} ?[:：=]", re.I)
_ONE_WORD_FIELD = lazy_regex(
    r"(?<![\w/.-])[*_]{0,3}(?P<key>t[a-z]{3,5})[*_]{0,3} ?[:：=][*_\s`\"']*(?P<value>[a-z]{4,8})"
    rf"[*_`\"']*\s*(?=$|[;,|()\[\]—–]|[.-](?!\w))|{QUOTED}",
    re.I | re.M,
)


def is_wrapped_sentence(text: str, below: list[str]) -> bool:
    """Whether `text` is `tests: change` only because its sentence continues on the next line."""
    return bool(below and _LAST_ON_LINE.fullmatch(text) and _SENTENCE_REST.match(below[0]))


def is_tests_field(lines: list[str], index: int, key: Key) -> bool:
    """Whether a `tests` key in `lines[index]` is the field, and not a part of a sentence."""
    text = lines[index]
    follows_word = not key.separator and re.search(r"[^\W\d_]", text[: key.start])
    return not follows_word and not is_wrapped_sentence(text[key.start :], lines[index + 1 :])


def prompt_changes_tests(prompt: str) -> bool:
    """Whether the first or the last line of a prompt has the field. Others may be pasted text."""
    lines = prompt.strip().split("\n")
    for index in (0, len(lines) - 1):
        keys = [key for key in find_keys(lines[index]) if key.name == "tests"]
        if any(is_tests_field(lines, index, key) for key in keys):
            return True
    return False


def near_miss(text: str) -> str | None:
    """Return the first words in `text` that were probably meant as the field: `tests: chnage`."""
    if not _SIMILAR_KEY.search(text):  # much quicker than the scan, and true for most tasks
        return None
    for match in _ONE_WORD_FIELD.finditer(text):
        key, value = match["key"], match["value"]
        if key and _resembles(key, "tests") and _resembles(value, "change"):
            return f"{key}: {value}"
    return None


def _resembles(word: str, intended: str) -> bool:
    word = word.lower()
    return sorted(word) == sorted(intended) or SequenceMatcher(None, word, intended).ratio() >= 0.75
