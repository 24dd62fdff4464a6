"""RE2, which searches in linear time. It is imported at its first use."""

from collections.abc import Iterable
from functools import cache
from typing import Any


@cache
def compiled(pattern: bytes) -> Any:
    """An object with the methods of `re.Pattern`."""
    import re2

    return re2.compile(pattern, _options())


def compiled_set(patterns: Iterable[bytes]) -> Any:
    """An object whose `Match` tells, in one pass, which of the patterns occur in a text."""
    import re2

    found = re2.Set.SearchSet(_options())
    for pattern in patterns:
        found.Add(pattern)
    found.Compile()
    return found


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # any byte is a character
    options.log_errors = False
    options.max_mem = 32 << 20
    return options
