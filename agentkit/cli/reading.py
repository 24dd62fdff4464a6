"""Read the text that an argument points to: a file, or `-` for stdin."""

import sys
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.core.text import decode

_MAX_PROMPT_BYTES = 2_000_000
_MAX_MESSAGE_BYTES = 1 << 20


def read_text(name: str, what: str, max_bytes: int) -> str | None:
    """Return a file's text, or None if it is too large. `what` goes into the error code."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            return None
        return decode(data)
    except OSError as error:
        raise UsageError(f"unreadable-{what}", f"{name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"unreadable-{what}", f"{name} is not text", "save it as UTF-8") from None


def read_prompt(name: str) -> str:
    text = read_text(name, "prompt", _MAX_PROMPT_BYTES)
    if text is None:
        raise UsageError("brief-too-large", f"{name} is larger than 2 MB, the limit for a prompt")
    return text


def text_or_stdin(text: str) -> str:
    """Return the argument itself, or the text on stdin if the argument is `-`."""
    if text != "-":
        return text
    return sys.stdin.buffer.read(_MAX_MESSAGE_BYTES).decode(errors="replace")
