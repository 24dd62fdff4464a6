"""The patterns for task ids, and how to group and sort ids."""

import re

from agentkit.core.lazy_regex import lazy_regex

ID = (
    r"(?:[A-Za-z]{1,12}[.-]|[A-Z][A-Z\d]{1,9}-(?:[A-Z][A-Z\d]{0,9}-)?|[A-Z]{1,4}|[a-z])"
    r"\d{1,9}(?:\.\d{1,9}){0,31}(?:[A-Za-z]|-[a-zA-Z\d]{1,2}(?<!\d\d))?"
    r"|\d{1,9}(?:\.\d{1,9}){1,31}[a-z]?"
)
NUMBER = r"\d{1,9}[a-z]?"
"""A bare number. It is an id only if a dot follows it or the word `Task` comes before it."""

UNMISTAKABLE = lazy_regex(r"T-?\d|[A-Z]\.\d", re.IGNORECASE)
"""The start of an id such as `T1` or `A.1`, which is hardly ever an ordinary word."""
SAYS_TASK = lazy_regex(r"\W*task\s+#?\w*\d", re.IGNORECASE)
"""The start of a title such as `Task 3:`."""
REQUIREMENT = r"(?:N?FR|SC|IC|AC|REQ|US)-?\d{1,9}(?:\.\d{1,9})?[a-z]?"

_LEADING_ID = lazy_regex(
    r"(?P<tags>(?:(?:\[[\w-]{1,40}\]|\(P\))\s*){0,3}?)(?:[✅✓✔⬜⏳🔄🚧]\ufe0f?\s*)?"
    r"(?P<mark>\*\*|__|`|~~\*\*|~~|)(?P<word>(?:[Tt]ask|TASK)\s+#?)?(?:\[(?=T-?\d))?"
    rf"(?P<id>{ID}|{NUMBER}(?(word)|(?=\.)))"
    r"\]?[.:)]?(?P<closed>(?P=mark))?[.:]?(?:\s+|$|[：．、]\s*|(?=\[[A-Z])|(?<=\d\.)(?=[^\W\d_a-zA-Z]))"
)
_DIGITS = lazy_regex(r"(\d{1,9})")


def split_id(line: str) -> tuple[str, str] | None:
    """Return the id that `line` starts with and the rest of the line, or None if it has no id."""
    match = _LEADING_ID.match(line)
    if not match:
        return None
    rest, mark = line[match.end() :], match["mark"]
    if mark.startswith("~~"):  # keep the strikethrough, which cancels the task
        rest = "~~" + rest.replace(mark[2:], "", 1)
        if match["closed"]:
            rest += "~~"
    elif mark and match["closed"] is None:  # **T1 The title is bold too**
        rest = rest.replace(mark, "", 1)
    return match["id"], f"{match['tags'].strip()} {rest}".strip()


def series(task_id: str) -> str:
    """Return the prefix that related ids share: "t" for `T019a`, "." for `A.1`, "" for `1.2`."""
    prefix = _DIGITS.split(task_id, 1)[0].casefold()
    return "." if prefix.endswith(".") else prefix


def sort_key(task_id: str) -> tuple[str, ...]:
    """Return a key that sorts `T9` before `T10`, and is the same for `T27` and `t027`."""
    parts = _DIGITS.split(task_id.casefold())
    parts[1::2] = [digits.zfill(9) for digits in parts[1::2]]
    return tuple(parts)
