"""Characters that are unsafe to print, in text that someone is about to approve."""

from agentkit.core.escapes import plain


def spelled_out(text: str) -> str:
    """With `<U+001B>` in the place of each that `plain` drops, but for the CR of a line's end.

    Dropping them would hide code: Python runs what follows a lone CR in a comment.
    """
    text = text.replace("\r\n", "\n")
    return text.translate({ord(c): f"<U+{ord(c):04X}>" for c in set(text) if not plain(c)})
