"""Recognise a task that asks a person for approval.

Later tasks must wait for an approval, so a worker's `"manual": true` does not count for one.
"""

import re

_APPROVAL = r"(?:approvals?|sign[- ]?offs?|go-ahead)"
_NOT_A_FEATURE = r"(?=\s*(?:$|[.,;:()]|(?:from|by|of|for|on|to|before|and|is|first)\b))"
"""Tells "approval from the owner" from "approval dialog"."""
_ASKS_FOR_APPROVAL = re.compile(
    rf"""
      \b(?:get|obtain|request|seek|await|awaiting|needs?|requires?|(?:ask|wait|waiting)\ for)
        \s+(?:\S+\s+){{0,4}}{_APPROVAL}{_NOT_A_FEATURE}
    | \b{_APPROVAL}\s+(?:from|by|gate)\b
    | ^\W*(?:\S+\s+){{0,2}}{_APPROVAL}{_NOT_A_FEATURE}
    | ^\W*(?:review\ and\ )?(?:approve|sign\ off)\b
    | \b(?:must|to)\ (?:be\ )?(?:approved?|sign(?:ed)?\ off)\b
    | \b(?:approves|signs\ off)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LABELS = re.compile(r"\[[^\]]{0,20}\]")
_CHARACTERS_READ = 500


def asks_for_approval(text: str) -> bool:
    """Whether a task's title, or a worker's reason for `blocked`, speaks of getting approval."""
    without_labels = _LABELS.sub("", text[:_CHARACTERS_READ])
    return bool(_ASKS_FOR_APPROVAL.search(without_labels))
