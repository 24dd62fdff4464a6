"""Compile patterns with RE2, which searches in linear time.

RE2 is imported at its first use, so that commands which mask nothing start sooner.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any


@cache
def compiled(pattern: bytes) -> Any:
    """Return a compiled pattern, which has the methods of `re.Pattern`."""
    import re2

    return re2.compile(pattern, _options())


def compiled_set(patterns: Iterable[bytes]) -> Any:
    """Return an object whose `Match` lists, in one pass, which patterns occur in a text."""
    import re2

    pattern_set = re2.Set.SearchSet(_options())
    for pattern in patterns:
        pattern_set.Add(pattern)
    pattern_set.Compile()
    return pattern_set


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # any byte is a character
    options.log_errors = False
    options.max_mem = 32 << 20
    return options
