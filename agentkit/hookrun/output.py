"""Print a git hook's messages."""

import os
import sys


def say(label: str, text: str) -> None:
    """Print `label: text` to stderr, with secrets masked and control characters escaped.

    The text may hold file names and commit subjects, which anyone can write.
    """
    # Imported late: a hook that has nothing to check or to say does not need the masker.
    from agentkit.core.secrets.known import secret_values_in_env
    from agentkit.core.secrets.masker import Masker

    masked = Masker(secret_values_in_env(os.environ)).mask(text)
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in masked)
    print(f"{label}: {shown}", file=sys.stderr)
