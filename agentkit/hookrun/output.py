"""Print a git hook's messages."""

import os
import sys


def say(label: str, text: str) -> None:
    """File names and subjects are anyone's text: masked, and with no control characters."""
    from agentkit.core.secrets.known import secret_values
    from agentkit.core.secrets.masker import Masker

    masked = Masker(secret_values(os.environ)).mask(text)
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in masked)
    print(f"{label}: {shown}", file=sys.stderr)
