"""Find the fences that close a quoted Markdown file, but that CommonMark takes to open a block.

A plan may quote a file that has code blocks of its own, with three backticks for both. The first
inner block then ends the quotation, and its last fence hides the tasks that follow.
"""

import re
from collections import Counter
from collections.abc import Sequence

from agentkit.plans import ids

QUOTED_MARKDOWN = re.compile(r"^ *```(?:markdown|md)\b", re.M)

_FENCE = re.compile(r" *(`{3,}+)([^`]*)")
_TASK_HEADING = re.compile(rf"#+ Task ({ids.ID}|{ids.NUMBER})\b")


def stray_fences(lines: Sequence[str]) -> list[int]:
    """Return the index of each bare fence that follows such a quotation and hides the next task."""
    uses = Counter(heading[1] for heading in map(_TASK_HEADING.match, lines) if heading)
    strays = []
    opening, opened_at = None, 0
    last_id, has_quotation = "", False
    for index, line in enumerate(lines):
        if fence := _FENCE.fullmatch(line.rstrip()):
            if opening is None:
                opening, opened_at = fence, index
                has_quotation = has_quotation or bool(QUOTED_MARKDOWN.match(line))
            elif not fence[2] and len(fence[1]) >= len(opening[1]):
                opening = None
        elif heading := _TASK_HEADING.match(line):
            is_next = uses[heading[1]] == 1 and ids.sort_key(heading[1]) > ids.sort_key(last_id)
            if opening and opening[0].strip() == "```" and has_quotation and is_next:
                strays.append(opened_at)
                opening = None
            if opening is None:
                last_id, has_quotation = heading[1], False
    return strays
