"""Recognise a task that asks a person for approval.

Later tasks must wait for an approval, so a worker's `"manual": true` does not count for one.
"""

import re

from agentkit.core.lazy_regex import lazy_regex

_APPROVAL = r"(?:approvals?|sign[- ]?offs?|go-ahead)"
_NOT_A_FEATURE = r"(?=\s*(?:$|[.,;:()*]|(?:from|by|of|for|on|to|before|and|is|first)\b))"
"""Tells the request "approval from the owner" from the feature "approval dialog"."""
_REQUEST = lazy_regex(
    rf"""
      \b(?:get|obtain|request|seek|await|awaiting|needs?|requires?|(?:ask|wait|waiting)\ for)
        \ (?:\S+\ ){{0,4}}(?:{_APPROVAL}|approved|signed\ off){_NOT_A_FEATURE}
    | \b{_APPROVAL}\ (?:from|gate)\b
    | \bmust\ (?:be\ )?(?:approved?|sign(?:ed)?\ off)\b
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_MENTION = lazy_regex(
    rf"""
      \b(?:{_APPROVAL}|approved|signed\ off){_NOT_A_FEATURE}
    | \b(?:approves?|signs?\ off)\b(?!\ (?:button|action|link))
    """,
    re.IGNORECASE | re.VERBOSE,
)
_TEST_OF_A_FEATURE = lazy_regex(r"\W*(?:manual(?:ly)?|verify|test|check|try)\b", re.IGNORECASE)
_LABELS = lazy_regex(r"\[[^\]]{0,20}\]")
_MAX_CHARACTERS_READ = 4000


def asks_for_approval(text: str) -> bool:
    """Whether a task's text, or a worker's reason for `blocked`, is about getting approval.

    A request counts anywhere. A mere mention counts in the first line, unless that is a test.
    """
    text = _LABELS.sub("", text[:_MAX_CHARACTERS_READ])
    title = text.partition("\n")[0]
    if _REQUEST.search(text):
        return True
    return bool(_MENTION.search(title)) and not _TEST_OF_A_FEATURE.match(title)
