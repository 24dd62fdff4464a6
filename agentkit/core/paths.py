"""Path patterns: which paths a task's `files:` cover, and whether two tasks may share a file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

from agentkit.core.errors import UsageError

_Parts = tuple[str, ...]

_WILDCARD = re.compile(r"[*?\[\]]")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MAX_EXPANSIONS = 256


class PathSet:
    """The paths that a task's files cover.

    Patterns start at the repository's root, and cover the contents of any folder they match.
    Every name also matches itself, since `app/[id]/page.tsx` is a file far more often than a glob.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        expanded = _expand_all(patterns)
        self._names = set(expanded)
        self._globs = [parts for parts in expanded if any(map(_WILDCARD.search, parts))]
        self._starts = tuple("/".join(takewhile(_is_fixed, parts)) for parts in expanded)

    def __bool__(self) -> bool:
        return bool(self._names)

    def __contains__(self, path: str) -> bool:
        parts = split_path(path)
        if any(folder in self._names for folder in _prefixes(parts)):
            return True
        return any(_covers(glob, parts) for glob in self._globs)

    def covers_any(self, paths: Iterable[str]) -> bool:
        """Whether any of these paths, as git spells them, is covered."""
        return any(path.startswith(self._starts) and path in self for path in paths)


def is_glob(pattern: str) -> bool:
    """Whether a pattern has `*`, `?` or `{a,b}`.

    Square brackets do not count: `app/[id]/page.tsx` is usually a file's name.
    """
    return "*" in pattern or "?" in pattern or bool(_BRACES.search(pattern))


def overlap(a: Sequence[str], b: Sequence[str]) -> bool:
    """Whether two lists of patterns may cover the same path. When in doubt, this says yes."""
    others = _expand_all(b)
    return any(_may_overlap(one, other) for one in _expand_all(a) for other in others)


class Claims:
    """The file patterns that each active task holds.

    They are indexed by the folder before their first wildcard, so finding a conflict does not
    compare against every owner.
    """

    def __init__(self) -> None:
        self._files: dict[str, Sequence[str]] = {}
        # Dicts serve as ordered sets: the same claims always report the same conflict.
        self._owners_at: defaultdict[_Parts, dict[str, None]] = defaultdict(dict)
        self._owners_below: defaultdict[_Parts, dict[str, None]] = defaultdict(dict)

    def add(self, owner: str, files: Sequence[str]) -> None:
        self._files[owner] = files
        for owners in self._owner_sets(files):
            owners[owner] = None

    def remove(self, owner: str) -> None:
        for owners in self._owner_sets(self._files.pop(owner)):
            owners.pop(owner, None)

    def find_conflict(self, files: Sequence[str]) -> str | None:
        """Return an owner whose files overlap these, or None."""
        for prefix in map(_fixed_prefix, _expand_all(files)):
            above = [self._owners_at.get(folder, ()) for folder in _prefixes(prefix)]
            for owners in (*above, self._owners_below.get(prefix, ())):
                for owner in owners:
                    if overlap(files, self._files[owner]):
                        return owner
        return None

    def _owner_sets(self, files: Sequence[str]) -> Iterator[dict[str, None]]:
        """Yield each set of the index that lists an owner of these files."""
        for prefix in map(_fixed_prefix, _expand_all(files)):
            yield self._owners_at[prefix]
            yield from (self._owners_below[folder] for folder in _prefixes(prefix))


def gitignore_matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a function that tests a path against patterns in `.gitignore` syntax."""
    if not patterns:
        return lambda path: False
    for pattern in patterns:
        try:
            compile_gitignore([pattern])
        except (ValueError, re.error) as error:
            raise UsageError(
                "invalid-pattern",
                f"{pattern!r} is not a valid path pattern",
                "write it as a line of .gitignore, such as build/ or *.lock",
            ) from error
    return compile_gitignore(patterns)


def compile_gitignore(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Like `gitignore_matcher`, but an invalid pattern raises `ValueError` or `re.error`."""
    from pathspec import GitIgnoreSpec  # too slow to import in every hook

    # The default backend, RE2, lets an earlier `!` line outrank a later `*`.
    return GitIgnoreSpec.from_lines(patterns, backend="simple").match_file


def _expand_all(patterns: Iterable[str]) -> list[_Parts]:
    return [parts for pattern in patterns for parts in _expand(pattern)]


@lru_cache(maxsize=4096)
def _expand(pattern: str) -> tuple[_Parts, ...]:
    """Return the pattern as written, and with its `{a,b}` expanded in every way.

    If there are too many ways, return one wider pattern that covers them all.
    """
    spellings, pending = [pattern], [pattern]
    while pending:
        text = pending.pop()
        if braces := _BRACES.search(text):
            before, after = text[: braces.start()], text[braces.end() :]
            pending += [before + option + after for option in braces[1].split(",")]
        elif text != pattern:
            spellings.append(text)
        if len(spellings) + len(pending) > _MAX_EXPANSIONS:
            return (split_path(pattern.partition("{")[0] + "*"),)
    return tuple(map(split_path, spellings))


def split_path(path: str) -> _Parts:
    """Split a path into its names, without empty names and `.`."""
    return tuple(part for part in path.split("/") if part not in ("", "."))


def _prefixes(parts: _Parts) -> Iterator[_Parts]:
    return (parts[:length] for length in range(len(parts) + 1))


def _fixed_prefix(parts: _Parts) -> _Parts:
    """Return the names before the first one with a wildcard, case-folded."""
    return tuple(part.casefold() for part in takewhile(_is_fixed, parts))


def _is_fixed(name: str) -> bool:
    return not _WILDCARD.search(name)


def _matches(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name, glob)


def _covers(glob: _Parts, path: _Parts) -> bool:
    """Whether a glob matches a path or one of its folders."""
    consumed = {0}  # every way to match so far, so that `**` never backtracks
    for part in glob:
        if part == "**":
            consumed = set(range(min(consumed), len(path) + 1))
        else:
            consumed = {n + 1 for n in consumed if n < len(path) and _matches(path[n], part)}
        if not consumed:
            return False
    return True


def _may_overlap(a: _Parts, b: _Parts) -> bool:
    for one, other in zip(a, b, strict=False):  # the shorter one covers all below it
        if "**" in (one, other):
            return True
        if not _may_match_same_name(one, other):
            return False
    return True


def _may_match_same_name(a: str, b: str) -> bool:
    fixed_a, fixed_b = _WILDCARD.split(a), _WILDCARD.split(b)
    if len(fixed_a) == len(fixed_b) == 1:
        return a.casefold() == b.casefold()  # one file on macOS
    if len(fixed_a) == 1:
        return _matches(a, b)
    if len(fixed_b) == 1:
        return _matches(b, a)
    starts_agree = fixed_a[0].startswith(fixed_b[0]) or fixed_b[0].startswith(fixed_a[0])
    ends_agree = fixed_a[-1].endswith(fixed_b[-1]) or fixed_b[-1].endswith(fixed_a[-1])
    return starts_agree and ends_agree
