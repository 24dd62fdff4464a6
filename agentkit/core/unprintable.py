"""Make unprintable characters visible, in text that someone is about to approve."""

from agentkit.core.escapes import strip_controls


def escape_unprintable(text: str) -> str:
    """Return the text with a code such as `<U+001B>` for each character that is unsafe to print.

    The CR of a CRLF is removed. Removing any other would hide code: Python runs what follows a lone
    CR in a comment.
    """
    text = text.replace("\r\n", "\n")
    return text.translate({ord(c): f"<U+{ord(c):04X}>" for c in set(text) if not strip_controls(c)})
