"""Other people's text in GitHub's Markdown.

A backslash stops neither a mention nor a link to an issue, since GitHub finds those after it has
rendered the page. It leaves code alone, so all such text becomes code.
"""

import re

from agentkit.core.escapes import plain

_WORD_JOINER = "\u2060"
_REORDERS_TEXT = re.compile("[\u061c\u200e\u200f]")


def one_line(text: str, most: int) -> str:
    """At most so many characters, with no `@name` for a bot that reads the source to obey."""
    line = " ".join(_REORDERS_TEXT.sub("", plain(text)).split())
    line = line.encode(errors="replace").decode().replace("@", f"@{_WORD_JOINER}")
    return line if len(line) <= most else f"{line[: most - 1]}…"


def code(text: str, most: int) -> str:
    """A code span that nothing in the text can end. It is not safe in a table's cell."""
    line = one_line(text, most) or "-"
    longest = max(map(len, re.findall("`+", line)), default=0)
    if longest > 2:  # GitHub gives up on very long fences, and three at a line's start open a block
        line, longest = re.sub("``(?=`)", f"``{_WORD_JOINER}", line), 2
    fence, gap = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{gap}{line}{gap}{fence}"
