"""The errors that users see. Each has a stable code, a message and often a hint."""

import errno
import os
from collections.abc import Iterable


class AgentkitError(Exception):
    """An expected failure or refusal, which is shown without a traceback."""

    exit_code = 1

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message

    @staticmethod
    def of(error: OSError) -> "AgentkitError":
        """Convert an error of the operating system."""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return AgentkitError("disk-full", "the disk is full", "free some space")
        place = f"{error.filename}: " if error.filename else ""
        return AgentkitError("system-error", f"{place}{error.strerror or error}")


class UsageError(AgentkitError):
    """The command line, the settings or the plan is invalid. Nothing was changed."""

    exit_code = 2


def to_user_error(error: Exception) -> AgentkitError:
    """Convert any exception into an error that can be shown in place of a traceback."""
    if isinstance(error, AgentkitError):
        return error
    if isinstance(error, OSError):
        return AgentkitError.of(error)
    import traceback  # every hook imports this module, and few need this

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return AgentkitError(
        "internal-error",
        f"{type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}: {error}",
        "this is a bug in agentkit; please report it",
    )


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """Return a hint that names the most similar known word, or None if none is similar."""
    import difflib  # every hook imports this module, and few need this

    spellings = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word.casefold(), spellings, n=1)
    if near:
        return f"did you mean {spellings[near[0]]}?"
    return None
