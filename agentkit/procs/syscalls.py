"""Make the Linux system calls that Python's standard library lacks. The watcher imports this."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes

_libc: "ctypes.CDLL | None" = None


def library() -> "ctypes.CDLL":
    import ctypes  # for the watcher's start-up time

    global _libc
    if _libc is None:
        _libc = ctypes.CDLL(None, use_errno=True)
    return _libc


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, and return its result. Raise `OSError` if it fails."""
    import ctypes

    # Several of these functions are variadic, and read each number as a whole register.
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(library(), function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def struct(*fields: int) -> bytes:
    """Return a C struct of 64-bit fields."""
    return b"".join(field.to_bytes(8, sys.byteorder) for field in fields)
