"""Quote untrusted text safely in GitHub's Markdown.

A backslash prevents neither a mention nor a link to an issue, since GitHub finds those after it has
rendered the page. GitHub does not look inside code spans, so untrusted text goes in one.
"""

import re

from agentkit.core.escapes import strip_controls

_WORD_JOINER = "\u2060"
_REORDERS_TEXT = re.compile("[\u061c\u200e\u200f]")


def one_line(text: str, most: int) -> str:
    """Return the text as one line of at most `most` characters.

    An invisible character is put after each `@`, so that a bot which reads the source sees no
    `@name` to obey.
    """
    line = " ".join(_REORDERS_TEXT.sub("", strip_controls(text)).split())
    line = line.encode(errors="replace").decode().replace("@", f"@{_WORD_JOINER}")
    if len(line) <= most:
        return line
    return f"{line[: most - 1]}…"


def code_span(text: str, most: int) -> str:
    """Return the text as a code span that nothing in it can end. Not safe in a table's cell."""
    line = one_line(text, most) or "-"
    longest = max(map(len, re.findall("`+", line)), default=0)
    if not longest:
        return f"`{line}`"
    if longest > 2:  # GitHub ignores very long fences, and three at a line's start open a block
        line = re.sub("``(?=`)", f"``{_WORD_JOINER}", line)
        longest = 2
    fence = "`" * (longest + 1)
    return f"{fence} {line} {fence}"
