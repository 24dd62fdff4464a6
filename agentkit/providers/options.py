"""Helpers for building a provider's command line and selecting its environment variables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache


def option(name: str, *values: str | None) -> list[str]:
    """Return `name=value` for each value that is set.

    The `=` keeps a value that starts with a dash from being read as another option.
    """
    return [f"{name}={value}" for value in values if value]


def opening_prompt(brief: str) -> str:
    """Return the first message for an interactive session, which points to the brief's file.

    This message goes on the command line, where the brief itself must not appear.
    """
    return f"Read all of the file {brief}, and do as it says."


def names_matching(names: Iterable[str], patterns: Sequence[str]) -> set[str]:
    """Return the names that match any of the glob patterns."""
    return set(filter(_matcher(tuple(patterns)), names))


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a predicate that caches its answers: every worker and check has the same names."""
    return cache(lambda name: any(fnmatchcase(name, pattern) for pattern in patterns))


def is_on(env: Mapping[str, str], name: str) -> bool:
    """Whether a variable that works as a switch is set."""
    return env.get(name, "").lower() not in ("", "0", "false")
